"""`simwire eval --batch`: one policy process for several envs."""

import json
import re
import signal
import subprocess
import sys
from functools import partial

import psutil
import pytest

from simwire_bus.wire.hosting import HostConfig, start_host
from tests.commands import invoke
from tests.node.families.plotter.test_plotter import PLOTTER
from tests.support import descendants, events_of, finish, serve, simwire, start, summary_of, wait_until, write_policy

SMOKE = ["--track", "starvla", "--tasks", "reach-v3", "--state-only-smoke"]


def play(folder, *options, status=0):
    said = simwire("eval", *SMOKE, *options, "--output-dir", "run", "--overwrite", cwd=folder, status=status)
    return summary_of(folder / "run")["episodes"], said


@pytest.mark.parametrize("renderer", ["raster", pytest.param("native", marks=pytest.mark.sweep)])
def test_a_deterministic_policy_gets_the_same_episodes_and_pixels_in_a_batch(tmp_path, renderer):
    def endings(folder, *options):
        schedule = ["--track", "starvla", "--tasks", "reach-v3", "--episodes", 3, "--max-steps", 4]
        simwire("eval", *schedule, "--policy", "random", "--renderer", renderer, *options, "--output-dir", folder)
        pictures = [
            e["images"]["corner2"]["pixels"] for n in range(3) for e in events_of(folder, f"reach-v3-{n}", "frame")
        ]
        return [row["final_state_sha256"] for row in summary_of(folder)["episodes"]], pictures

    states, pictures = alone = endings(tmp_path / "alone")
    assert (len(set(states)), len(set(pictures))) == (3, 15)
    assert endings(tmp_path / "batch", "--batch", 2) == alone


THREADED_FAMILY = """
    from concurrent.futures import ThreadPoolExecutor
    from dataclasses import replace

    from tests.node.families import plotter
    from tests.node.families.plotter.simulator import Plotter

    ENGINE = ThreadPoolExecutor(1)
    ENGINE.submit(int).result()  # a process that is forked after this has no such thread
    FAMILY = replace(plotter.FAMILY, tracks=(replace(plotter.PLOTTER, builder="threaded:build"),))

    def build(spec):
        return ENGINE.submit(Plotter, spec).result(30)
    """


def test_a_family_that_cannot_be_forked_is_loaded_by_each_env(tmp_path):
    write_policy(tmp_path, THREADED_FAMILY, "threaded")
    variables = {"SIMWIRE_FAMILIES": "threaded", "PYTHONPATH": f"{tmp_path}:{PLOTTER['PYTHONPATH']}"}
    simwire(
        "eval", "--track", "plotter", "--policy", "zero", "--batch", 2, "--output-dir", tmp_path / "run", env=variables
    )
    assert [row["end_reason"] for row in summary_of(tmp_path / "run")["episodes"]] == ["horizon"] * 2


WAITING = """
    import json, os, pathlib, time

    class Policy:
        def act_batch(self, observations, infos):
            if len(infos) == 2:
                pathlib.Path("playing").write_text(json.dumps([os.getpid(), os.environ["SIMWIRE_ENDPOINT"]]))
                time.sleep(600)
            time.sleep(0.5)
            return [[0, 0]]
    """


def test_a_stopped_node_is_reported_and_a_dead_one_ends_its_batch(tmp_path):
    options = ["--track", "plotter", "--policy", write_policy(tmp_path, WAITING), "--batch", 2, "--output-dir", "run"]
    process, note = start("eval", *options, cwd=tmp_path, env=PLOTTER), tmp_path / "playing"
    host, endpoint = json.loads(wait_until(lambda: note.exists() and note.read_text()))
    assert endpoint.startswith("tcp://") and not psutil.Process(host).net_connections("tcp"), "the host uses ipc"
    first, _ = (each for each in descendants(process, "serve.launch") if each.ppid() != process.pid)
    first.suspend()
    notice = next(line for line in process.stderr if "is stopped" in line)
    first.kill()
    assert "the node is stopped" in notice and notice.strip().endswith(f"kill -CONT {first.pid}")
    assert "the node was ended by a signal (Killed)" in finish(process, status=1)
    assert [row["end_reason"] for row in summary_of(tmp_path / "run")["episodes"]] == ["infrastructure_error"] * 2


