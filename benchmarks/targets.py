"""The headline targets, each as a ratio to a baseline of the same run. Run `python -m benchmarks.targets [ROW]...`.

The rows are frame, small, state, mt10, batch and first-use. Exits with 1 if a target is missed.
"""

import compileall
import os
import re
import statistics
import subprocess
import sys
import time
from functools import cache

import numpy as np
from uv import find_uv_bin

from benchmarks._driving import SEED, bare_round_trip, native_control, scratch, seconds_inside, timed, with_peak_memory
from benchmarks._paced import eval_options, pace
from benchmarks.reporting import Scorecard, duration
from tests import reference, state_agent
from tests.support import REPOSITORY, environment, serve, simwire, summary_of

TASK = "reach-v3"
ACTIONS = np.random.default_rng(0).uniform(-1, 1, (400, 4)).astype(np.float32)
MT10_EPISODES, MT10_BATCH = 10, 2 * min(len(os.sched_getaffinity(0)), 8)
ENVS, BATCH_EPISODES, BATCH_CONTROLS, CALL_SECONDS = 8, 16, 60, 0.1
EARLIER_RELEASE = "9c717e3"
STOPWATCH = """
import time, simwire
began = time.perf_counter()
def model(observation, info):
    raise KeyboardInterrupt(print("First act after", time.perf_counter() - began, flush=True))
simwire.evaluate(model, track="starvla", tasks=["reach-v3", "push-v3"], episodes=2, renderer="raster")
"""


@cache
def plain_benchmark():
    return reference.metaworld.MT1(TASK, seed=SEED)


def plain_env():
    """Plain Meta-World's env, with no wrapper."""
    benchmark = plain_benchmark()
    env = benchmark.train_classes[TASK](render_mode="rgb_array", camera_name="corner2")
    env.set_task(benchmark.train_tasks[0])
    return env


def controls_in_turns(folder, options, plain_control, episodes, block, plain_block):
    """The seconds of each of our controls, and the median of the plain ones. Their blocks take turns.

    Ours go over ipc, as those of a Python policy do under `simwire eval`.
    """
    ours, plain, env = [], [], plain_env()
    places = ["--ipc", folder.with_suffix(".ipc"), "--output-dir", folder]
    with serve("--tasks", TASK, "--episodes", episodes, *options, *places) as node, node.actor() as actor:
        for _ in actor.episodes():
            env.reset()
            for actions in ACTIONS.reshape(-1, block, 4):
                time.sleep(0.3)  # so that the recorder does not slow the baseline
                plain += [timed(plain_control, env, action)[0] for action in actions[:plain_block]]
                ours += [(turn := timed(actor.step, action))[0] for action in actions]
            if not turn[1]["done"]:
                actor.stop()
    reference.free_renderer(env)
    return np.array(ours).reshape(episodes, -1), statistics.median(plain)


def controls_with_frames(folder, *options):
    options = ["--track", "starvla", "--renderer", "raster", *options]
    return controls_in_turns(folder, options, native_control, 2, 200, 8)


def report_tail(card, name, ours):
    """An episode's last control also ends it, and syncs its journal."""
    tail, median = np.percentile(ours[:, :-1], [99, 50])
    card.overhead(f"The 99th percentile of {name}, against its median", tail, median, 2)


def frame(card, folder):
    ours, plain = controls_with_frames(folder / "frame")
    card.speedup("A control with its frame and all evidence, raster", np.median(ours), plain, 35)
    bus = np.median(ours[0] - seconds_inside(folder / "frame", len(ACTIONS)))
    card.overhead("The bus's cost for it, against a bare round trip", bus, bare_round_trip(), 2.5)
    report_tail(card, "a control with its frame", ours)


def small(card, folder):
    ours, plain = controls_with_frames(folder / "small", "--cameras", "corner2:64")
    card.speedup("A control with a frame of 64 pixels", np.median(ours), plain, 60)
    report_tail(card, "a control with a small frame", ours)


