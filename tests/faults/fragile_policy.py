"""A policy with no memory, whose every action depends on all that it is shown, and that meets mishaps on order.

A file `MISHAP.STEP` in the folder `ORDERS` is obeyed once, at that step of an episode.
"""

import os
import signal
import time
import zlib
from pathlib import Path

import numpy as np
import psutil

HARNESS, NODE = "simwire_harness", "simwire_node.serve.launch"


def relative(mark):
    harness = psutil.Process().parent()
    return next(each for each in (harness, *harness.children()) if mark in " ".join(each.cmdline()))


def suffer(mishap):
    if mishap == "raise":
        raise RuntimeError("CUDA error")
    victim = {"policy": psutil.Process(), "node": relative(NODE)}.get(mishap) or relative(HARNESS)
    victim.send_signal(signal.SIGTERM if mishap == "term" else signal.SIGKILL)
    time.sleep(60)


class Fragile:
    def __init__(self, seconds=0.0, name=""):
        self.seconds, self.orders = seconds, Path(os.environ["ORDERS"])
        if (self.orders / "no-start").exists():
            raise RuntimeError("no GPU is free")

    def reset(self, task_spec):
        self.size = task_spec["action"]["size"]

    def act(self, observation, info):
        with (self.orders / "steps").open("a") as steps:
            print(info["step"], file=steps)
        for order in sorted(self.orders.glob(f"*.{info['step']}"))[:1]:
            order.unlink()
            suffer(order.stem)
        time.sleep(self.seconds)
        seen = zlib.crc32(b"".join(image.tobytes() for image in observation["images"].values()))
        return np.random.default_rng([seen, info["step"]]).uniform(-1, 1, (3, self.size))
