"""Learning curves: the measure over the episodes of a group, in which a policy remembers earlier ones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from simwire_bus.stored.run import Scoring
from simwire_bus.stored.summary.intervals import split
from simwire_bus.stored.summary.schema import MEASURES, Measure, Row
from simwire_harness.report._axis import Axis, axis_for


class Point(NamedTuple):
    """The episodes at one place in their groups, counted from 0. An error is not an outcome, and is left out."""

    place: int
    earned: float
    """The sum of their successes, points or returns."""
    outcomes: int

    @property
    def mean(self) -> float:
        return self.earned / self.outcomes


class Curve(NamedTuple):
    name: str
    points: list[Point]


class Curves(NamedTuple):
    """A run's curves. The first `practice` of the `length` places do not count towards the score."""

    length: int
    practice: int
    overall: Curve
    by_stratum: list[Curve]
    by_task: list[Curve]
    measure: Measure
    axis: Axis


def curves_of(rows: Sequence[Row], scoring: Scoring) -> Curves | None:
    played: Counter[str] = Counter()
    placed = []
    for row in rows:
        if row.group is not None:
            placed.append((played[row.group], row))
            played[row.group] += 1
    if max(played.values(), default=0) < 2:
        return None
    strata = split((p for p in placed if "stratum" in p[1].notes), lambda pair: f"stratum {pair[1].notes['stratum']}")
    overall = _curve("all tasks", placed, scoring)
    by_stratum = [_curve(name, strata[name], scoring) for name in sorted(strata)]
    by_task = [_curve(name, part, scoring) for name, part in split(placed, lambda pair: pair[1].task).items()]
    practice, measure = len({place for place, row in placed if not scoring.counts(row)}), MEASURES[scoring.measure]
    axis = axis_for(measure, (point.mean for curve in (*by_stratum, *by_task) for point in curve.points))
    return Curves(max(played.values()), practice, overall, by_stratum, by_task, measure, axis)


def _curve(name: str, placed: Sequence[tuple[int, Row]], scoring: Scoring) -> Curve:
    earned = defaultdict(list)
    for place, row in placed:
        if row.success is not None:
            earned[place].append(row.earned(scoring))
    return Curve(name, [Point(place, sum(earned[place]), len(earned[place])) for place in sorted(earned)])
