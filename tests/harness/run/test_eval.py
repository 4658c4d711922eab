"""`simwire eval` as a user runs it. `simwire()` also checks that no process is left."""

import json
import signal

import pytest

from simwire_bus.stored.records import PolicyIdentity
from simwire_client import Client
from tests.support import (
    QUICK,
    TOKEN,
    descendants,
    events_of,
    finish,
    serve,
    simwire,
    spent_attempts,
    start,
    summary_of,
    wait_until,
    write_policy,
)

BLIND = ["--state-only-smoke", "--max-steps", "5"]
REQUIRED = {"task", "episode", "success", "end_reason", "policy_calls", "action_decisions", "controls"}
REQUIRED |= {"setup_controls", "physics_ticks", "final_state_sha256", "video"}


def endings(directory):
    return [(row["success"], row["end_reason"]) for row in summary_of(directory)["episodes"]]


def test_the_demo_solves_its_tasks_with_no_gl_and_is_never_scored(tmp_path):
    output = simwire("demo", cwd=tmp_path, env={"MUJOCO_GL": "nonsense"})
    (run,) = (tmp_path / "simwire-runs").iterdir()
    summary = summary_of(run)
    assert str(run) in output and "ORACLE" in output and "fast schedule of 4 tasks with one episode each" in output
    assert (summary["score"], summary["complete"], summary["scored"], summary["format_version"]) == (1, True, False, 3)
    assert summary["protocol_id"].endswith("fast-v2+raster-v1+oracle")
    assert all(row.keys() >= REQUIRED and (run / row["video"]).exists() for row in summary["episodes"])
    assert {row["bucket"] for row in summary["episodes"]} == {"easy", "medium", "hard", "very_hard"}


def test_a_policy_gets_its_arguments_and_hooks_and_no_secret(tmp_path):
    policy = write_policy(
        tmp_path,
        """
        import json, os
        class Policy:
            provider, last_usage = "model-a", {"tokens": 3}
            def __init__(self, log):
                self.log = open(log, "w", buffering=1)
                self.say("start", token="RSI_SIM_SERVER_TOKEN" in os.environ)
            def say(self, name, **fields): print(json.dumps([name, fields]), file=self.log)
            def set_action_dim(self, size): self.say("set_action_dim", size=size)
            def reset(self, *, seed, task_spec): self.say("reset", spec=sorted(task_spec))
            def begin_episode(self, *, phase, episode_index, seed, task_spec): self.say("begin", index=episode_index)
            def end_episode(self, **feedback): self.say("end", **feedback)
            def act(self, observation, info):
                image = observation["images"]["corner2"]
                image[0] = 0
                self.say("act", keys=list(observation), shape=image.shape, **info)
                return None if info["step"] else [[0, 0, 2, 0]] * 3
        """,
    )
    (tmp_path / "metaworld.py").write_text("raise SystemExit('shadowed')")
    options = ["--policy-args", '{"log": "calls"}', "--clip-actions", "--output-dir", "run"]
    simwire("eval", "--policy", policy, *options, *QUICK, cwd=tmp_path, env={"RSI_SIM_SERVER_TOKEN": TOKEN})
    seen = {"keys": ["images"], "shape": [480, 480, 3], "language_prompt": "Reach a goal position"}
    assert [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()] == [
        ["start", {"token": False}],
        ["set_action_dim", {"size": 4}],
        ["reset", {"spec": ["action", "instruction", "observation", "varying"]}],
        ["begin", {"index": 0}],
        ["act", {**seen, "step": 0, "log": {}}],
        ["act", {**seen, "step": 3, "log": {}}],
        ["end", {}],
    ]
    summary = summary_of(tmp_path / "run")
    (row,) = summary["episodes"]
    assert "+clip" in summary["protocol_id"] and (summary["complete"], summary["score"]) == (True, 0)
    assert (row["clipped_actions"], row["usage"], row["provider"]) == (3, {"tokens": 6}, "model-a")


MOODY = """
    import os, subprocess, time
    class Policy:
        def act(self, observation, info):
            prompt = info["language_prompt"]
            if "nut" in prompt: raise ValueError("no nuts")
            if "basket" in prompt: return "junk"
            if "cover" in prompt: return [0, 0, 0, 17.0]
            if "dial" in prompt: os._exit(9)
            if "Hammer" in prompt:
                subprocess.Popen(["sleep", "600"])
                time.sleep(600)
    """


def test_each_way_to_misbehave_is_an_error_of_its_episode_and_never_a_failure(tmp_path):
    tasks = "assembly-v3,basketball-v3,reach-v3,box-close-v3,dial-turn-v3,push-v3,hammer-v3,sweep-v3"
    options = ["--tasks", tasks, "--policy-timeout", 2, "--output-dir", "run", *BLIND]
    output = simwire("eval", "--policy", write_policy(tmp_path, MOODY), *options, cwd=tmp_path, status=1)
    error, stop, summary = (None, "policy_error"), (False, "stop"), summary_of(tmp_path / "run")
    assert endings(tmp_path / "run") == [error, error, stop, error, error, stop, error, stop]
    assert all((row["policy_calls"], row["controls"]) == (1, 0) for row in summary["episodes"])
    assert (summary["complete"], summary["score"]) == (False, None)
    assert (summary["overall"]["errors"], summary["overall"]["failures"]) == (5, 3)
    for cause in (
        "ValueError: no nuts",
        "not a str",
        "--clip-actions",
        "status 9",
        "--policy-timeout",
        "0/3 episodes succeeded, and 5 more had no outcome",
    ):
        assert cause in output
    simwire("verify", tmp_path / "run")


