"""`simwire.evaluate`, with live models in this process."""

import inspect
import json
import os
import pty
import random
import signal
import subprocess
import sys
import tarfile
import textwrap
import threading
import time
import traceback

import numpy as np
import psutil
import pytest

import simwire
from simwire_harness.cli.eval import eval_command
from tests import support
from tests.commands import invoke
from tests.support import REPOSITORY, summary_of

QUICK = {"track": "starvla", "tasks": ["reach-v3", "push-v3"], "episodes": 2, "max_steps": 6, "renderer": "raster"}


class Model:
    def __init__(self):
        self.calls = []

    def act(self, observation, info):
        self.calls.append((os.getpid(), threading.get_ident(), observation["images"]["corner2"].shape))
        return np.array([0.0, 1.0, -0.5, 0.0])

    def act_batch(self, observations, infos):
        return [self.act(*pair) for pair in zip(observations, infos, strict=True)]


@pytest.fixture(scope="module")
def evaluator():
    before = set(psutil.Process().children(recursive=True))
    with simwire.Evaluator(**QUICK, evidence="actions") as evaluator:
        yield evaluator
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def nodes():
    children = psutil.Process().children(recursive=True)
    return {child.pid for child in children if child.status() != "zombie" and "serve.launch" in str(child.cmdline())}


def test_a_live_model_plays_in_this_thread_and_leaves_an_ordinary_run(evaluator, tmp_path):
    result = evaluator.run(model := Model(), evidence="frames")
    assert set(model.calls) == {(os.getpid(), threading.get_ident(), (480, 480, 3))} and len(model.calls) == 24
    assert result.path.parent == tmp_path / "simwire-runs" and result == simwire.load(result.path)
    assert (result.score, result.complete, result.scored) == (0.0, True, False)
    assert result.interval == tuple(summary_of(result.path)["interval"])
    assert all(episode.video.is_file() for episode in result.episodes)
    invoke("verify", result.path)

    rewards = [e["reward"] for e in support.events_of(result.path, kind="native_end") if e["call"] == "control"]
    assert (result.episodes[0].total_reward, result.episodes[0].max_reward) == (sum(rewards), max(rewards))
    metrics = result.metrics("eval/")
    assert {type(value) for value in metrics.values()} == {float}
    assert metrics["eval/reach-v3/total_reward"] == pytest.approx(
        np.mean([e.total_reward for e in result.episodes[:2]])
    )
    assert metrics["eval/success_rate"] == 0 < metrics["eval/max_reward"] < metrics["eval/total_reward"]
    assert "Return" in str(result) and "<td>reach-v3</td><td>0/2</td>" in result._repr_html_()


def test_warm_nodes_play_the_same_episodes_for_a_function_a_batch_and_a_spec(evaluator, tmp_path):
    def states(result):
        return [row["final_state_sha256"] for row in summary_of(result.path)["episodes"]]

    first, warm = states(evaluator.run(Model(), batch=np.int64(2))), nodes()
    assert states(evaluator.run(lambda observation: [0.0, 1.0, -0.5, 0.0])) == first
    assert states(evaluator.run(Model(), batch=2)) == first
    spec = support.write_policy(tmp_path, "class Policy:\n def act(self): return [0.0, 1.0, -0.5, 0.0]")
    assert states(evaluator.run(spec)) == first
    assert warm and warm <= nodes()


def test_ranks_play_a_shard_each_and_one_merges_them(evaluator, tmp_path):
    def play(rank):
        options = {"shard": f"{rank}/2", "policy_args": {"step": 7}, "output_dir": f"shard-{rank}"}
        return evaluator.run(lambda observation, info: [0.0] * 4, **options)

    first = play(0)
    with pytest.raises(simwire.IncompleteRun, match="not played"):
        simwire.merge(first, output_dir="whole")
    whole = simwire.merge([first, play(1).path], output_dir="whole")
    assert (first.score, whole.score, len(whole.episodes)) == (None, 0, 4)
    assert whole.episodes[3].actions.shape == (whole.episodes[3].controls, 4)
    invoke("verify", tmp_path / "whole")
    with pytest.raises(simwire.UsageError, match="nothing to merge"):
        simwire.merge([], output_dir="none")


