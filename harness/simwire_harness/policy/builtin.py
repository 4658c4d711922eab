"""The built-in policies. They are loaded by the policy host like any other."""

import pkgutil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simwire_bus.stored.action_space import UNBOUNDED
from simwire_bus.stored.contracts import TaskSpec
from simwire_client.client import Client
from simwire_node.spec.family import find_track


class Zero:
    """Sends the action that holds the robot still: zeros, wherever the commands are changes."""

    def reset(self, seed: int, task_spec: TaskSpec) -> None:
        self._action, self._generator = task_spec["action"], np.random.default_rng(seed)

    def act(self) -> NDArray[Any]:
        return np.array(self._action["hold"])


class Random(Zero):
    """Uniform actions, the same in every run. A column that lacks a bound is given a range of 2."""

    def act(self) -> NDArray[Any]:
        low, high, size = np.array(self._action["low"]), np.array(self._action["high"]), self._action["size"]
        if self._action.get("discrete"):
            return self._generator.integers(low, high, size, endpoint=True)
        low = np.where(low > -UNBOUNDED, low, np.minimum(high, 1) - 2)
        return self._generator.uniform(low, np.where(high < UNBOUNDED, high, low + 2), size)


def expert() -> Any:
    """That of the node's family."""
    with Client() as client:
        family, _ = find_track(client.describe()["track"])
    return pkgutil.resolve_name(family.require_expert())()
