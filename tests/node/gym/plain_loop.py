"""The loop that a lab would write for itself, with none of simwire's code."""

import gymnasium
import numpy as np


def plain_loop(env_id, policy, episodes, success_key="is_success", **arguments):
    """The success, the return and the length of each episode. One env plays them all."""
    env, outcomes = gymnasium.make(env_id, **arguments), []
    for episode in range(episodes):
        observation, _ = env.reset(seed=1000 + episode)
        success, total, steps, over = False, 0.0, 0, False
        while not over:
            action = np.asarray(policy(observation), env.action_space.dtype)[()]
            observation, reward, terminated, truncated, info = env.step(action)
            success, total, steps = success or bool(info.get(success_key)), total + float(reward), steps + 1
            over = terminated or truncated
        outcomes.append((success, total, steps))
    env.close()
    return outcomes


def outcomes_of(result):
    return [(episode.success, episode.total_reward, episode.controls) for episode in result.episodes]
