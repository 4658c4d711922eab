"""The schema, the vectors and docs/reference/protocol.md say what the code declares."""

import json
import re
import runpy

import pytest

from simwire_bus.stored.events import EVENT_KINDS
from simwire_bus.wire.codec import decode
from simwire_bus.wire.messages import VERBS
from tests.support import REPOSITORY

SCHEMA = json.loads((REPOSITORY / "bus" / "schema.json").read_text())
SPEC = (REPOSITORY / "docs/reference/protocol.md").read_text()
SECTIONS = [set(re.findall(r"`([^`\n]+)`", section)) for section in re.split(r"\n#+ ", SPEC)]


def test_the_generated_files_are_up_to_date():
    for name, text in runpy.run_path(str(REPOSITORY / "bus" / "generate.py"))["texts"]().items():
        assert (REPOSITORY / "bus" / name).read_text() == text, "run `python bus/generate.py`"


def test_one_section_of_the_spec_has_all_the_fields_of_each_record():
    for name, definition in SCHEMA["$defs"].items():
        missing = min((set(definition.get("properties", ())) - words for words in SECTIONS), key=len)
        assert not missing, f"docs/reference/protocol.md omits {missing} of {name}"


def test_the_spec_has_every_allowed_value():
    choices = {value for found in re.findall(r'"enum": (\[.*?\])', json.dumps(SCHEMA)) for value in json.loads(found)}
    assert choices and choices <= set().union(*SECTIONS)


@pytest.mark.parametrize("name", [*VERBS, *EVENT_KINDS])
def test_each_verb_and_event_has_a_row(name):
    assert re.search(rf"^\| (`\w+`, )?`{name}`", SPEC, re.MULTILINE)


def test_the_spec_states_each_code_and_its_effects():
    rows = re.findall(r"^\| `(\w+)` \| (true|false) \| (true|false) \|", SPEC, re.MULTILINE)
    stated = {code: {"moved": moved == "true", "ended": ended == "true"} for code, moved, ended in rows}
    assert stated == SCHEMA["x-errors"]


def test_the_spec_states_each_limit_and_its_value():
    rows = re.findall(r"^\| `(max_\w+)` \| (\d+) \|", SPEC, re.MULTILINE)
    assert {name: int(value) for name, value in rows} == SCHEMA["x-limits"]


def test_the_bytes_in_the_spec_are_a_describe_request():
    line = re.search(r"^83 .*", SPEC, re.MULTILINE)[0]
    assert decode([bytes.fromhex(line)]) == {"v": 1, "verb": "describe", "key": "k"}
