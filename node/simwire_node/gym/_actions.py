"""An env's action space as a row of columns, and such a row as the env's own action."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from simwire_bus.errors import UsageError
from simwire_bus.stored.action_space import UNBOUNDED, ActionSpace


def describe_actions(space: Any, hz: float) -> ActionSpace:
    """Gymnasium does not say what holds a robot still, so every column repeats its last command under a delay."""
    low, high = (np.clip(np.ravel(bound).astype(float), -UNBOUNDED, UNBOUNDED) for bound in _bounds(space))
    if not len(low):
        raise UsageError(f"its action space, {space}, has no number in it")
    columns = tuple(f"action_{column}" for column in range(len(low)))
    hold, lows, highs = (tuple(values.tolist()) for values in (np.clip(0.0, low, high), low, high))
    return ActionSpace(columns, hz, hold, lows, highs, columns, discrete=space.dtype.kind != "f")


def own_action(space: Any, row: ArrayLike) -> Any:
    """A copy in the space's dtype and shape, as its `sample` would give one."""
    action = np.array(row, space.dtype).reshape(space.shape)
    return action[()] if isinstance(space, spaces.Discrete) else action


def _bounds(space: Any) -> tuple[Any, Any]:
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return space.start, space.start + space.n - 1
    if isinstance(space, spaces.MultiDiscrete):
        start = getattr(space, "start", np.zeros(space.shape))
        return start, start + space.nvec - 1
    if isinstance(space, spaces.MultiBinary):
        return np.zeros(space.shape), np.ones(space.shape)
    raise UsageError(
        f"its action space is a {type(space).__name__}, and simwire carries Box, Discrete, MultiDiscrete and "
        "MultiBinary: register the env with a wrapper that takes one of those"
    )