def test_the_models_exception_reaches_the_caller_after_its_evidence_is_stored(evaluator, tmp_path, capsys):
    def broken(observation, info):
        return [0.0] * 4 if info["step"] < 2 else {}["weights"]

    with pytest.raises(KeyError, match="weights") as caught:
        evaluator.run(broken, output_dir="run")
    assert traceback.extract_tb(caught.tb)[-1].name == "broken"
    shown = capsys.readouterr().err + "".join(traceback.format_exception(caught.value))
    before, _, after = shown.partition("KeyError: 'weights'")
    assert "continue_=True" in after and str(tmp_path / "run") in after
    assert "attempt" not in shown and "continue_" not in before
    episodes = simwire.load("run").episodes
    assert [(e.end_reason, e.controls) for e in episodes] == [("policy_error", 2)] + [("not_attempted", 0)] * 3
    invoke("verify", tmp_path / "run")
    with pytest.raises(simwire.SimwireError, match=r"\(3,\)|3 "):
        evaluator.run(lambda: [0.0] * 3)
    spec = support.write_policy(tmp_path, "class Policy:\n def act(self): raise OSError('no weights')")
    with pytest.raises(simwire.IncompleteRun, match="no weights") as caught:
        evaluator.run(spec, tasks="reach-v3", episodes=1)
    assert caught.value.result.score is None and "score" not in caught.value.result.metrics()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Model(), {"episode": 3}, "Did you mean episodes"),
        (Model(), {"episodes": 0}, "episodes in the call"),
        (Model(), {"episodes": True}, "episodes in the call"),
        (Model(), {"tasks": "raech-v3"}, "Did you mean reach-v3"),
        (Model(), {"renderer": object()}, "renderer in the call: it must be made of"),
        (Model(), {"policy": "zero"}, "first argument"),
        (Model(), {"workers": 2}, "leave out --workers"),
        (Model(), {"track": "plus", "episodes": None, "max_steps": None, "profile": "a", "pdb": True}, "debugger"),
        (Model(), {"track": "adapt", "tasks": "reach-v3", "episodes": None, "profile": "a"}, "only a new process"),
        (Model, {}, "pass an instance"),
        (object(), {}, "has no act"),
        (lambda: None, {"batch": 2}, "act_batch"),
        ("zer0", {}, "Did you mean zero"),
    ],
)
def test_bad_usage_raises_before_anything_starts(evaluator, tmp_path, model, options, message):
    with pytest.raises(simwire.UsageError, match=message):
        evaluator.run(model, **options)
    assert not any(tmp_path.iterdir())


def test_a_live_model_is_never_given_an_earlier_ones_result(evaluator):
    one = {"tasks": "reach-v3", "episodes": 1, "output_dir": "run"}
    evaluator.run(model := Model(), **one)
    with pytest.raises(simwire.UsageError, match="continue_=True"):
        evaluator.run(model, **one)
    named = evaluator.run(model, **one, overwrite=True, policy_args={"step": 10})
    with pytest.raises(simwire.UsageError, match=r"simwire\.load"):
        evaluator.run(model, **one, policy_args={"step": 10})
    again = evaluator.run(model, **one, policy_args={"step": 10}, continue_=True)
    assert again.episodes[0].success == named.episodes[0].success and len(model.calls) == 12
    with pytest.raises(simwire.UsageError, match="arguments differ"):
        evaluator.run(model, **one, policy_args={"step": 20}, continue_=True)


class Fickle:
    """Raises once, in mid-episode."""

    def __init__(self):
        self.errors = [RuntimeError("out of memory")]

    def act(self, observation, info):
        if info["step"] == 2 and self.errors:
            raise self.errors.pop()
        return [0.0] * 4


class Weighted(Fickle):
    bias = np.zeros(4)

    def state_dict(self):
        return {"bias": self.bias}


@pytest.mark.parametrize("kind", [Fickle, Weighted])
def test_a_live_model_goes_on_with_continue_unless_its_weights_have_changed(evaluator, kind):
    model, one = kind(), {"tasks": "reach-v3", "episodes": 2, "output_dir": "run", "continue_": True}
    with pytest.raises(RuntimeError, match="out of memory"):
        evaluator.run(model, **one)
    if kind is Weighted:
        model.bias = np.ones(4)
        with pytest.raises(simwire.UsageError, match="its weights have changed"):
            evaluator.run(model, **one)
        del model.bias
    summary = summary_of(evaluator.run(model, **one).path)
    assert (summary["complete"], summary["continued"], summary["mixed"]) == (True, 1, False)


def test_the_callers_generators_handlers_and_environment_are_left_alone(evaluator):
    def snapshot():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
        return random.getstate(), np.random.get_state()[1].tolist(), handlers, dict(os.environ)

    before, one = snapshot(), {"tasks": "reach-v3", "episodes": 1, "seed_policy": True}
    returns = {evaluator.run(lambda: np.random.uniform(-1, 1, 4), **one).overall.total_reward for _ in range(2)}
    assert len(returns) == 1 and snapshot() == before


