"""One score is one policy's: its source, what its arguments name on disk, and what its server says of itself."""

import json
import os
import re
import shlex
import sys

import pytest

from simwire_bus.stored.policy_names import changes, policy_names
from simwire_bus.stored.records import PolicyIdentity
from simwire_bus.stored.summary.schema import Row
from simwire_bus.wire.limits import TOKEN_VARIABLE
from simwire_harness.policy.spec import parse_policy
from tests.client.bridges.model_servers import ModelServer
from tests.commands import invoke
from tests.support import QUICK, TOKEN, serve, simwire, summary_of, write_policy

BLIND = ["--state-only-smoke", "--max-steps", 2]
LOADER = """
    import os, signal, time
    class Policy:
        def __init__(self, checkpoint, log=None):
            self.weights, self.log = open(checkpoint).read(), log
        def act(self, observation, info):
            if self.log: print("acted", file=open(self.log, "a"))
        def end_episode(self):
            if os.environ.get("THEN") == "leave":
                os.kill(os.getppid(), signal.SIGINT)
                time.sleep(60)
            if os.environ.get("THEN") == "train":
                os.system("echo more >> last.pt")
                os._exit(1)
    """


@pytest.fixture
def evaluate(tmp_path):
    (tmp_path / "last.pt").write_text("step 10k")

    def run(*options, status=0, then="", **arguments):
        policy = ["--policy", write_policy(tmp_path, LOADER), "--policy-args"]
        policy.append(json.dumps({"checkpoint": "last.pt", **arguments}))
        schedule = ["--tasks", "reach-v3,push-v3", "--output-dir", "run", *(options or BLIND)]
        return simwire("eval", *policy, *schedule, cwd=tmp_path, status=status, env={"THEN": then})

    return run


def test_an_overwritten_checkpoint_is_refused_until_the_run_is_overwritten_too(evaluate, tmp_path):
    evaluate()
    first = summary_of(tmp_path / "run")
    (tmp_path / "last.pt").write_text("step 20k")
    (tmp_path / "run/notes.txt").write_text("mine")
    output = evaluate(*BLIND, "--continue", status=2)
    assert "last.pt has changed" in output and "--overwrite" in output and summary_of(tmp_path / "run") == first
    assert "Playing 2 of 2" in evaluate(*BLIND, "--overwrite")
    assert summary_of(tmp_path / "run")["run_id"] != first["run_id"] and (tmp_path / "run/notes.txt").exists()
    invoke("verify", tmp_path / "run")


def stored_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_earlier_outcomes_are_taken_up_only_with_continue(evaluate, tmp_path):
    assert "--continue" in evaluate(log="log.txt", then="leave", status=1).partition("To finish the run:")[2]
    before = stored_in(tmp_path / "run")
    output = evaluate(log="log.txt", status=2)
    assert "--overwrite" in output and f"simwire report {tmp_path / 'run'}" in output
    assert stored_in(tmp_path / "run") == before
    simwire(*shlex.split(re.search("go on: simwire (.*)", output)[1]), cwd=tmp_path)
    assert summary_of(tmp_path / "run")["complete"] and not summary_of(tmp_path / "run")["mixed"]
    assert (tmp_path / "log.txt").read_text().count("acted") == 2


def test_under_a_profile_a_change_is_refused_in_mid_run_and_afterwards(evaluate, tmp_path):
    scored = ["--renderer", "raster", "--max-steps", 2, "--profile", "mine", "--continue"]
    assert "changed during the run (last.pt has changed)" in evaluate(*scored, then="train", status=1)
    output = evaluate(*scored, "--output-dir", "elsewhere", status=2)
    assert "last.pt has changed" in output and "another --profile" in output and not (tmp_path / "elsewhere").exists()
    (tmp_path / "last.pt").write_text("step 10k")
    assert "Playing 1 of 2" in evaluate(*scored) and not summary_of(tmp_path / "run")["mixed"]
    assert "leave out --overwrite" in evaluate(*scored, "--overwrite", status=2)
    assert "never overwritten" in evaluate(*BLIND, "--overwrite", status=2)


