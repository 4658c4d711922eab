"""Which keys drive which numbers of an action. It follows from the names of the task's action columns."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_SIDES = ("right", "left")
_PAIRS = {
    "y": (("left", "right"), ("down", "up"), ("s", "w"), ("i", "k"), ("u", "o"), ("l", "j")),
    "x": (("down", "up"), ("right", "left"), ("s", "w"), ("u", "o"), ("k", "i"), ("l", "j")),
}
"""For a robot that faces along this axis: the keys that lower and raise each of an arm's numbers, in order."""
MOVING_KEYS = frozenset(key for pair in _PAIRS["x"] for key in pair)


class Axis(NamedTuple):
    name: str
    column: int
    keys: tuple[str, str]


@dataclass(frozen=True)
class Arm:
    """`name` is empty if the robot has no other. `gripper` is a column."""

    name: str
    axes: list[Axis]
    gripper: int | None

    def direction(self, held: Collection[str], size: int) -> NDArray[np.float64]:
        action = np.zeros(size)
        for _, column, (lower, higher) in self.axes:
            action[column] = (higher in held) - (lower in held)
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
