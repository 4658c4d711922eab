"""`make_env` and `make_vec` against plain Meta-World, stepped with random actions through whole episodes.

With images, one env is compared with one plain env that draws the same camera at the same size. Without images, the
vector env of MT10 is compared with the faster of Gymnasium's two. Making the envs is timed apart.

Argument, for a quick trial: the steps of the vector envs.
"""

import os
import sys
from contextlib import closing

os.environ.setdefault("MUJOCO_GL", "egl")

import gymnasium as gym

import simwire
from benchmarks._driving import timed
from benchmarks._paced import TASK
from benchmarks._vector_envs import plain_env
from benchmarks.reporting import Scorecard, duration

PLAIN_IMAGE_STEPS, IMAGE_STEPS = 60, 1500


def step_randomly(env, steps):
    for _ in range(steps):
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if isinstance(env, gym.Env) and (terminated or truncated):
            env.reset()


def measure(make, steps):
    """The seconds of one step, and those until the first has been made."""

    def start():
        env = make()
        env.action_space.seed(0)
        env.reset(seed=0)
        step_randomly(env, 1)
        return env

    making, env = timed(start)
    with closing(env):
        return timed(step_randomly, env, steps)[0] / steps, making


def plain_vector(strategy):
    return gym.make_vec("Meta-World/MT10", vector_strategy=strategy, seed=42, use_one_hot=True)


def main(steps=1500):
    with Scorecard("Training envs against plain Meta-World") as card:
        vectors = {
            "make_vec": measure(lambda: simwire.make_vec("metaworld", "MT10", autoreset_mode="same_step"), steps),
            "SyncVectorEnv": measure(lambda: plain_vector("sync"), steps),
            "AsyncVectorEnv": measure(lambda: plain_vector("async"), steps),
        }
        for name, (seconds, making) in vectors.items():
            card.note(name, f"{10 / seconds:.0f} controls a second, after {duration(making)} to make it")
        ours, *theirs = (seconds for seconds, _ in vectors.values())
        card.speedup("A step of MT10's 10 envs, without images", ours, min(theirs), 1)

        ours, _ = measure(lambda: simwire.make_env("lerobot", TASK, renderer="raster"), IMAGE_STEPS)
        plain, _ = measure(plain_env, PLAIN_IMAGE_STEPS)  # too few to reach a reset, which favours it
        card.speedup("A step of one env, with a 480x480 image", ours, plain, 20)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