def test_a_run_that_two_policies_played_is_flagged_everywhere(evaluate, tmp_path):
    """Two commands may race under one profile, so the flag is needed although each is checked as it starts."""
    evaluate()
    run = tmp_path / "run"
    stated = summary_of(run)
    stated["episodes"][1]["policy"]["args"] = "{}"
    (run / "summary.json").write_text(json.dumps(stated))
    assert "mixed do not follow" in invoke("verify", run, status=1)
    (run / "summary.json").write_text(json.dumps({**stated, "mixed": True}))
    invoke("report", run)
    assert 'class="flag mixed"' in (run / "report.html").read_text()
    assert (run / "report/tasks.md").read_text().startswith("MIXED, ")


def test_a_node_with_earlier_outcomes_is_played_on_only_with_continue(tmp_path):
    policy, token = write_policy(tmp_path, "class Policy:\n def act(self, observation): pass"), {TOKEN_VARIABLE: TOKEN}
    options = ["--tasks", "reach-v3", *BLIND, "--output-dir", tmp_path / "run"]
    with serve(*options) as node:
        command = ["eval", "--policy", policy, "--connect", node.endpoint]
        simwire(*command, "--continue", cwd=tmp_path, env=token)
        assert f"{node.endpoint} --continue" in simwire(*command, cwd=tmp_path, env=token, status=2)
        simwire(*command, "--continue", cwd=tmp_path, env=token)
    assert "simwire serve" in simwire("serve", *options, status=2)


