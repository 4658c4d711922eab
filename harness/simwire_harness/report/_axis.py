"""The axis along which a chart draws figures of a measure."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from simwire_bus.stored.summary.schema import Measure


class Axis(NamedTuple):
    """The range and the ticks of a chart's axis."""

    low: float
    high: float
    is_rate: bool

    def place(self, figure: float) -> float:
        """Where the figure lies, from 0 to 1."""
        return (figure - self.low) / (self.high - self.low)

    def label(self, place: float) -> str:
        figure = self.low + place * (self.high - self.low)
        return f"{figure:.0%}" if self.is_rate else f"{figure:g}"


def axis_for(measure: Measure, figures: Iterable[float | None]) -> Axis:
    """The measure's whole range. If it has none, the least round one that holds 0 and these figures."""
    if measure.highest:
        return Axis(0, measure.highest, measure.highest == 1)
    known = [0, *filter(None, figures)]
    low = -round_up(-min(known)) if min(known) else 0
    return Axis(low, round_up(max(known)) if max(known) or not low else 0, False)


def round_up(size: float) -> float:
    """The least round number that is no less than `size`, and more than 0."""
    power = 10.0 ** math.floor(math.log10(size or 1))
    return next(step * power for step in (1, 2, 3, 4, 5, 6, 8, 10, 20) if step * power >= size)
