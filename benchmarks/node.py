"""The node against plain in-process Meta-World, with recording on: resets, controls, episodes, chunks and memory."""

import statistics
import time
from contextlib import closing

import numpy as np

from benchmarks._driving import (
    bare_round_trip,
    literal_reset,
    native_control,
    peak,
    scratch,
    seconds_inside,
    timed,
    watched_eval,
)
from benchmarks.reporting import Scorecard
from tests import reference
from tests.support import serve, wait_until

TASK = "reach-v3"
THINKING_SECONDS = 0.7
CONTROLS, CHUNKS, BLOCK = 120, 12, 20
ACTIONS = np.random.default_rng(0).uniform(-1, 1, (CONTROLS, 4)).astype(np.float32)


def first_reset(folder):
    """The time to the first frame on a node that has just been launched."""
    with serve("--tasks", TASK, "--output-dir", folder) as node, node.actor() as actor:
        return timed(actor.reset)[0]


def measure_controls(card, env, folder):
    """Blocks of native controls and of ours take turns, so that both meet the same machine."""
    ours, native = [], []
    with serve("--tasks", TASK, "--output-dir", folder) as node, node.actor() as actor:
        actor.reset()
        for block in ACTIONS.reshape(-1, BLOCK, 4):
            ours += [timed(actor.step, action)[0] for action in block]
            time.sleep(0.5)  # so that the recorder does not slow the baseline
            native += [timed(native_control, env, action)[0] for action in block]
        actor.stop()
    baseline, bus = statistics.median(native), np.median(ours - seconds_inside(folder, CONTROLS))
    card.overhead("One control with its frame", statistics.median(ours), baseline, 1.15)
    card.overhead("Bus and journal cost of a control, against a bare trip", bus, bare_round_trip(), 3)
    return baseline


def measure_episodes(card, folder, control_seconds, count=40):
    """From the second episode's claim until all are stored, so that the node is warm and nothing is left out."""
    options = ["--track", "starvla", "--tasks", TASK, "--episodes", count + 1, "--max-steps", 1, "--renderer", "raster"]
    with serve(*options, "--output-dir", folder) as node, node.actor() as actor:
        for index in range(count + 1):
            if index == 1:
                began = time.perf_counter()
            actor.reset()
            actor.step(ACTIONS[index])
        wait_until(lambda: len(list(folder.glob("episodes/*/manifest.json"))) > count)
        seconds = (time.perf_counter() - began) / count
    card.overhead(
        "One more episode of a task, with one control, against a plain control", seconds, control_seconds, 0.5
    )


def measure_chunks(card, env, folder):
    ours, native = [], []
    with serve("--tasks", TASK, "--output-dir", folder) as node, node.actor() as actor:
        actor.reset()
        for chunk in ACTIONS[: 5 * CHUNKS].reshape(-1, 5, 4):
            native.append(sum(timed(native_control, env, action)[0] for action in chunk))
        for chunk in ACTIONS[: 5 * CHUNKS].reshape(-1, 5, 4):
            time.sleep(THINKING_SECONDS)
            ours.append(timed(actor.step, chunk)[0])
    card.speedup("Reply to a chunk of 5", statistics.median(ours), statistics.median(native), 3.5)


def measure_memory(card, folder):
    _, samples = watched_eval("--policy", "zero", "--max-steps", 2, "--output-dir", folder)
    early, late = peak(samples, "node", 0, 25), peak(samples, "node", 25, 50)
    figures = f"peak {early:.0f} MB in the first 25 tasks, {late:.0f} MB in the last 25"
    card.row("Node's memory", figures, "flat, under 700 MB", max(early, late) < 700 and late < 1.1 * early)


def main():
    with scratch() as folder, Scorecard("Node") as card:
        literal, vector = timed(literal_reset, TASK)
        with closing(vector):
            env = reference.env_of(vector, TASK)
            card.speedup("Reset to first frame, pool not cached", first_reset(folder / "cold"), literal, 4)
            cached = statistics.median(first_reset(folder / f"warm{index}") for index in range(3))
            card.speedup("Reset to first frame, pool cached", cached, literal, 30)
            control_seconds = measure_controls(card, env, folder / "native")
            measure_episodes(card, folder / "episodes", control_seconds)
            measure_chunks(card, env, folder / "chunks")
            reference.free_renderer(env)
        measure_memory(card, folder / "memory")


if __name__ == "__main__":
    main()
