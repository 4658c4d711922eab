"""Expert trajectories, from plain Meta-World and from piper's experts."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from metaworld.env_dict import MT50_V3
from metaworld.policies import ENV_POLICY_MAP

from simwire_node.families.piper.workbench.play import begin, play
from simwire_node.spec.adaptation import PRACTICES
from simwire_node.spec.camera import Camera, Orbit

TASKS = list(MT50_V3)
CORNER2 = Camera("corner2", 480, 480)
CORNER4 = Camera("corner4", 480, 480)
WRIST = Camera("gripperPOV", 480, 480)
PLUS = (
    *(
        Camera(name, 320, 240, depth=True, orbit=Orbit((0, 0.65, 0.05), 1.5, azimuth, -30))
        for name, azimuth in (("front", 270), ("left", 0), ("right", 180))
    ),
    Camera("topview", 320, 240, depth=True),
)


def make_env(task: str, seed: int = 0, **options: Any) -> Any:
    """One instance of a task, built directly, not yet reset."""
    np.random.seed(seed)
    env = MT50_V3[task](reward_function_version="v2", **options)
    env._set_task_called = True
    env._partially_observable = False
    env.seed(seed)
    env.seeded_rand_vec = True
    env._freeze_rand_vec = False
    return env


def expert_episode(env: Any, task: str, limit: int = 150) -> Iterator[int]:
    """Reset, then run the scripted policy to its first success. Yields the control count at each state."""
    policy = ENV_POLICY_MAP[task]()
    observation, _ = env.reset()
    yield 0
    for control in range(1, limit + 1):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the scripted policies warn whenever they saturate
            action = np.clip(policy.get_action(observation), -1, 1)
        observation, _, _, _, info = env.step(action)
        yield control
        if info["success"]:
            return


def moments(name, shares):
    """A piper task, at each of these shares of the witness's first exam."""
    task = begin(name, PRACTICES)
    start, actions = task.save(), list(play(task))
    task.restore(start)
    for share in shares:
        for action in actions[task.controls : round(share * len(actions))]:
            task.step(action)
        yield task
