"""Meta-World's scripted policies, clipped, run to their first success. They read the oracle's state."""

import os
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Expert:
    """Meta-World's scripted policies, as one policy for all its tasks."""

    def __init__(self) -> None:
        os.environ["MUJOCO_GL"] = "disable"
        from metaworld.policies import ENV_POLICY_MAP

        warnings.filterwarnings("ignore", message="Constant.s. may be too high")
        self._scripts = ENV_POLICY_MAP

    def reset(self) -> None:
        self._script: Any = None

    def act(self, observation: dict[str, Any], info: dict[str, Any]) -> NDArray[Any] | None:
        oracle = observation["oracle"]
        if oracle["success"] and info["step"] > 0:
            return None
        self._script = self._script or self._scripts[oracle["task"]]()
        action: NDArray[Any] = np.clip(self._script.get_action(oracle["native"].copy()), -1, 1)
        return action
