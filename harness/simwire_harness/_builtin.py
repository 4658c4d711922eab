"""The built-in policies. They are loaded by the policy host like any other."""

import os
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Zero:
    """Never moves."""

    def set_action_dim(self, size: int) -> None:
        self._size = size

    def act(self, observation: dict[str, Any], info: dict[str, Any]) -> NDArray[Any]:
        return np.zeros(self._size)


class Random(Zero):
    """Uniform actions, the same in every run."""

    def reset(self, *, seed: int, task_spec: dict[str, Any]) -> None:
        self._generator = np.random.default_rng(seed)

    def act(self, observation: dict[str, Any], info: dict[str, Any]) -> NDArray[Any]:
        return self._generator.uniform(-1, 1, self._size)


class Expert:
    """Meta-World's scripted policies, clipped, run to their first success. They read the oracle's state."""

    def __init__(self) -> None:
        os.environ["MUJOCO_GL"] = "disable"
        from metaworld.policies import ENV_POLICY_MAP

        warnings.filterwarnings("ignore", message="Constant.s. may be too high")
        self._scripts = ENV_POLICY_MAP

    def reset(self, *, seed: int, task_spec: dict[str, Any]) -> None:
        self._script: Any = None

    def act(self, observation: dict[str, Any], info: dict[str, Any]) -> NDArray[Any] | None:
        oracle = observation["oracle"]
        if oracle["success"] and info["step"] > 0:
            return None
        self._script = self._script or self._scripts[oracle["task"]]()
        action: NDArray[Any] = np.clip(self._script.get_action(oracle["native"].copy()), -1, 1)
        return action