def test_a_folder_is_known_by_the_weights_and_code_that_it_had_both_times(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ckpt").mkdir()
    for name in ("model.safetensors", "net.py", "eval.log", "old.pt"):
        (tmp_path / "ckpt" / name).write_text("step 10k")
    before = parse_policy("a:b", '{"folder": "ckpt"}').identity
    (tmp_path / "ckpt/old.pt").rename(tmp_path / "ckpt/new.pt")
    (tmp_path / "ckpt/eval.log").write_text("acted")
    os.utime(tmp_path / "ckpt/model.safetensors", (1, 1))
    assert changes(before, parse_policy("a:b", '{"folder": "ckpt"}').identity) == []
    for name in ("model.safetensors", "net.py"):
        (tmp_path / "ckpt" / name).write_text("step 20k")
    found = changes(before, parse_policy("a:b", '{"folder": "ckpt"}').identity)
    assert found == ["ckpt/model.safetensors has changed", "ckpt/net.py has changed"]


def test_a_command_is_known_by_its_program_and_the_code_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["./agent", "agent.js", "log.txt"]
    for name in names:
        (tmp_path / name).touch(0o755)
    before = parse_policy(f"exec:{' '.join(names)}").identity
    for name in names:
        (tmp_path / name).write_text("edited")
    found = changes(before, parse_policy(f"exec:{' '.join(names)}").identity)
    assert found == ["./agent has changed", "agent.js has changed"]


def test_an_attempt_of_format_1_hides_no_later_mix():
    identities = [PolicyIdentity("a:b", files=files) for files in (None, (("w", "aa"),), (("w", "bb"),))]
    assert (
        len(policy_names([Row(task="t", episode=0, bucket="b", attempts=1, policy=each) for each in identities])) == 2
    )


def test_weights_that_change_during_a_run_stop_it(evaluate, tmp_path):
    assert "changed during the run (last.pt has changed)" in evaluate(then="train", status=1)
    assert [row["attempts"] for row in summary_of(tmp_path / "run")["episodes"]] == [1, 0]


def test_the_source_is_found_on_the_path_and_is_not_run(tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/policy.py").write_text("raise SystemExit")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    before = parse_policy("lab.policy:Policy").identity
    (tmp_path / "lab/unrelated.py").touch()
    assert changes(before, parse_policy("lab.policy:Policy").identity) == []
    (tmp_path / "lab/policy.py").write_text("raise SystemExit(1)")
    assert changes(before, parse_policy("lab.policy:Policy").identity) == ["its source has changed"]


@pytest.mark.parametrize(
    "policy",
    [("a:b", '{"model": {"folders": ["~/ckpt"]}}'), (f"exec:{sys.executable} --weights=ckpt/shards/huge.bin", None)],
)
def test_huge_weights_are_known_by_a_sample(tmp_path, monkeypatch, policy):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "ckpt/shards").mkdir(parents=True)
    with (tmp_path / "ckpt/shards/huge.bin").open("wb") as weights:
        weights.truncate(2**40)  # sparse, and far too long to read within the test's timeout
    before = parse_policy(*policy).identity
    assert changes(before, parse_policy(*policy).identity) == []
    with (tmp_path / "ckpt/shards/huge.bin").open("r+b") as weights:
        weights.seek(-1, os.SEEK_END)
        weights.write(b"1")
    assert "ckpt" in changes(before, parse_policy(*policy).identity)[0]


def test_a_bridges_timeouts_and_outputs_are_no_change():
    plain, patient, cropped = (
        parse_policy("starvla://127.0.0.1:1", arguments).identity
        for arguments in ("{}", '{"timeout": 9, "save_inputs": "."}', '{"crop": null}')
    )
    assert (changes(plain, patient), changes(plain, cropped)) == ([], ["its arguments differ"])


@pytest.mark.sweep
def test_a_server_that_now_says_otherwise_of_itself_is_refused(tmp_path):
    with ModelServer("openpi", tmp_path) as server:
        command = ["eval", "--policy", server.url, *QUICK, "--output-dir", tmp_path / "run", "--continue"]
        server.behave(metadata={"checkpoint": "step10k"})
        simwire(*command)
        assert "Warning" not in simwire(*command)
        server.behave(metadata={"checkpoint": "step20k"})
        assert re.search("step10k.*now gives.*step20k", simwire(*command, status=2))
    assert "could not ask" in simwire(*command)
    with ModelServer("openpi", tmp_path, metadata={"checkpoint": "step10k"}) as moved:
        command[2] = moved.url
        assert moved.url != server.url and "MIXED" not in simwire(*command)
        moved.behave(metadata={"checkpoint": "step20k"})
        assert "step20k" in simwire(*command, status=2)


def test_a_server_that_changed_in_mid_run_makes_it_mixed():
    said = [("a", "step10k"), ("b", "step10k"), ("a", "step20k")]
    providers = [json.dumps({"server": server, "metadata": {"checkpoint": step}}) for server, step in said]
    rows = [Row(task="t", episode=0, bucket="b", attempts=1, provider=provider) for provider in providers]
    assert (len(policy_names(rows[:2])), len(policy_names(rows))) == (1, 2)


@pytest.mark.sweep
def test_seed_policy_makes_a_sampling_policy_repeat_and_is_recorded(tmp_path):
    source = """
        import random, numpy as np
        class Policy:
            def act(self, observation, info): return [random.random(), *np.random.rand(3)]
        """
    command = ["eval", "--policy", write_policy(tmp_path, source), *BLIND]
    simwire(*command, "--seed-policy", "--tasks", "reach-v3", "--output-dir", "one", cwd=tmp_path)
    simwire(*command, "--seed-policy", "--tasks", "push-v3,reach-v3", "--output-dir", "two", cwd=tmp_path)
    one, two = (summary_of(tmp_path / name)["episodes"][-1] for name in ("one", "two"))
    assert one["final_state_sha256"] == two["final_state_sha256"] and one["policy"]["seeded"]
    assert "--seed-policy differs" in simwire(
        *command, "--tasks", "reach-v3", "--output-dir", "one", cwd=tmp_path, status=2
    )
