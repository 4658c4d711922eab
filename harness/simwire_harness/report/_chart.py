"""Where a comparison's chart puts things: a curve of the rows' figures, and a bar for each row's change."""

import math
from typing import NamedTuple

from simwire_harness.report import findings
from simwire_harness.results.lineup import Entrant, Lineup

_LEAST_APART = 0.16
"""Of the axis, between two numbers on it."""
_REACHES = (2, 5, 10, 20, 30, 40, 50, 60, 80, 100)
_LONGEST_LABEL = 34


class Dot(NamedTuple):
    """Places run from 0 to 1."""

    title: str
    x: float
    y: float
    low: float
    high: float
    is_baseline: bool


class Whisker(NamedTuple):
    label: str
    words: findings.RowInWords
    places: list[float]
    """Of the change and the ends of its interval, if it has one."""
    kind: str


class Chart(NamedTuple):
    curve_title: str
    unit: str
    dots: list[Dot]
    joined: bool
    ticks: list[tuple[float, str]]
    bars_title: str
    bars: list[Whisker]
    reach: int
    """The bars' axis runs from minus this to plus this."""


def chart_of(lineup: Lineup) -> Chart | None:
    """Conditions and renderers have no order, and so no curve, unless they are delays."""
    if not lineup.others:
        return None
    has_curve = lineup.along is not None or (lineup.varies == "policy" and len(lineup.rows) > 2)
    numbered = has_curve and lineup.along is None
    values = [index if row.x is None else row.x for index, row in enumerate(lineup.rows, 1)]
    places, logarithmic = _places(values)
    dots = [_dot(lineup, row, x) for row, x in zip(lineup.rows, places, strict=True) if has_curve]
    farthest = max((abs(value) for row in lineup.others for value in row.in_hundredths), default=0)
    reach = next((reach for reach in _REACHES if reach >= farthest), _REACHES[-1])
    along = (lineup.along or "the order of the runs") + ", on a logarithmic axis" * logarithmic
    return Chart(
        curve_title=f"{findings.figure_name(lineup).capitalize()} along {along}",
        unit="" if lineup.runs[0].summary.by_points else "%",
        dots=[dot for dot in dots if dot],
        joined=len(set(values)) == len(values),
        ticks=_ticks(places, values),
        bars_title=f"Change from the baseline, in {'percentage ' * (not lineup.runs[0].summary.by_points)}points",
        bars=[_bar(lineup, row, f"{index}. " * numbered, reach) for index, row in enumerate(lineup.rows, 1)],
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


def _dot(lineup: Lineup, row: Entrant, x: float) -> Dot | None:
    if row.mean is None:
        return None
    words, full = findings.in_words(lineup, row), row.runs[0].summary.full
    low, high = row.interval or (row.mean, row.mean)
    title = f"{row.label}: {words.mean}" + f", 95% interval {words.interval}" * bool(words.interval)
    return Dot(title, x, row.mean / full, low / full, high / full, row is lineup.baseline)


def _bar(lineup: Lineup, row: Entrant, number: str, reach: int) -> Whisker:
    half, words = _LONGEST_LABEL // 2, findings.in_words(lineup, row)
    label = row.label if len(row.label) <= _LONGEST_LABEL else f"{row.label[: half - 1]}…{row.label[-half:]}"
    places = [0.5 + value / (2 * reach) for value in row.in_hundredths][: 3 if words.difference_interval else 1]
    return Whisker(number + label, words, places, row.verdict)