def state(card, folder):
    options = ["--track", "metaworld-mt10"]
    ours, plain = controls_in_turns(folder / "state", options, lambda env, action: env.step(action), 5, 200, 200)
    card.overhead("A control with no image, against a plain step", np.median(ours), plain, 1.3)
    report_tail(card, "a control with no image", ours)


def mt10(card, folder):
    """Our whole command, against the function alone on the faster of Gymnasium's two vector envs."""
    from benchmarks.metaworld import measure_function

    options = [*state_agent.eval_options("network", 10), "--episodes", MT10_EPISODES, "--batch", MT10_BATCH]
    seconds, _ = timed(lambda: simwire("eval", *options, "--output-dir", folder / "mt10", cwd=REPOSITORY))
    theirs, _, result = min(measure_function("network", strategy, MT10_EPISODES) for strategy in ("sync", "async"))
    assert state_agent.by_task(summary_of(folder / "mt10")) == result, "the successes or returns differ"
    card.overhead(f"MT10 with a network that solves nothing, {MT10_EPISODES} episodes a task", seconds, theirs, 0.9)


def paced_run(log, envs):
    """The seconds of the whole command, its pace, and its peak memory."""
    options = eval_options(log, CALL_SECONDS, "raster", BATCH_EPISODES, BATCH_CONTROLS)
    began = time.time()
    seconds, peak = with_peak_memory(*options, *["--batch", envs] * (envs > 1))
    return seconds, pace(log, envs, began), peak


def batch(card, folder):
    simwire(*eval_options(folder / "caches", 0, "raster", 1, 1), cwd=REPOSITORY)
    many, many_pace, many_memory = paced_run(folder / "many", ENVS)
    card.note(f"--batch {ENVS}", f"{duration(many)}: {many_pace}")
    one, one_pace, one_memory = paced_run(folder / "one", 1)
    card.note("One env", f"{duration(one)}: {one_pace}")
    card.speedup(f"--batch {ENVS} against one env, the whole command", many, one, 6)
    card.speedup("The same between the first and the last full call", many_pace.control, one_pace.control, 5)
    further = (many_memory - one_memory) / (ENVS - 1)
    card.row("Memory of each further env", f"{further:.0f} MB PSS", "at most 100 MB", further <= 100)


def seconds_to_first_act(folder, commit):
    """In a base install of a commit, with no environment built and nothing cached."""
    source, python = folder / "source", folder / "env" / "bin" / "python"
    source.mkdir(parents=True)
    archive = subprocess.run(["git", "archive", commit], cwd=REPOSITORY, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x"], cwd=source, input=archive, check=True)
    subprocess.run([find_uv_bin(), "venv", "-q", "--python", sys.executable, folder / "env"], check=True)
    subprocess.run([find_uv_bin(), "pip", "install", "-q", "--python", python, source], check=True)
    fresh = environment(SIMWIRE_HOME=folder / "home", XDG_CACHE_HOME=folder / "cache")
    fresh = {name: value for name, value in fresh.items() if name not in ("NUMBA_CACHE_DIR", "PYTHONDONTWRITEBYTECODE")}
    done = subprocess.run([python, "-c", STOPWATCH], cwd=folder, env=fresh, capture_output=True, text=True)
    found = re.search(r"First act after (\S+)", done.stdout)
    assert found, done.stderr
    return float(found[1])


def first_use(card, folder):
    ours, earlier = (seconds_to_first_act(folder / commit, commit) for commit in ("HEAD", EARLIER_RELEASE))
    card.overhead(f"The README's example to its first act, against release {EARLIER_RELEASE}", ours, earlier, 0.5)


ROWS = {"frame": frame, "small": small, "state": state, "mt10": mt10, "batch": batch, "first-use": first_use}


def main(names):
    if unknown := [name for name in names if name not in ROWS]:
        sys.exit(f"There is no row {unknown[0]}: choose from {', '.join(ROWS)}")
    for package in REPOSITORY.glob("*/simwire*"):  # as an install does, or each process would compile them again
        compileall.compile_dir(package, quiet=2)
    with scratch() as folder, Scorecard("Targets") as card:
        for name, measure in ROWS.items():
            if name in names or not names:
                measure(card, folder)


if __name__ == "__main__":
    main(sys.argv[1:])
