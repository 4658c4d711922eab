"""What the robot does while a decision is on its way."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simwire_bus.stored.run import ActionSpace


class Meanwhile:
    """It plays the rest of its last chunk, and then holds still, with each gripper as last commanded, or 0 at first."""

    def __init__(self, actions: ActionSpace, grippers: Collection[str], dtype: str) -> None:
        self._grips = np.array([column in grippers for column in actions.columns])
        self._hold = np.array(actions.hold, dtype)
        self._last = np.zeros_like(self._hold)
        self.rest: NDArray[Any] = self._hold[:0]

    def actions(self, controls: int) -> Iterator[NDArray[Any]]:
        """What is left of the chunk after these is dropped: the decision that arrives takes its place."""
        played, self.rest = self.rest[:controls], self.rest[:0]
        yield from played
        self._last = played[-1] if len(played) else self._last
        for _ in range(controls - len(played)):
            yield np.where(self._grips, self._last, self._hold)

    def arrive(self, chunk: NDArray[Any], replan_interval: int | None) -> NDArray[Any]:
        """Take a whole chunk, and return the part that runs before the next observation."""
        now = chunk[:replan_interval]
        self._last, self.rest = now[-1], chunk[len(now) :]
        return now
