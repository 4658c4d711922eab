"""What the robot does while a delayed decision is on its way."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_bus.stored.action_space import ActionSpace


class PendingActions:
    """The actions that run during a delay: the rest of the last chunk, and then the action that holds still.

    That has the last command in each absolute column, or the value of `first_hold` before there was any.
    """

    def __init__(self, space: ActionSpace, first_hold: ArrayLike, dtype: str) -> None:
        self._absolute = np.array([column in space.absolute for column in space.columns])
        self._hold = np.array(space.hold, dtype)
        self._last = np.array(first_hold, dtype)
        self.rest: NDArray[Any] = self._hold[:0]

    def actions(self, controls: int) -> Iterator[NDArray[Any]]:
        """Yield the actions of a delay. What is then left of the chunk is dropped for the decision that arrives."""
        played, self.rest = self.rest[:controls], self.rest[:0]
        yield from played
        self._last = played[-1] if len(played) else self._last
        for _ in range(controls - len(played)):
            yield np.where(self._absolute, self._last, self._hold)

    def arrive(self, chunk: NDArray[Any], replan_interval: int | None) -> NDArray[Any]:
        """Take a whole chunk, and return the part that runs before the next observation."""
        now = chunk[:replan_interval]
        self._last, self.rest = now[-1], chunk[len(now) :]
        return now
