"""Whether a viewer slows a node: the same controls with no viewer, a live one and a stopped one."""

import signal
import statistics
import tempfile
import time

from benchmarks.reporting import Scorecard
from tests.support import TOKEN, serve, start

ROUNDS, CONTROLS = 5, 200
TARGET = 1.1


def seconds_a_control(actor):
    actor.reset(task="reach-v3", seed=0)
    began = time.perf_counter()
    for index in range(CONTROLS):
        actor.step([(-1) ** (index // 10), -0.2, 0, 0])
    return (time.perf_counter() - began) / CONTROLS


def one_round(node, actor):
    alone = seconds_a_control(actor)
    viewer = start("view", "--connect", node.endpoint, env={"RSI_SIM_SERVER_TOKEN": TOKEN, "SDL_VIDEODRIVER": "dummy"})
    try:
        for _ in range(3):  # while the viewer starts
            seconds_a_control(actor)
        live = seconds_a_control(actor)
        assert viewer.poll() is None, viewer.communicate()
        viewer.send_signal(signal.SIGSTOP)
        return alone, live, seconds_a_control(actor)
    finally:
        viewer.kill()
        viewer.communicate()


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        serve("--dev", "--renderer", "raster", cwd=folder) as node,
        node.actor() as actor,
        Scorecard("A control over the bus, with the rasteriser") as card,
    ):
        seconds_a_control(actor)
        alone, live, stopped = map(
            statistics.median, zip(*(one_round(node, actor) for _ in range(ROUNDS)), strict=True)
        )
        card.overhead("with a live viewer", live, alone, TARGET)
        card.overhead("with a stopped viewer", stopped, alone, TARGET)


if __name__ == "__main__":
    main()
