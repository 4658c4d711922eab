"""Whether two sets of bodies touch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class ContactSensor:
    """Tells whether one set of bodies touches another. Each set is a flag for every body of the model."""

    def __init__(self, model: Any, data: Any, first: NDArray[np.bool_], second: NDArray[np.bool_]) -> None:
        self._data = data
        self._sides = (first + 2 * second)[model.geom_bodyid].tolist()

    def __call__(self) -> bool:
        sides, contacts = self._sides, self._data.contact
        pairs = zip(contacts.geom.tolist(), contacts.dist.tolist(), strict=True)
        return any(sides[a] + sides[b] == 3 and gap <= 0 for (a, b), gap in pairs)
