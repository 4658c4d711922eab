"""The base class of a simulator that is a MuJoCo model with its data."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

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