TROUBLED = """
    import os, time

    class Policy:
        # An env idles until both are in one call, so that it is known which episodes share each trouble.

        def set_batch_size(self, n):
            self.episodes = [None] * n

        def begin_episode(self, episode_index, env):
            self.episodes[env] = episode_index

        def act_batch(self, observations, infos):
            playing = [self.episodes[info["env"]] for info in infos]
            self.last_usage = {"tokens": 6} if len(playing) == 2 else None
            match sorted(playing):
                case [0, 1]: return [[float("nan")] * 4 if episode == 0 else None for episode in playing]
                case [2, 3]: return [None]
                case [4, 5]: os._exit(7)
                case [6, 7]: time.sleep(600)
            time.sleep(0.05)
            return [[0, 0, 0, 0]]
    """


def test_each_trouble_ends_the_episodes_that_it_touches(tmp_path):
    options = ["--batch", 2, "--episodes", 8, "--policy-timeout", 2]
    rows, _ = play(tmp_path, "--policy", write_policy(tmp_path, TROUBLED), *options, status=1)
    spared = rows.pop(1)
    assert (spared["success"], spared["usage"]) == (False, {"tokens": 3})
    causes = ["not a finite number", *["here 2, and gave 1"] * 2, *["status 7"] * 2, *["did not answer in 2 s"] * 2]
    for row, cause in zip(rows, causes, strict=True):
        assert row["error"]["source"] == "policy" and cause in row["error"]["message"]


@pytest.mark.sweep
def test_three_errors_in_a_row_in_one_env_stop_the_worker(tmp_path):
    policy = write_policy(tmp_path, "class Policy:\n  def act_batch(self): 1 / 0")
    rows, said = play(tmp_path, "--policy", policy, "--batch", 2, status=1)
    errors = [row["error"]["message"] for row in rows if row["error"]]
    assert 3 <= len(errors) <= 6 and set(errors) == {"ZeroDivisionError: division by zero"}
    assert "stopped after 3 errors in a row" in said


@pytest.mark.sweep
def test_an_env_that_is_resetting_holds_up_no_other(tmp_path):
    source = """
        class Policy:
            def act_batch(self, observations): return [[0, 0, 0, 0]] * len(observations)
            def end_episode(self, env): print(env, flush=True)
        """
    options = [*SMOKE, "--episodes", 1, "--max-steps", 3, "--no-recorder", "--output-dir"]
    with serve(*options, tmp_path / "a") as quick, serve(*options, tmp_path / "b") as slow:
        config = HostConfig(write_policy(tmp_path, source), batch=[(node.endpoint, node.key) for node in (quick, slow)])
        [node] = [child for child in psutil.Process(slow.process.pid).children() if "launch" in child.cmdline()[-2]]
        node.send_signal(signal.SIGSTOP)
        popen = partial(subprocess.Popen, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
        with start_host(config, sys.executable, popen) as host:
            first = host.stdout.readline()
            node.send_signal(signal.SIGCONT)
            assert (first, host.stdout.read(), host.wait()) == ("0\n", "1\n", 0)


def test_a_policy_without_act_batch_is_refused_before_any_attempt(tmp_path):
    policy = write_policy(tmp_path, "class Policy:\n  def act(self): pass")
    said = simwire("eval", *SMOKE, "--policy", policy, "--batch", 1, "--output-dir", "run", cwd=tmp_path, status=2)
    assert "def act_batch(self, observations, infos)" in said and "spent no attempt" in said


@pytest.mark.parametrize(
    "options",
    [
        ["--policy", "mailbox"],
        ["--policy", f"exec:{sys.executable}"],
        ["--policy", "openpi://127.0.0.1:1"],
        ["--policy", "zero", "--track", "adapt"],
        ["--policy", "zero", "--connect", "ipc://absent"],
    ],
)
def test_what_cannot_batch_says_so(options):
    assert re.search(r"in place of --batch|leave out .*--batch", invoke("eval", *options, "--batch", 2, status=2))


def test_a_python_with_another_version_is_refused_with_the_fix(tmp_path, monkeypatch):
    (tmp_path / "simwire_client").mkdir()
    (tmp_path / "simwire_client/__init__.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    said = invoke("eval", "--policy", "lab:Policy", "--policy-python", sys.prefix, status=2)
    assert "another version" in said and "pip install" in said
