"""Reading an actor's answer.json."""

import json
import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from simwire_bus.errors import Refusal, SimwireError
from simwire_bus.wire.limits import MAX_MAP_LENGTH, MAX_NAME_LENGTH, MAX_REQUEST_BYTES, MAX_SAFE_INTEGER
from simwire_bus.wire.log import checked_log

MAX_ANSWER_BYTES = MAX_REQUEST_BYTES
_Name = Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)]
_Amount = Annotated[float, msgspec.Meta(ge=0, le=MAX_SAFE_INTEGER)]


class InvalidAnswer(SimwireError):
    """The file is not an answer to this observation. Nothing has happened, and the actor may try again."""


class Answer(msgspec.Struct, forbid_unknown_fields=True):
    """The content of answer.json. Whether `actions` are valid is judged as for any other policy, and not here."""

    id: str
    actions: list[Any] | None = None
    stop: bool | None = None
    observe: bool | None = None
    restart: bool | None = None
    usage: Annotated[dict[_Name, _Amount], msgspec.Meta(max_length=MAX_MAP_LENGTH)] | None = None
    provider: str | None = None
    log: dict[str, Any] | None = None

    @property
    def choices(self) -> list[str]:
        flags = {
            "actions": self.actions is not None,
            "stop": self.stop,
            "observe": self.observe,
            "restart": self.restart,
        }
        return [name for name, chosen in flags.items() if chosen]


def read_answer(path: Path, expected_id: str, allowed: Sequence[str]) -> Answer | None:
    """The answer, or None if there is no file yet."""
    data = _read_file(path)
    if data is None:
        return None
    try:
        answer = msgspec.convert(json.loads(data, object_pairs_hook=_lowercase_keys), Answer)
        checked_log(answer.log)
    except (msgspec.ValidationError, Refusal) as error:
        raise InvalidAnswer(f"answer.json is malformed: {str(error)[:200]}") from None
    except (ValueError, RecursionError) as error:
        advice = "write one object, with no code fence, comment or trailing comma"
        problem = f"it is not JSON ({str(error)[:200]})" if data.strip() else "it is empty"
        raise InvalidAnswer(f"answer.json is malformed: {problem}; {advice}") from None
    if answer.id.strip().lower() != expected_id:
        raise InvalidAnswer(
            f"answer.json is stale: its id is {answer.id[:40]!r}, and this observation's is {expected_id!r}"
        )
    if len(answer.choices) != 1 or answer.choices[0] not in allowed:
        given = " and ".join(answer.choices) or "none"
        raise InvalidAnswer(f"answer.json is malformed: it needs exactly one of {', '.join(allowed)}, and has {given}")
    return answer


def _read_file(path: Path) -> bytes | None:
    """A plain file's bytes. A link could lead to the harness's files and a pipe could block, so both are refused."""
    try:
        if not stat.S_ISREG(path.lstat().st_mode):
            raise InvalidAnswer("answer.json is malformed: it must be a plain file")
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            data = file.read(MAX_ANSWER_BYTES + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InvalidAnswer(f"answer.json cannot be read: {error.strerror}") from None
    if len(data) > MAX_ANSWER_BYTES:
        raise InvalidAnswer(f"answer.json is oversized: the limit is {MAX_ANSWER_BYTES} bytes")
    return data


def _lowercase_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {name.strip().lower(): value for name, value in pairs}
    if len(fields) < len(pairs):
        raise InvalidAnswer("answer.json is malformed: an object has the same key twice")
    return fields
