"""Building the frozen MetaWorld+ instance of a task: the bare class, with no pool and no wrapper."""

import sys
from typing import Any

import numpy as np
from metaworld.env_dict import MT50_V3

from simwire_bus._errors import SimwireError
from simwire_node._simulator import Instance, Placement
from simwire_pins._frozen import FROZEN, instance_sha256


def frozen_instance(placement: Placement) -> Instance:
    task = placement.slot.task
    seed, pinned = FROZEN[task]
    np.random.seed(seed)
    env = MT50_V3[task](reward_function_version="v2")
    env._set_task_called = True
    env._partially_observable = False
    del env.sawyer_observation_space  # cached with the goal's bounds at zero, to which `step` would clip it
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

    return Instance(env, reset, env.close, {"instance_sha256": pinned, "instance_seed": seed})
