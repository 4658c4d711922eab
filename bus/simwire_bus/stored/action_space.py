"""A task's action space: what each column of an action means, its bounds, and the rate of the controls."""

import math
from array import array
from dataclasses import dataclass
from fractions import Fraction

Bound = float | tuple[float, ...]
"""One number for all the columns, or one for each."""
UNBOUNDED = 3.4028234663852886e38
"""The bound of a column that has none: the largest float32."""
_LARGEST_DENOMINATOR = 10_000


@dataclass(frozen=True)
class Gripper:
    """The column that drives a gripper, with the values that open and close it fully."""

    column: str
    open: float = -1.0
    closed: float = 1.0


@dataclass(frozen=True)
class ActionSpace:
    """The actions of a task. `columns` names each number, and `hz` is the controls in a second."""

    columns: tuple[str, ...]
    hz: int | float
    hold: tuple[float, ...]
    """The action that holds the robot still before any other was sent."""
    low: Bound = -1.0
    high: Bound = 1.0
    absolute: tuple[str, ...] = ()
    """The columns that command a state, such as a joint's angle, and not a change. To hold still, these repeat their
    last command, and the others take their value in `hold`."""
    grippers: tuple[Gripper, ...] = ()
    description: str = ""
    """What the numbers mean, for an agent that reads text."""
    discrete: bool = False
    """Whether each number names a choice, and so must be whole and within its bounds."""

    def __post_init__(self) -> None:
        if not 1 / _LARGEST_DENOMINATOR <= self.hz < math.inf:
            raise ValueError(f"hz is {self.hz}, and must be a positive number of controls a second")
        if not len(self.columns) == len(self.hold) == len(self.lows) == len(self.highs):
            raise ValueError(f"hold, low and high must have a number for each of the columns {self.columns}")
        for column, low, hold, high in zip(self.columns, self.lows, self.hold, self.highs, strict=True):
            if not -math.inf < low <= hold <= high < math.inf:
                raise ValueError(f"{column} needs finite bounds with its hold between them, not {low}, {hold}, {high}")
        if unknown := {*self.absolute, *(gripper.column for gripper in self.grippers)} - set(self.columns):
            raise ValueError(f"absolute or grippers names {min(unknown)!r}, which is not among {self.columns}")

    @property
    def lows(self) -> tuple[float, ...]:
        return self._for_each_column(self.low)

    @property
    def highs(self) -> tuple[float, ...]:
        return self._for_each_column(self.high)

    def accepted_bounds(self, dtype: str) -> tuple[list[float], list[float]]:
        """The lows and highs, widened to what they round to in `dtype`, so that an action that ran is in range."""
        lows, highs = (array("f" if dtype == "float32" else "d", bounds) for bounds in (self.lows, self.highs))
        return list(map(min, self.lows, lows)), list(map(max, self.highs, highs))

    def _for_each_column(self, bound: Bound) -> tuple[float, ...]:
        return (float(bound),) * len(self.columns) if isinstance(bound, (int, float)) else tuple(map(float, bound))


def exact_rate(hz: float) -> Fraction:
    """A rate as the fraction that it stands for, such as 100/3 for a control every 30 ms."""
    return Fraction(hz).limit_denominator(_LARGEST_DENOMINATOR)
