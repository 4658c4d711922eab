"""The base class of a simulator that is a MuJoCo model with its data."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from simwire_node.spec.camera import Camera
from simwire_node.spec.simulator import Simulator


class MujocoState(NamedTuple):
    """A model, and the data that poses it. The scene renderer copies what it needs of them at once."""

    model: Any
    data: Any


class MujocoSimulator(Simulator):
    """A simulator that simwire draws. A subclass sets `model` and `data`, and its family declares `MujocoGraphics`."""

    model: Any
    data: Any
    appearance: bytes | None = None
    """Optional: a name for the model's shapes and textures, which spares hashing them in each episode."""

    def snapshot(self, cameras: Sequence[Camera]) -> MujocoState:
        return MujocoState(self.model, self.data)

    def state_sha256(self) -> str:
        """The SHA-256 of mjSTATE_INTEGRATION as float64 bytes."""
        kind = mujoco.mjtState.mjSTATE_INTEGRATION
        state = np.empty(mujoco.mj_stateSize(self.model, kind))
        mujoco.mj_getState(self.model, self.data, state, kind)
        return hashlib.sha256(state.tobytes()).hexdigest()


class ContactSensor:
    """Tells whether one set of bodies touches another. Each set is a flag for every body of the model."""

    def __init__(self, model: Any, data: Any, first: NDArray[np.bool_], second: NDArray[np.bool_]) -> None:
        self._data = data
        self._sides = (first + 2 * second)[model.geom_bodyid].tolist()

    def __call__(self) -> bool:
        sides, contacts = self._sides, self._data.contact
        pairs = zip(contacts.geom.tolist(), contacts.dist.tolist(), strict=True)
        return any(sides[a] + sides[b] == 3 and gap <= 0 for (a, b), gap in pairs)