def test_each_group_gets_a_copy_that_remembers_no_other(evaluator):
    class Learner:
        seen = []  # noqa: RUF012 - the class is what the copies share

        def __init__(self):
            self.episodes = 0

        def reset(self):
            self.episodes += 1
            self.seen.append(self.episodes)

        def act(self):
            return None

    excerpt = {"track": "adapt", "tasks": "reach-v3", "instances": [0, 1]}
    evaluator.run(learner := Learner(), **excerpt)
    assert (Learner.seen, learner.episodes) == ([1, 2, 1, 2], 0)


def test_the_keywords_are_the_commands_options():
    flags = {option.name for option in eval_command.params} - {"policy", "parameters"}
    assert set(inspect.signature(simwire.evaluate).parameters) - {"model"} == flags


def test_importing_it_loads_no_simulator():
    code = "import simwire, sys; simwire.evaluate, simwire.load; print(*sys.modules)"
    loaded = {
        name.partition(".")[0] for name in subprocess.check_output([sys.executable, "-c", code], text=True).split()
    }
    assert not loaded & {"mujoco", "metaworld", "gymnasium", "numba", "click", "simwire_node", "simwire_harness"}


def test_it_loads_what_the_first_release_stored(tmp_path):
    with tarfile.open(REPOSITORY / "tests/fixtures/tracks-v1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    summaries = list(tmp_path.rglob("summary.json"))
    for path in summaries:
        result, stored = simwire.load(path), json.loads(path.read_text())
        assert (result.score, len(result.episodes)) == (stored["score"], len(stored["episodes"]))
        assert result.overall.total_reward is None and str(result)
    assert len(summaries) >= 6
    with pytest.raises(simwire.UsageError, match="no run"):
        simwire.load(tmp_path / "nowhere")


def script(tmp_path, source, **streams):
    (tmp_path / "train.py").write_text(textwrap.dedent(source))
    environment = support.environment(TEST_MARK=(mark := os.urandom(8).hex()))
    process = subprocess.Popen([sys.executable, "train.py"], env=environment, text=True, **streams)
    process.mark = mark
    return process


def test_ctrl_c_stores_the_evidence_and_leaves_no_process_though_a_fork_lives(tmp_path):
    source = f"""
        import multiprocessing, time, simwire
        def model(observation, info):
            if info["step"] == 2:
                multiprocessing.get_context("fork").Process(target=time.sleep, args=[600], daemon=True).start()
                print("thinking", flush=True)
                time.sleep(600)
            return [0.0] * 4
        simwire.evaluate(model, output_dir="run", **{QUICK})
    """
    process = script(tmp_path, source, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert process.stdout.readline() == "thinking\n"
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in support.finish(process, -signal.SIGINT)
    assert simwire.load("run").episodes[0].end_reason == "infrastructure_error"
    invoke("verify", tmp_path / "run")


def read_until(terminal, text):
    shown = ""
    while text not in shown:
        shown += os.read(terminal, 4096).decode()
    return shown


SLOW_CLOCK = {"track": "plus", "tasks": "reach-v3", "episode_seconds": 2, "renderer": "raster"}


@pytest.mark.sweep
def test_no_wall_clock_ends_an_episode_at_a_live_models_breakpoint(tmp_path):
    source = f"""
        import simwire
        def model():
            breakpoint()
        print("ended by", simwire.evaluate(model, **{SLOW_CLOCK}).episodes[0].end_reason)
    """
    process = script(tmp_path, source, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert "ended by stop" in process.communicate("import time; time.sleep(2.5)\nc\n")[0]


def test_pdb_drops_a_live_models_wall_clock_for_a_debugger_that_cannot_be_seen(evaluator):
    unlimited = {"episodes": None, "max_steps": None, "episode_seconds": 1}
    result = evaluator.run(lambda: time.sleep(1.5), **SLOW_CLOCK | unlimited, pdb=True)
    assert result.episodes[0].end_reason == "stop"


def test_pdb_serves_a_breakpoint_and_an_exception_with_no_timeout(tmp_path):
    source = """
        class Policy:
            def act(self, observation, info):
                if info["step"] == 0:
                    breakpoint()
                    return [0.0] * 4
                secret = 6 * 7
                raise ValueError("boom")
    """
    ours, theirs = pty.openpty()
    options = ["--pdb", "--policy-timeout", 0.2, "--tasks", "reach-v3,push-v3", "--state-only-smoke"]
    spec = support.write_policy(tmp_path, source)
    process = support.start("eval", "--policy", spec, *options, "--output-dir", "run", stdin=theirs, stdout=theirs)
    read_until(ours, "(Pdb)")
    os.write(ours, b"import time; time.sleep(1)\nc\np f'is {secret}'\n")
    read_until(ours, "is 42")
    os.write(ours, b"c\n")
    read_until(ours, "Report:")
    assert "stopped at the first error" in support.finish(process, 1)
    assert [episode.error for episode in simwire.load("run").episodes] == ["ValueError: boom", None]
