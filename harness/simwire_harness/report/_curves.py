"""Success or points over the episodes of a group, in which a policy remembers from one episode to the next."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from simwire_bus.stored.run import Scoring
from simwire_harness.results.rows import Row
from simwire_harness.results.statistics import split


class Point(NamedTuple):
    """The episodes at one place in their groups, counted from 0. An error is not an outcome, and is left out."""

    place: int
    earned: float
    """The successes, or the sum of the episodes' shares of the full points."""
    outcomes: int

    @property
    def share(self) -> float:
        return self.earned / self.outcomes


class Curve(NamedTuple):
    name: str
    points: list[Point]


class Curves(NamedTuple):
    """The first `practice` of the `length` places do not count towards the score."""

    length: int
    practice: int
    overall: Curve
    by_stratum: list[Curve]
    by_task: list[Curve]
    by_points: bool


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
    return Curves(
        length=max(played.values()),
        practice=len({place for place, row in placed if not scoring.counts(row)}),
        overall=_curve("all tasks", placed, scoring),
        by_stratum=[_curve(name, strata[name], scoring) for name in sorted(strata)],
        by_task=[_curve(name, part, scoring) for name, part in split(placed, lambda pair: pair[1].task).items()],
        by_points=scoring.measure == "points",
    )


def _curve(name: str, placed: Sequence[tuple[int, Row]], scoring: Scoring) -> Curve:
    shares = defaultdict(list)
    for place, row in placed:
        if row.success is not None:
            shares[place].append(row.share(scoring))
    return Curve(name, [Point(place, sum(shares[place]), len(shares[place])) for place in sorted(shares)])
