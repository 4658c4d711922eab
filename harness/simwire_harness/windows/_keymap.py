"""Which keys drive which numbers of an action. It follows from the names of the task's action columns."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simwire_bus.stored.contracts import ActionContract

_CONTROLS_ACROSS_RANGE = 50
"""At full speed, an absolute command takes this many controls from one bound to the other."""
_SIDES = ("right", "left")
_PAIRS = {
    "y": (("left", "right"), ("down", "up"), ("s", "w"), ("t", "g"), ("q", "e"), ("l", "j")),
    "x": (("down", "up"), ("right", "left"), ("s", "w"), ("q", "e"), ("g", "t"), ("l", "j")),
}
"""For a robot that faces along this axis: the keys that lower and raise each of an arm's numbers, in order."""
MOVING_KEYS = frozenset(key for pair in _PAIRS["x"] for key in pair)


class Axis(NamedTuple):
    name: str
    column: int
    keys: tuple[str, str]


@dataclass(frozen=True)
class Arm:
    """The columns that the keys move for one arm. `name` is empty if the robot has no other. `gripper` is a column."""

    name: str
    axes: list[Axis]
    gripper: int | None

    def direction(self, held: Collection[str], size: int) -> NDArray[np.float64]:
        action = np.zeros(size)
        for _, column, (lower, higher) in self.axes:
            action[column] = (higher in held) - (lower in held)
        return action


class Commands:
    """Turns key presses into the actions of one episode. An absolute column moves on from its last command."""

    def __init__(self, contract: ActionContract) -> None:
        columns = contract["columns"]
        self._low, self._high = (np.full(len(columns), bound, float) for bound in (contract["low"], contract["high"]))
        self._absolute = np.array([column in contract["absolute"] for column in columns])
        self._grippers = {columns.index(g["column"]): (g["open"], g["closed"]) for g in contract["grippers"]}
        self._still = np.array(contract["hold"], float)

    def next(self, motion: NDArray[np.float64], closed: Mapping[int, bool]) -> NDArray[np.float64]:
        """`motion` is each column's share of full speed, from -1 to 1, and `closed` is by a gripper's column."""
        relative = np.where(motion > 0, self._high - self._still, self._still - self._low)
        full = np.where(self._absolute, (self._high - self._low) / _CONTROLS_ACROSS_RANGE, relative)
        action: NDArray[np.float64] = np.clip(self._still + motion * full, self._low, self._high)
        for column, is_closed in closed.items():
            action[column] = self._grippers.get(column, (self._low[column], self._high[column]))[is_closed]
        self._still = np.where(self._absolute, action, self._still)
        return action


def arms_of(columns: Sequence[str], facing: str) -> list[Arm]:
    """A column with the word right or left is of that arm. Apart from a gripper's, three move, and then three turn."""
    named: dict[str, dict[int, str]] = {}
    for column, name in enumerate(columns):
        words = re.split(r"[\W_]+", name.lower())
        side = next((word for word in words if word in _SIDES), "")
        named.setdefault(side, {})[column] = " ".join(word for word in words if word != side)
    return [_arm(side, names, facing) for side, names in named.items()]


def _arm(side: str, names: dict[int, str], facing: str) -> Arm:
    gripper = next((column for column, name in names.items() if "grip" in name), None)
    others = [column for column in names if column != gripper]
    return Arm(side, [Axis(names[n], n, keys) for n, keys in zip(others, _PAIRS[facing], strict=False)], gripper)
