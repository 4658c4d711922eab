"""Building the env of one episode from Meta-World's own classes and wrappers."""

import sys
from functools import lru_cache
from typing import Any

import gymnasium as gym
import metaworld
import numpy as np
from metaworld.env_dict import MT10_V3, MT50_V3

from simwire_bus.errors import SimwireError
from simwire_node.families.metaworld.env_classes import env_class
from simwire_node.families.metaworld.goal_pool import goal_pool
from simwire_node.families.metaworld.simulator import MetaWorld, UpToDateMetaWorld
from simwire_node.spec.simulator import EpisodeSpec
from simwire_pins.metaworld.frozen import FROZEN, instance_sha256

_RENDERING: dict[str, Any] = {"render_mode": "rgb_array", "camera_name": "corner2", "width": 480, "height": 480}
_LEROBOT_POOL_SEED = 42
_TASKS_OF = {"MT10": MT10_V3, "MT50": MT50_V3}


def from_goal_pool(spec: EpisodeSpec, benchmark: str = "MT50") -> MetaWorld:
    """Episode k of a task is the k-th draw of its env in `gym.make_vec("Meta-World/MT50", seed=seed)`.

    The literal construction builds all the envs and resets through the earlier episodes. The cached one builds the
    same wrappers around one env, and makes the earlier draws alone.
    """
    task, seed = spec.slot.task, spec.seed
    tasks = list(_TASKS_OF[benchmark])
    position = tasks.index(task)
    np.random.seed(seed)
    if spec.literal:
        owner: Any = gym.make_vec(f"Meta-World/{benchmark}", vector_strategy="sync", seed=seed, **_RENDERING)
        env = owner.envs[position]
    else:
        goals = list(_native_tasks(task, benchmark, seed))
        kind = env_class(task, literal=False)
        owner = env = metaworld._init_each_env(kind, goals, seed, env_id=position, num_tasks=len(tasks), **_RENDERING)

    def reset() -> Any:
        if env.has_wrapper_attr("iterate_goal_position") and callable(env.get_wrapper_attr("iterate_goal_position")):
            raise SimwireError("this Meta-World has iterate_goal_position, which the pinned version does not")
        for _ in range(spec.slot.episode):
            if spec.literal:
                env.reset(seed=seed)
            else:
                env.get_wrapper_attr("_set_random_task")()
        return env.reset(seed=seed)[0]

    stepped = env if spec.literal else env.unwrapped  # in a step, these wrappers only keep statistics
    simulator = MetaWorld(spec, stepped, reset, owner, goal_iteration_method=None)
    simulator.task_index = position
    return simulator


def from_mt10_pool(spec: EpisodeSpec) -> MetaWorld:
    """MT10 draws goals of its own, and numbers its tasks in its own order."""
    return from_goal_pool(spec, "MT10")


def with_continuous_goals(spec: EpisodeSpec) -> MetaWorld:
    """LeRobot's env: after MT1's first task and one reset, episode i draws its goal under the seed `seed + i`."""
    task = spec.slot.task
    if spec.literal:
        first = metaworld.MT1(task, seed=_LEROBOT_POOL_SEED).train_tasks[0]
    else:
        first = _native_tasks(task, task, _LEROBOT_POOL_SEED)[0]
    env = env_class(task, literal=spec.literal)(**_RENDERING)

    def reset() -> Any:
        env.set_task(first)
        env.reset()
        env._freeze_rand_vec = False
        env.seeded_rand_vec = True
        last = spec.slot.episode
        for episode in range(0 if spec.literal else last, last + 1):
            env.seed(spec.seed + episode)
            observation, _ = env.reset()
        return observation

    return MetaWorld(spec, env, reset)


@lru_cache(maxsize=1)
def _native_tasks(task: str, benchmark: str, seed: int) -> list[Any]:
    goals = goal_pool(benchmark, seed)[task]
    shared = {"env_cls": MT50_V3[task], **metaworld._MT_OVERRIDE}
    return [metaworld._encode_task(task, {"rand_vec": np.array(goal), **shared}) for goal in goals]


def frozen_instance(spec: EpisodeSpec, kind: type[MetaWorld] = UpToDateMetaWorld) -> MetaWorld:
    """The MetaWorld+ instance of a task: the bare class, with no pool and no wrapper."""
    task = spec.slot.task
    seed, pinned = FROZEN[task]
    np.random.seed(seed)
    env = with_goal_shown(env_class(task, literal=spec.literal)(reward_function_version="v2"))
    env.seed(seed)
    env.seeded_rand_vec = True
    env._freeze_rand_vec = False

    def reset() -> Any:
        env.max_path_length = sys.maxsize  # the limit is the track's: truncation would also forbid a restart
        observation, _ = env.reset()
        if (found := instance_sha256(task, seed, env._last_rand_vec)) != pinned:
            raise SimwireError(
                f"the frozen instance of {task} came out as {found[:12]}, not {pinned[:12]}: run `simwire doctor`"
            )
        return observation

    return kind(spec, env, reset, instance_sha256=pinned, instance_seed=seed)


def frozen_instance_v1(spec: EpisodeSpec) -> MetaWorld:
    """The same instance as version 1 of the MetaWorld+ tracks shows it: with the poses that Meta-World's reset left."""
    return frozen_instance(spec, MetaWorld)


def with_goal_shown(env: Any) -> Any:
    """A bare env that may be stepped with no task set, and whose native observation has the goal."""
    env._set_task_called = True
    env._partially_observable = False
    del env.sawyer_observation_space  # cached with the goal's bounds at zero, to which `step` would clip it
    return env
