"""A policy's credentials reach the policy, and nothing that is stored."""

import json
import re

import pytest
from blake3 import blake3

from simwire_bus.stored.credentials import Redactor
from simwire_bus.stored.summary.file import load_summary
from simwire_harness.policy.spec import parse_policy
from simwire_harness.report.hashes import HASHES_FILE, write_hashes
from tests.commands import invoke
from tests.support import simwire, summary_of, write_policy

KEY = "open/sesame+12"


@pytest.mark.parametrize(
    "arguments",
    [
        {"api_key": KEY},
        {"llm": {"providers": [{"apiKey": KEY}]}},
        {"headers": {"Authorization": f"Bearer {KEY}"}},
        {"credentials": {"id": KEY}},
        {"hf_token": KEY},
        {"api_key_2": KEY},
        {"cookies": {"session": KEY}},
        {"secrets": {"vendor": KEY}},
        {"api_tokens": [KEY]},
        {"url": f"https://models.example/v1?model=a&key={KEY}&n=2"},
        {"url": "https://me:sesame12@models.example/v1"},
        {"argv": ["--password", KEY]},
        {"config": json.dumps({"client_secret": KEY})},
        {"vendor_key": "sesame0123456789abcdef0123"},
        {"anything": "sk-sesame0123456789abcdefgh"},
    ],
)
def test_a_credential_in_the_arguments_is_found_and_a_rotated_one_is_the_same_policy(arguments):
    redactor, text = Redactor(), json.dumps(arguments)
    hidden = redactor.arguments(text)
    assert "sesame" not in hidden and json.loads(hidden).keys() == arguments.keys()
    assert Redactor().arguments(text.replace("sesame", "barley")) == hidden == Redactor().arguments(hidden)
    secret = min(redactor.found, key=len)
    assert "sesame" in secret and redactor.text(f"401: {secret} is wrong") == "401: REDACTED is wrong"


@pytest.mark.parametrize(
    "words",
    [
        f"--api-key {KEY}",
        f"'--password=let me in, {KEY}'",
        f"OPENAI_API_KEY={KEY}",
        f"-H 'X-Api-Key: {KEY}'",
        f"--header='Authorization: Bearer {KEY}'",
        f"--user me:{KEY}",
        f"--url='wss://models.example/?access_token={KEY}'",
        f"sh -c 'TOKEN={KEY} agent --secret \"{KEY} 2\"'",
    ],
)
def test_a_credential_in_a_command_reaches_only_the_program(words):
    policy = parse_policy(f"exec:env {words} --steps 3")
    assert "sesame" not in repr(policy.identity) and policy.identity.spec.endswith(" --steps 3")
    assert KEY in " ".join(policy.command) and Redactor().identity(policy.identity) == policy.identity


def test_what_only_sounds_like_a_credential_stays():
    names = ("max_tokens", "tokenizer", "image_key", "unnorm_key", "eos_token", "key", "api_key_file", "author")
    text = json.dumps({**dict.fromkeys(names, "libero_10_no_noops"), "token": 7, "url": "http://a.example/?model=b"})
    command = "exec:agent  --max-tokens 64 --eos-token end --unnorm_key=bridge --no-auth main.js"
    redactor = Redactor()
    assert (redactor.arguments(text), redactor.spec(command), redactor.found) == (text, command, set())


TALKATIVE = """
    import os, pathlib
    class Policy:
        def __init__(self, **settings):
            [self.key] = settings.values()
            self.provider = f"a model, with {self.key}"
            pathlib.Path("command").write_bytes(pathlib.Path("/proc/self/cmdline").read_bytes())
        def act(self, observation, info):
            if "rotated" not in self.key and info["step"]:
                raise PermissionError(f"{self.key} has expired")
            return [0, 0, 0, 0]
    """


def holding(folder, text):
    return sorted(path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes())


@pytest.fixture
def evaluate(tmp_path):
    def run(*options, status=0, **arguments):
        policy = ["--policy", write_policy(tmp_path, TALKATIVE), "--policy-args", json.dumps(arguments)]
        schedule = ["--tasks", "reach-v3", "--state-only-smoke", "--max-steps", 2, "--output-dir", "run"]
        return simwire("eval", *policy, *schedule, *options, cwd=tmp_path, status=status)

    return run


def test_a_key_is_stored_nowhere_and_its_run_goes_on_with_another(evaluate, tmp_path, home):
    said = evaluate(api_key="sesame-1", status=1)
    assert f"To finish the run: repeat the command with --output-dir {tmp_path / 'run'} --continue" in said
    assert "sesame" not in evaluate(api_key="sesame-1", status=2)
    assert "REDACTED has expired" in summary_of(tmp_path / "run")["episodes"][0]["error"]["message"]
    evaluate("--continue", api_key="sesame-rotated")
    assert holding(tmp_path, "sesame") == holding(home, "sesame") == []
    assert not summary_of(tmp_path / "run")["mixed"]


def test_a_run_that_holds_a_key_verifies_and_goes_on_and_no_new_page_shows_it(evaluate, tmp_path):
    """The key is stored under a harmless name, which is then changed in every file to that of a credential."""
    evaluate(harmles="sesame-1", status=1)
    run, episode = tmp_path / "run", tmp_path / "run/episodes/reach-v3-0"
    before = blake3((episode / "events.jsonl").read_bytes()).hexdigest()
    for path in run.rglob("*"):
        if path.is_file():
            path.write_bytes(path.read_bytes().replace(b"harmles", b"api_key"))
    after = blake3((episode / "events.jsonl").read_bytes()).hexdigest()
    (episode / "manifest.json").write_text(re.sub(before, after, (episode / "manifest.json").read_text()))
    write_hashes(run, load_summary(run / "summary.json"), json.loads((run / HASHES_FILE).read_text())["files"])
    invoke("verify", run)
    invoke("report", run)
    assert holding(run / "report", "sesame") == [] and "report.html" not in holding(run, "sesame")
    invoke("verify", run)
    evaluate("--continue", api_key="sesame-rotated")
    assert holding(run, "sesame") == holding(run / "broken", "sesame") == ["events.jsonl", "manifest.json"]
    invoke("verify", run)
