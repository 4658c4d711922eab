"""What the node's benchmarks share: timing, the plain baseline, and watching a run's memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import zmq

os.environ.setdefault("MUJOCO_GL", "egl")

from tests import reference
from tests.support import REPOSITORY, descendants, events_of, finish, start

SEED = 4042
BARE_SERVER = """
import sys, zmq
socket, frame = zmq.Context().socket(zmq.REP), bytes(range(256)) * 2700
socket.connect(f"tcp://127.0.0.1:{sys.argv[1]}")
while socket.recv():
    socket.send_multipart([b"reply", frame], copy=False)
"""


@contextmanager
def scratch():
    """A temporary folder, which also holds SIMWIRE_HOME with a cold cache."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SIMWIRE_HOME"] = str(Path(folder, "home"))
        yield Path(folder)


def timed(work, *arguments):
    began = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - began, result


def bare_round_trip():
    """ZeroMQ alone between two processes: a small request, and a reply with a frame that is not copied."""
    with zmq.Context.instance().socket(zmq.REQ) as socket:
        port = socket.bind_to_random_port("tcp://127.0.0.1")
        with subprocess.Popen([sys.executable, "-c", BARE_SERVER, str(port)]) as server:
            seconds = [timed(lambda: (socket.send(b"step"), socket.recv_multipart(copy=False)))[0] for _ in range(2000)]
            server.terminate()
    return statistics.median(seconds)


def seconds_inside(folder, controls):
    """What each control of a run's first episode spent in physics and drawing, by its events."""
    inside = np.zeros(controls + 1)
    for event in (events := events_of(folder)):
        if event.get("call") in ("control", "render"):
            sign = 1 if event["kind"] == "native_end" else -1
            inside[event["control"]] += sign * (event["time"] - events[0]["time"])
    return inside[1:]


def literal_reset(task):
    """The literal protocol, from nothing to the first frame. Returns all 50 envs."""
    vector = reference.make_mt50(SEED)
    env = reference.env_of(vector, task)
    reference.begin_mt50(env, SEED)
    env.render()
    return vector


def native_control(env, action):
    env.step(action)
    env.render()


def native_control_seconds(vector, tasks, controls=20):
    """The median of step + render in plain Meta-World, along the expert's path in each task."""
    seconds = []
    for task in tasks:
        env = reference.env_of(vector, task)
        script, observation = reference.ENV_POLICY_MAP[task](), reference.begin_mt50(env, SEED)
        reference.render(env)
        for _ in range(controls):
            action, began = reference.expert_action(script, observation), time.perf_counter()
            observation = env.step(action)[0]
            env.render()
            seconds.append(time.perf_counter() - began)
        reference.free_renderer(env)
    return statistics.median(seconds)


def watched_eval(*arguments, cwd=None):
    """Run `simwire eval`. Returns its seconds and, four times a second, (episodes stored, {process: resident MB})."""
    output = Path(arguments[arguments.index("--output-dir") + 1])
    with tempfile.TemporaryFile() as log:
        began, process = time.perf_counter(), start("eval", *arguments, cwd=cwd, stdout=log, stderr=log)
        samples, parts = [], {}
        while process.poll() is None:
            if len(parts) < 3:
                found = {name: descendants(process, f"simwire_{name}.") for name in ("node", "evidence")}
                parts = {name: each[0] for name, each in found.items() if each} | {
                    "harness": psutil.Process(process.pid)
                }
            with suppress(psutil.Error, FileNotFoundError):
                memory = {name: part.memory_info().rss / 1e6 for name, part in parts.items()}
                samples.append((len(list((output / "episodes").iterdir())), memory))
            time.sleep(0.25)
        seconds = time.perf_counter() - began
        log.seek(0)
        assert process.returncode == 0, log.read().decode()
        finish(process)
    return seconds, samples


def megabytes(process):
    """The PSS of a process and all that it started, which divides a shared page among those that share it."""
    with suppress(psutil.Error):
        root = psutil.Process(process.pid)
        return sum(part.memory_full_info().pss for part in (root, *root.children(recursive=True))) / 1e6
    return 0


def with_peak_memory(*arguments):
    """Run a command of simwire's. Returns its seconds, and its most `megabytes`."""
    began, most, process = time.time(), 0, start(*arguments, cwd=REPOSITORY)
    while process.poll() is None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(3)  # seldom, since reading PSS takes a core from the run
        most = max(most, megabytes(process))
    seconds = time.time() - began
    finish(process)
    return seconds, most


def peak(samples, part, first, last):
    """The most memory that a process had while the run had stored between `first` and `last` episodes."""
    return max(memory.get(part, 0) for stored, memory in samples if first <= stored <= last)
