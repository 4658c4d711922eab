"""The built-in policies. They are loaded by the policy host like any other."""

import pkgutil
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
    """Uniform actions, the same in every run."""

    def act(self) -> NDArray[Any]:
        return self._generator.uniform(self._action["low"], self._action["high"], self._action["size"])


def expert() -> Any:
    """That of the node's family."""
    with Client() as client:
        family, _ = find_track(client.describe()["track"])
    return pkgutil.resolve_name(family.require_expert())()
