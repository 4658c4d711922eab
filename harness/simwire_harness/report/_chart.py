"""Where a comparison's chart puts things: a curve of the rows' figures, and a bar for each row's change."""

import math
from itertools import pairwise
from typing import NamedTuple

from simwire_harness.report import comparison_text
from simwire_harness.report._axis import Axis, axis_for, round_up
from simwire_harness.results.comparison import Comparison, RunGroup
from simwire_harness.results.labels import shortened_apart

_LEAST_APART = 0.16
"""Of the axis, between two numbers on it."""
_LONGEST_LABEL = 34


class Dot(NamedTuple):
    """A row's figure on the curve, with its interval. Places run from 0 to 1."""

    title: str
    x: float
    y: float
    low: float
    high: float
    is_baseline: bool
    joins_next: bool = False


class ErrorBar(NamedTuple):
    """A row's change from the baseline."""

    label: str
    words: comparison_text.RowText
    places: list[float]
    """Of the change and the ends of its interval, if it has one."""
    kind: str


class Chart(NamedTuple):
    """The positions of all that a comparison's chart draws."""

    curve_title: str
    axis: Axis
    dots: list[Dot]
    gaps: list[float]
    """The places on the curve of the rows that have no figure."""
    ticks: list[tuple[float, str]]
    bars_title: str
    bars: list[ErrorBar]
    reach: float
    """The bars' axis runs from minus this to plus this."""

    @property
    def key(self) -> str:
        dashed = "The dashed line is the baseline. " if self.dots else ""
        return f"{dashed}A bar is a 95% interval. A change has a filled dot if the test shows it at the 5% level."


def chart_of(comparison: Comparison) -> Chart | None:
    """The chart of a comparison. Conditions and renderers have no order, and so no curve, unless they are delays."""
    if not comparison.others:
        return None
    has_curve = comparison.along is not None or (comparison.varies == "policy" and len(comparison.rows) > 2)
    numbered = has_curve and comparison.along is None
    values = [index if row.x is None else row.x for index, row in enumerate(comparison.rows, 1)]
    places, logarithmic = _places(values)
    measure = comparison.measure
    axis = axis_for(measure, [end for row in comparison.rows for end in (row.mean, *(row.interval or ()))])
    dots = [_dot(comparison, row, x, axis) for row, x in zip(comparison.rows, places, strict=True) if has_curve]
    reach = round_up(max((abs(value) for row in comparison.others for value in _change(comparison, row)), default=0))
    along = (comparison.along or "the order of the runs") + (", on a logarithmic axis" if logarithmic else "")
    joined, labels = (
        len(set(values)) == len(values),
        shortened_apart([r.label for r in comparison.rows], _LONGEST_LABEL),
    )
    return Chart(
        curve_title=f"{comparison_text.figure_name(comparison).capitalize()} along {along}",
        axis=axis,
        dots=[dot._replace(joins_next=bool(joined and after)) for dot, after in pairwise([*dots, None]) if dot],
        gaps=[place for place, dot in zip(places, dots, strict=False) if dot is None],
        ticks=_ticks(places, values),
        bars_title=f"Change from the baseline, in {measure.change_unit}",
        bars=[
            _bar(comparison, row, f"{index}. {label}" if numbered else label, reach)
            for index, (row, label) in enumerate(zip(comparison.rows, labels, strict=True), 1)
        ],
        reach=reach,
    )


def _places(values: list[float]) -> tuple[list[float], bool]:
    logarithmic = min(values) > 0 and max(values) >= 1000 * min(values)
    scaled = list(map(math.log, values)) if logarithmic else values
    return [0.04 + 0.92 * (value - min(scaled)) / (max(scaled) - min(scaled)) for value in scaled], logarithmic


def _ticks(places: list[float], values: list[float]) -> list[tuple[float, str]]:
    ticks: list[tuple[float, str]] = []
    for place, value in zip(places, values, strict=True):
        if not ticks or place - ticks[-1][0] >= _LEAST_APART * min(len(ticks[-1][1]) + 1, 7) / 7:
            ticks.append((place, f"{value:,.10g}"))
    return ticks


def _dot(comparison: Comparison, row: RunGroup, x: float, axis: Axis) -> Dot | None:
    if row.mean is None:
        return None
    words = comparison_text.in_words(comparison, row)
    low, high = row.interval or (row.mean, row.mean)
    title = f"{row.label}: {words.mean}" + (f", 95% interval {words.interval}" if words.interval else "")
    return Dot(title, x, axis.place(row.mean), axis.place(low), axis.place(high), row is comparison.baseline)


def _change(comparison: Comparison, row: RunGroup) -> list[float]:
    """The row's difference and the ends of its interval, as far as it has them, in the measure's `change_unit`."""
    values = (row.difference.difference, *(row.difference.interval or ())) if row.difference else ()
    return [comparison.measure.change_scale * value for value in values]


def _bar(comparison: Comparison, row: RunGroup, label: str, reach: float) -> ErrorBar:
    places = [0.5 + value / (2 * reach) for value in _change(comparison, row)]
    return ErrorBar(label, comparison_text.in_words(comparison, row), places, row.verdict)
