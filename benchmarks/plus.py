"""What a plus-privileged step without images costs over the bus, with the recorder on, against plain Meta-World.

Run as `python -m benchmarks.plus`. Exits with 1 if the target is missed.
"""

import subprocess
import sys
import tempfile
import time
from statistics import fmean, median

import click
import zmq

from benchmarks.reporting import Scorecard, duration
from simwire_node import PrivilegedEnv
from tests.plus_reference import begin_plus, reference
from tests.support import serve

TASKS = ("reach-v3", "pick-place-v3", "door-open-v3", "assembly-v3", "stick-pull-v3")
TARGET_SECONDS = 0.0005
BARE_SERVER = """
import sys, time, zmq
socket = zmq.Context().socket(zmq.REP)
socket.connect(f"tcp://127.0.0.1:{sys.argv[1]}")
while socket.recv():
    end = time.perf_counter() + float(sys.argv[2])
    while time.perf_counter() < end:
        pass
    socket.send(b"done")
"""


def timed(step, actions):
    seconds = []
    for action in actions:
        start = time.perf_counter()
        step(action)
        seconds.append(time.perf_counter() - start)
    return seconds


def measure(agent, task, rounds):
    """For each action of the task's reference, the median seconds of each way to run it. The ways take turns."""
    actions, env = reference(task).actions, PrivilegedEnv(task)
    taken = {"native": [], "env": [], "bus": []}
    for _ in range(rounds):
        taken["native"].append(timed(begin_plus(task)[0].step, actions))
        env.reset()
        taken["env"].append(timed(env.step, actions))
        agent.restart()
        taken["bus"].append(timed(agent.step, actions))
    return {way: [median(same_step) for same_step in zip(*runs, strict=True)] for way, runs in taken.items()}


def bare_round_trip(work_seconds):
    """What ZeroMQ alone adds between two processes, when the server works this long for each request."""
    with zmq.Context.instance().socket(zmq.REQ) as socket:
        port = socket.bind_to_random_port("tcp://127.0.0.1")
        with subprocess.Popen([sys.executable, "-c", BARE_SERVER, str(port), str(work_seconds)]) as server:
            seconds = timed(lambda _: (socket.send(b"step"), socket.recv()), range(3000))
            server.terminate()
    return median(seconds) - work_seconds


@click.command(help=__doc__)
@click.option("--rounds", type=click.IntRange(min=1), default=7, help="Times that each trajectory is run each way.")
def main(rounds):
    steps = {"native": [], "env": [], "bus": []}
    with tempfile.TemporaryDirectory() as folder:
        options = ["--track", "plus-privileged", "--dev", "--output-dir", folder]
        with serve(*options) as node, node.actor() as agent:
            for task in TASKS:
                agent.reset(task=task)
                for way, seconds in measure(agent, task, rounds).items():
                    steps[way] += seconds
    native = fmean(steps["native"])
    with Scorecard(f"A privileged step, over {len(steps['native'])} actions of {len(TASKS)} tasks") as card:
        for way, name in (("bus", "over the bus"), ("env", "in PrivilegedEnv")):
            ours = fmean(steps[way])
            figures = (
                f"{duration(ours)} against {duration(native)}: {ours / native:.2f}x, {duration(ours - native)} more"
            )
            card.row(name, figures, f"at most {duration(TARGET_SECONDS)} more", ours - native <= TARGET_SECONDS)
        card.note("a bare REQ/REP round trip around as much work", f"{duration(bare_round_trip(native))} more")


if __name__ == "__main__":
    main()
