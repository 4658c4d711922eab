"""PushT through `evaluate(batch=...)`, against Gymnasium's AsyncVectorEnv, with a policy that takes no time.

It runs in a Python that has gym-pusht: `just bench-env`. Each side is timed from the first call of the policy to
the last.
"""

import os
import time
from contextlib import closing
from functools import partial

import gymnasium as gym
import numpy as np

import simwire
from benchmarks.reporting import Scorecard

ENV, ARGUMENTS = "gym_pusht:gym_pusht/PushT-v0", {"obs_type": "pixels_agent_pos"}
ENVS, EPISODES, CONTROLS = 2 * min(len(os.sched_getaffinity(0)), 8), 5, 300


class Policy:
    def __init__(self):
        self.calls = []

    def act_batch(self, observations, infos):
        return self.actions([observation["raw"]["agent_pos"] for observation in observations])

    def actions(self, positions):
        self.calls.append(time.perf_counter())
        return (0.9 * np.array(positions) + 25.6).astype(np.float32)

    def seconds_a_control(self):
        return (self.calls[-1] - self.calls[0]) / (ENVS * EPISODES * CONTROLS)


def ours(evidence):
    policy = Policy()
    simwire.evaluate(policy, env=ENV, env_args=ARGUMENTS, episodes=ENVS * EPISODES, batch=ENVS, evidence=evidence)
    return policy.seconds_a_control()


def plain():
    policy = Policy()
    with closing(gym.vector.AsyncVectorEnv([partial(gym.make, ENV, **ARGUMENTS)] * ENVS)) as envs:
        for episode in range(EPISODES):
            seen, _ = envs.reset(seed=1000 + episode * ENVS)
            for _ in range(CONTROLS):
                seen, *_ = envs.step(policy.actions(seen["agent_pos"]))
    return policy.seconds_a_control()


def main():
    with Scorecard(f"PushT with {ENVS} envs") as card:
        for evidence in ("frames", "actions"):
            card.overhead(f"A control with --evidence {evidence}", ours(evidence), plain(), 1)


if __name__ == "__main__":
    main()
