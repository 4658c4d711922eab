"""The node against plain in-process Meta-World, with recording on: resets, controls, episodes, chunks and memory."""

import statistics
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import zmq

from benchmarks._driving import literal_reset, native_control, peak, scratch, timed, watched_eval
from benchmarks.reporting import Scorecard
from tests import reference
from tests.support import events_of, serve, wait_until

TASK = "reach-v3"
THINKING_SECONDS = 0.7
CONTROLS, CHUNKS, BLOCK = 120, 12, 20
BARE_SERVER = """
import sys, zmq
socket, frame = zmq.Context().socket(zmq.REP), bytes(range(256)) * 2700
socket.connect(f"tcp://127.0.0.1:{sys.argv[1]}")
while socket.recv():
    socket.send_multipart([b"reply", frame], copy=False)
"""
ACTIONS = np.random.default_rng(0).uniform(-1, 1, (CONTROLS, 4)).astype(np.float32)


def first_reset(folder):
    """The time to the first frame on a node that has just been launched."""
    with serve("--tasks", TASK, "--output-dir", folder) as node, node.actor() as actor:
        return timed(actor.reset)[0]


def bare_round_trip():
    """ZeroMQ alone between two processes: a small request, and a reply with a frame that is not copied."""
    with zmq.Context.instance().socket(zmq.REQ) as socket:
        port = socket.bind_to_random_port("tcp://127.0.0.1")
        with subprocess.Popen([sys.executable, "-c", BARE_SERVER, str(port)]) as server:
            seconds = [timed(lambda: (socket.send(b"step"), socket.recv_multipart(copy=False)))[0] for _ in range(2000)]
            server.terminate()
    return statistics.median(seconds)


def measure_controls(card, env, folder, renderer):
    """Blocks of native controls and of ours take turns, so that both meet the same machine."""
    ours, native = [], []
    with serve("--tasks", TASK, "--renderer", renderer, "--output-dir", folder) as node, node.actor() as actor:
        actor.reset()
        for block in ACTIONS.reshape(-1, BLOCK, 4):
            ours += [timed(actor.step, action)[0] for action in block]
            time.sleep(0.5)  # so that the recorder does not slow the baseline
            native += [timed(native_control, env, action)[0] for action in block]
        actor.stop()
    inside = np.zeros(CONTROLS + 1)
    for event in (events := events_of(folder)):
        if event.get("call") in ("control", "render"):
            inside[event["control"]] += (event["time"] - events[0]["time"]) * (
                1 if event["kind"] == "native_end" else -1
            )
    control, baseline, bus = statistics.median(ours), statistics.median(native), np.median(ours - inside[1:])
    if renderer == "native":
        card.overhead("One control with its frame", control, baseline, 1.15)
    else:
        card.speedup("One control with its frame, raster", control, baseline, 30)
    card.overhead(f"Bus and journal cost of a control, {renderer}, against a bare trip", bus, bare_round_trip(), 3)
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
            measure_controls(card, env, folder / "native", "native")
            control_seconds = measure_controls(card, env, folder / "raster", "raster")
            measure_episodes(card, folder / "episodes", control_seconds)
            measure_chunks(card, env, folder / "chunks")
            reference.free_renderer(env)
        measure_memory(card, folder / "memory")


if __name__ == "__main__":
    main()
