"""A policy that logs its calls, and the pace that such a log shows. It also runs in LeRobot's Python."""

import json
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

TASK = "push-v3"


class Policy:
    """It reads each frame, and circles the hand above the table, so that no episode ends early."""

    def __init__(self, log, seconds=0.0):
        self._log, self._seconds = Path(log).open("w", buffering=1), seconds  # noqa: SIM115 - for the process's life

    def __call__(self, images, steps):
        print(time.time(), len(images), file=self._log)
        time.sleep(self._seconds)
        turns = np.array(steps) / 5 + [image[::16, ::16].mean() / 255 for image in images]
        return np.stack([np.cos(turns), np.sin(turns), 0 * turns, 0 * turns], axis=1).astype(np.float32) / 2

    def act_batch(self, observations, infos):
        return self([seen["images"]["corner4"] for seen in observations], [info["step"] for info in infos])

    def act(self, observation, info):
        return self.act_batch([observation], [info])[0]


class LiberoPolicy(Policy):
    """The same for LIBERO's seven columns, in chunks."""

    def __init__(self, log, chunk=1):
        super().__init__(log)
        self._chunk = chunk

    def __call__(self, images, steps):
        return np.pad(super().__call__(images, steps), ((0, 0), (0, 3)))

    def act_batch(self, observations, infos):
        actions = self([seen["images"]["wrist"] for seen in observations], [info["step"] for info in infos])
        return actions[:, None].repeat(self._chunk, axis=1)


def eval_options(log, seconds, renderer, episodes, controls):
    policy = ["--policy", f"{__name__}:Policy", "--policy-args", json.dumps({"log": str(log), "seconds": seconds})]
    schedule = ["--track", "lerobot", "--tasks", TASK, "--episodes", episodes, "--max-steps", controls]
    return ["eval", *policy, *schedule, "--renderer", renderer, "--output-dir", log.with_suffix(".run")]


class Pace(NamedTuple):
    """The steady state lasts from the first call that has every env to the last. All three are in seconds."""

    before: float
    control: float
    after: float

    def __str__(self):
        return f"{1 / self.control:.1f} controls a second, with {self.before:.1f} s before and {self.after:.1f} s after"


def pace(log, envs, began):
    """Call this when the process has just ended."""
    ended, (times, sizes) = time.time(), np.loadtxt(log, ndmin=2).T
    full = np.flatnonzero(sizes == envs)
    assert len(full) > 1, f"the run was too short for {envs} envs to play together"
    first, last = full[0], full[-1]
    return Pace(times[first] - began, (times[last] - times[first]) / sizes[first:last].sum(), ended - times[last])
