"""One peer playing the benchmark's policy. Its arguments are the peer, the log, and the counts of envs and controls."""

import sys
from contextlib import closing

import gymnasium as gym
import metaworld

from benchmarks._paced import TASK, Policy


def plain_env():
    """Plain Meta-World with its frame as the observation, from the camera of the lerobot track."""
    benchmark = metaworld.MT1(TASK, seed=42)
    env = benchmark.train_classes[TASK](render_mode="rgb_array", camera_name="corner2")
    env.set_task(benchmark.train_tasks[0])
    env.model.cam_pos[2] = [0.75, 0.075, 0.7]
    frames = gym.spaces.Box(0, 255, (480, 480, 3), "uint8")
    return gym.wrappers.TransformObservation(env, lambda _: env.render()[::-1, ::-1], frames)


def of_gymnasium(count):
    return gym.vector.AsyncVectorEnv([plain_env] * count), lambda observation: observation


def of_lerobot(count):
    from lerobot.envs.configs import MetaworldEnvConfig
    from lerobot.envs.factory import make_env

    envs = make_env(MetaworldEnvConfig(task=TASK), n_envs=count, use_async_envs=True)
    return envs[TASK][0], lambda observation: observation["observation.image"]


def main(peer, log, count, controls):
    policy = Policy(log)
    vector, frames_of = {"gymnasium": of_gymnasium, "lerobot": of_lerobot}[peer](count)
    with closing(vector):
        observation, _ = vector.reset(seed=1000)
        for step in range(controls):
            observation, _, terminated, truncated, _ = vector.step(policy(frames_of(observation), [step] * count))
            assert not (terminated | truncated).any(), "an env that has ended would count without drawing"


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(int, sys.argv[3:]))
