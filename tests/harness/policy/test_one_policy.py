"""One score is one policy's: its source, what its arguments name on disk, and what its server says of itself."""

import json
import os
import re
import sys

import pytest

from simwire_bus.stored.records import PolicyIdentity
from simwire_harness.policy.spec import parse_policy
from simwire_harness.results.players import changes, players
from simwire_harness.results.rows import Row
from tests.client.bridges.model_servers import ModelServer
from tests.commands import invoke
from tests.support import QUICK, simwire, summary_of, write_policy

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
    output = evaluate(status=2)
    assert "last.pt has changed" in output and "--overwrite" in output and summary_of(tmp_path / "run") == first
    assert "Playing 2 of 2" in evaluate(*BLIND, "--overwrite")
    assert summary_of(tmp_path / "run")["run_id"] != first["run_id"] and (tmp_path / "run/notes.txt").exists()
    invoke("verify", tmp_path / "run")


def test_under_a_profile_a_change_is_warned_of_and_the_mix_is_flagged(evaluate, tmp_path):
    scored = ["--renderer", "raster", "--max-steps", 2, "--profile", "mine"]
    evaluate(*scored, then="leave", status=1)
    (tmp_path / "last.pt").write_text("step 20k")
    output = evaluate(*scored)
    assert "last.pt has changed" in output and "MIXED" in output and summary_of(tmp_path / "run")["mixed"]
    assert 'class="flag mixed"' in (tmp_path / "run/report.html").read_text()
    assert "MIXED." in (tmp_path / "run/report/tasks.md").read_text()
    assert "MIXED" in invoke("verify", tmp_path / "run")
    stated = summary_of(tmp_path / "run")
    del stated["mixed"]
    (tmp_path / "run/summary.json").write_text(json.dumps(stated))
    assert "mixed do not follow" in invoke("verify", tmp_path / "run", status=1)
    assert "leave out --overwrite" in evaluate(*scored, "--overwrite", status=2)
    assert "never overwritten" in evaluate(*BLIND, "--overwrite", status=2)


@pytest.mark.sweep
def test_what_the_policy_writes_is_no_change(evaluate, tmp_path):
    (tmp_path / "log.txt").write_text("from another day")
    evaluate(log="log.txt", then="leave", status=1)
    assert "Warning" not in evaluate(log="log.txt") and not summary_of(tmp_path / "run")["mixed"]
    assert (tmp_path / "log.txt").read_text().count("acted") == 2


@pytest.mark.sweep
def test_a_log_beside_the_weights_hides_no_change_to_them(tmp_path):
    source = """
        class Policy:
            def __init__(self, folder): self.log = f"{folder}/eval.log"
            def act(self, observation, info): print("acted", file=open(self.log, "a"))
        """
    (tmp_path / "ckpt").mkdir()
    (tmp_path / "ckpt/weights").write_text("step 10k")
    policy = ["--policy", write_policy(tmp_path, source, "simwire_policy"), "--policy-args", '{"folder": "ckpt"}']
    command = ["eval", *policy, "--tasks", "reach-v3", *BLIND, "--output-dir"]
    simwire(*command, "first", cwd=tmp_path)
    assert "Warning" not in simwire(*command, "first", cwd=tmp_path)
    assert summary_of(tmp_path / "first")["episodes"][0]["policy"]["source_sha256"]
    (tmp_path / "ckpt/weights").write_text("step 20k")
    simwire(*command, "second", cwd=tmp_path)
    assert "ckpt has changed" in simwire(*command, "first", cwd=tmp_path, status=2)


@pytest.mark.parametrize("program", ["-m agent", "-u agent.py"])
def test_a_python_command_is_known_by_what_it_imports(tmp_path, monkeypatch, program):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "agent.py").write_text("import helper")
    (tmp_path / "helper.py").touch()
    before = parse_policy(f"exec:{sys.executable} {program}").identity
    (tmp_path / "helper.py").write_text("# edited")
    assert changes(before, parse_policy(f"exec:{sys.executable} {program}").identity) == ["its source has changed"]


def test_an_attempt_of_format_1_hides_no_later_mix():
    identities = [PolicyIdentity("a:b", files=files) for files in (None, (("w", "aa"),), (("w", "bb"),))]
    assert len(players([Row(task="t", episode=0, bucket="b", attempts=1, policy=each) for each in identities])) == 2


def test_weights_that_change_during_a_run_stop_it(evaluate, tmp_path):
    assert "changed during the run (last.pt has changed)" in evaluate(then="train", status=1)
    assert [row["attempts"] for row in summary_of(tmp_path / "run")["episodes"]] == [1, 0]


@pytest.mark.parametrize("edited", ["lab/policy.py", "lab/nets/head.py", "helper.py"])
def test_the_source_is_found_on_the_path_with_the_modules_that_it_imports(tmp_path, monkeypatch, edited):
    (tmp_path / "lab/nets").mkdir(parents=True)
    (tmp_path / "lab/policy.py").write_text("import numpy\nfrom .nets import head\nraise SystemExit")
    (tmp_path / "lab/nets/head.py").write_text("def load():\n    import helper")
    for name in ("helper.py", "unrelated.py"):
        (tmp_path / name).touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    before = parse_policy("lab.policy:Policy")
    assert len(before.files.imports) == 2
    (tmp_path / "unrelated.py").write_text("# edited")
    assert changes(before.identity, parse_policy("lab.policy:Policy").identity) == []
    (tmp_path / edited).write_text((tmp_path / edited).read_text() + "\n# edited")
    assert changes(before.identity, parse_policy("lab.policy:Policy").identity) == ["its source has changed"]


@pytest.mark.parametrize(
    "policy",
    [("a:b", '{"model": {"folders": ["~/ckpt"]}}'), (f"exec:{sys.executable} --weights=ckpt/shards/huge.bin", None)],
)
def test_huge_weights_are_known_without_being_read(tmp_path, monkeypatch, policy):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "ckpt/shards").mkdir(parents=True)
    with (tmp_path / "ckpt/shards/huge.bin").open("wb") as weights:
        weights.truncate(2**40)  # sparse, and far too long to read within the test's timeout
    before = parse_policy(*policy).identity
    assert changes(before, parse_policy(*policy).identity) == []
    os.utime(weights.name, (1, 1))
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
        command = ["eval", "--policy", server.url, *QUICK, "--output-dir", tmp_path / "run"]
        server.behave(metadata={"checkpoint": "step10k"})
        simwire(*command)
        assert "Warning" not in simwire(*command)
        server.behave(metadata={"checkpoint": "step20k"})
        assert re.search("step10k.*and now gives.*step20k", simwire(*command, status=2))
    assert "could not ask" in simwire(*command)


def test_a_server_that_changed_in_mid_run_makes_it_mixed():
    said = [("a", "step10k"), ("b", "step10k"), ("a", "step20k")]
    providers = [json.dumps({"server": server, "metadata": {"checkpoint": step}}) for server, step in said]
    rows = [Row(task="t", episode=0, bucket="b", attempts=1, provider=provider) for provider in providers]
    assert (len(players(rows[:2])), len(players(rows))) == (1, 2)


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
