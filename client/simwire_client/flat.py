"""An observation in the flat form that RL libraries take. The training env and a trained agent's policy share it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from simwire_bus.errors import UsageError
from simwire_bus.stored.contracts import ObservationContract
from simwire_bus.wire.messages import Array


class FlatLayout:
    """With no images: one float32 vector of all the state. With images: a dict with keys such as `images/corner2`.

    `one_hot` has the length of the vector that stands for each field that is an index. Fields whose length varies, and
    images that come only on request, are left out.
    """

    def __init__(self, contract: ObservationContract, one_hot: Mapping[str, int]) -> None:
        self.cameras = contract["cameras"] if contract["images"] == "always" else {}
        self.one_hot = one_hot
        self.lengths = {
            name: one_hot.get(name) or math.prod(shape) for name, shape in contract["state"].items() if -1 not in shape
        }
        """Of each state field."""
        if not (self.cameras or self.lengths):
            raise UsageError("this node shows neither images nor state: start it without --state-only-smoke")

    def flatten(self, observation: Mapping[str, Any]) -> Array | dict[str, Array]:
        """The arrays are new ones."""
        state = {name: self._values(name, observation["state"][name]) for name in self.lengths}
        if not self.cameras:
            return np.concatenate(list(state.values()), dtype=np.float32)
        flat = {f"state/{name}": values.astype(np.float32) for name, values in state.items()}
        for name, camera in self.cameras.items():
            for group in ("images", "depth") if camera["depth"] else ("images",):
                flat[f"{group}/{name}"] = observation[group][name].copy()
        return flat

    def _values(self, name: str, field: Array) -> Array:
        if name not in self.one_hot:
            return field.ravel()
        values = np.zeros(self.one_hot[name])
        values[int(field[0])] = 1
        return values