def test_a_policy_that_always_fails_does_not_spend_the_whole_schedule(tmp_path):
    policy = write_policy(tmp_path, "class Policy:\n    def act(self, observation, info): return 1 / 0")
    output = simwire(
        "eval", "--policy", policy, "--tasks", "very_hard", *BLIND, "--output-dir", "run", cwd=tmp_path, status=1
    )
    assert endings(tmp_path / "run") == [(None, "policy_error")] * 3 + [(None, "not_attempted")] * 2
    assert "3 errors in a row" in output


@pytest.mark.parametrize(
    ("source", "cause"),
    [("import not_installed", "No module named 'not_installed'"), ("class Policy: pass", "has no act")],
)
def test_a_policy_that_will_not_load_spends_nothing(tmp_path, home, source, cause):
    options = [*QUICK, "--profile", "mine", "--output-dir", "run"]
    assert cause in simwire("eval", "--policy", write_policy(tmp_path, source), *options, cwd=tmp_path, status=2)
    assert not spent_attempts(home) and not (tmp_path / "run/summary.json").exists()


def test_a_scored_attempt_is_never_repeated_whatever_the_directory(tmp_path):
    def run(policy, tasks, *more, status=0):
        options = ["--tasks", tasks, "--renderer", "raster", "--max-steps", 3, *more]
        return simwire("eval", "--policy", policy, *options, cwd=tmp_path, status=status)

    run("zero", "reach-v3", "--profile", "mine")
    (first,) = (tmp_path / "AgentPolicies/mine/results/metaworld/raw").iterdir()
    earned = summary_of(first)
    assert earned["scored"] and not earned["episodes"][0]["retained"]

    assert f"simwire report {first}" in run("zero", "reach-v3", "--profile", "mine", "--output-dir", "new", status=2)
    again = run("zero", "reach-v3", "--profile", "mine", "--continue")
    assert "Retained from an earlier command, and not played again: 1, by zero" in again
    assert summary_of(first)["episodes"] == [{**earned["episodes"][0], "retained": True}]

    more = ["push-v3,reach-v3", "--profile", " MINE ", "--output-dir", "second", "--continue"]
    assert "another policy" in run("random", *more, status=2)
    run("zero", *more)
    pushed, reached = summary_of(tmp_path / "second")["episodes"]
    assert (pushed["retained"], reached["retained"], reached["policy"]["spec"]) == (False, True, "zero")
    assert reached["final_state_sha256"] == earned["episodes"][0]["final_state_sha256"]
    assert events_of(tmp_path / "second") == events_of(first)

    assert "other budgets" in run("zero", "reach-v3", "--profile", "mine", "--max-policy-calls", 2, status=2)
    assert "holds another run" in run("zero", "sweep-v3", "--output-dir", "second", status=2)


SLEEPY = """
    import os, pathlib, time
    class Policy:
        def act(self, observation, info):
            if info["step"] == int(os.environ.get("SLEEP_AT", 2)) and not pathlib.Path("asleep").exists():
                pathlib.Path("asleep").touch()
                time.sleep(600)
            return [0, 0, 1, 0]
    """


def interrupt(tmp_path, *options, env=None):
    command = ["eval", "--policy", write_policy(tmp_path, SLEEPY), *options]
    process = start(*command, cwd=tmp_path, env=env)
    wait_until((tmp_path / "asleep").exists)
    process.send_signal(signal.SIGINT)
    assert "interrupted" in finish(process, status=1)
    return command


def test_ctrl_c_keeps_the_evidence_and_the_attempt_stays_spent(tmp_path):
    options = ["--tasks", "reach-v3,push-v3", "--renderer", "raster", "--max-steps", 4, "--output-dir", "run"]
    command = interrupt(tmp_path, *options, "--profile", "mine")
    assert endings(tmp_path / "run") == [(None, "infrastructure_error"), (None, "not_attempted")]
    assert len(events_of(tmp_path / "run", kind="frame")) == 3
    begun = (tmp_path / "run/run.json").read_bytes()
    others = ["--evidence", "video", "--geometry", "--continue"]
    assert "began with other --evidence and --geometry" in simwire(*command, *others, cwd=tmp_path)
    assert (tmp_path / "run/run.json").read_bytes() == begun
    assert events_of(tmp_path / "run", "push-v3-0")[0]["overrides"] == ["evidence", "geometry"]
    assert "0 PNGs, 2 videos" in simwire("verify", tmp_path / "run")
    assert [(row["attempts"], row["end_reason"]) for row in summary_of(tmp_path / "run")["episodes"]] == [
        (1, "horizon")
    ] * 2
    assert "stays spent" in simwire(*command, "--retry-interrupted", cwd=tmp_path, status=2)


