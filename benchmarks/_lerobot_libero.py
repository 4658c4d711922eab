"""LeRobot's LIBERO vector env playing the benchmark's policy. It runs in LeRobot's Python.

Its arguments are the task's suite and index, the log, and the counts of envs and controls.
"""

import os
import sys
from contextlib import closing

import libero.libero

from benchmarks._paced import LiberoPolicy

libero.libero._assets_path_cache = os.environ["LIBERO_ASSETS"]  # in each env's process too


def main(suite, index, log, count, controls):
    from lerobot.envs.configs import LiberoEnvConfig
    from lerobot.envs.factory import make_env

    config = LiberoEnvConfig(task=suite, task_ids=[index], observation_height=256, observation_width=256)
    policy = LiberoPolicy(log)
    with closing(make_env(config, n_envs=count, use_async_envs=True)[suite][index]) as vector:
        observation, _ = vector.reset(seed=1000)
        for step in range(controls):
            observation, *_ = vector.step(policy(observation["observation.images.image2"], [step] * count))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), sys.argv[3], *map(int, sys.argv[4:]))