@pytest.mark.sweep
def test_starvla_retries_an_interruption_on_request_and_keeps_both_attempts(tmp_path):
    options = ["--track", "starvla", "--tasks", "reach-v3", "--episodes", 2, *BLIND, "--output-dir", "run"]
    command = interrupt(tmp_path, *options, env={"SLEEP_AT": 0})
    simwire(*command, "--retry-interrupted", cwd=tmp_path)
    summary = summary_of(tmp_path / "run")
    assert (summary["retried"], [row["attempts"] for row in summary["episodes"]]) == (1, [2, 1])
    folders = ["reach-v3-0", "reach-v3-0-attempt2", "reach-v3-1"]
    assert "--continue" in simwire(*command, "--retry-interrupted", cwd=tmp_path, status=2)
    simwire(*command, "--retry-interrupted", "--continue", cwd=tmp_path)
    assert sorted(path.name for path in (tmp_path / "run/episodes").iterdir()) == folders
    simwire("verify", tmp_path / "run")
    assert "another policy" in simwire("eval", "--policy", "zero", *command[3:], cwd=tmp_path, status=2)


def test_results_do_not_depend_on_workers_or_on_the_evidence_kept(tmp_path):
    options = [
        "--track",
        "lerobot",
        "--tasks",
        "reach-v3,push-v3",
        "--episodes",
        3,
        "--max-steps",
        6,
        "--renderer",
        "raster",
    ]
    simwire("eval", "--policy", "random", *options, "--output-dir", tmp_path / "one")
    simwire(
        "eval", "--policy", "random", *options, "--workers", 2, "--evidence", "video", "--output-dir", tmp_path / "two"
    )

    def essence(run):
        frames = [
            e for row in summary_of(run)["episodes"] for e in events_of(run, row["evidence"].split("/")[1], "frame")
        ]
        seen = [(e["images"]["corner4"]["pixels"], e["state"]["agent_pos"]) for e in frames]
        return [row["final_state_sha256"] for row in summary_of(run)["episodes"]], seen

    assert essence(tmp_path / "one") == essence(tmp_path / "two") and len(set(essence(tmp_path / "one")[0])) == 6
    assert not (tmp_path / "two/frames").exists()
    assert "0 PNGs, 6 videos" in simwire("verify", tmp_path / "two")


@pytest.mark.sweep
def test_connect_uses_a_running_node_and_leaves_it_running(tmp_path):
    options = ["--tasks", "reach-v3,push-v3", *BLIND, "--output-dir", tmp_path / "run"]
    with serve(*options) as node:
        connect, token = ["--connect", node.endpoint], {"RSI_SIM_SERVER_TOKEN": node.token}
        zero = ["eval", "--policy", "zero", *connect]
        assert "RSI_SIM_SERVER_TOKEN is not set" in simwire(*zero, status=2)
        assert "wrong key or token" in simwire(*zero, env={"RSI_SIM_SERVER_TOKEN": "wrong"}, status=1)
        assert "seed 4042, not 1" in simwire(*zero, "--seed", 1, env=token, status=2)
        command = interrupt(tmp_path, *connect, env=token)
        simwire(*command, "--continue", cwd=tmp_path, env=token, status=1)
        assert endings(tmp_path / "run") == [(None, "infrastructure_error"), (False, "horizon")]
        assert descendants(node.process, "simwire_node")


def test_the_episode_of_an_evaluator_that_goes_silent_is_an_error_and_no_failure(tmp_path):
    with serve("--tasks", "reach-v3", *BLIND, "--output-dir", tmp_path) as node, node.evaluator() as evaluator:
        with Client(node.endpoint, evaluator.open(lease_s=0.5)) as actor:
            actor.reset()
        wait_until((tmp_path / "episodes/reach-v3-0/manifest.json").exists)
    assert endings(tmp_path) == [(None, "infrastructure_error")]


def test_a_served_run_of_several_policies_says_so(tmp_path):
    options = ["--tasks", "reach-v3,push-v3", *BLIND, "--output-dir", tmp_path]
    with serve(*options) as node, node.evaluator() as evaluator:
        for name in ("first", "second"):
            with Client(node.endpoint, evaluator.open(PolicyIdentity(name))) as actor:
                actor.reset()
                actor.stop()
    assert summary_of(tmp_path)["warnings"] == ["these results mix several policies: first; second"]


@pytest.mark.sweep
@pytest.mark.timeout(3600)
def test_the_expert_solves_48_of_50_in_4225_controls_and_the_evidence_verifies(tmp_path):
    simwire("eval", "--policy", "expert", "--tasks", "all", "--output-dir", tmp_path)
    summary = summary_of(tmp_path)
    assert [row["task"] for row in summary["episodes"] if not row["success"]] == ["peg-unplug-side-v3", "soccer-v3"]
    assert (summary["score"], summary["totals"]["controls"]) == (0.96, 4225)
    assert "4,275 PNGs, 50 videos" in simwire("verify", tmp_path)
