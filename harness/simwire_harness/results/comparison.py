"""Two runs of one protocol, paired episode by episode."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from simwire_bus.errors import UsageError
from simwire_bus.stored.records import FORMAT_VERSION, FULL_POINTS, fields_of
from simwire_bus.stored.run import Scoring
from simwire_harness.console import some_of
from simwire_harness.results.rows import Row
from simwire_harness.results.statistics import Difference, Pair, mean_difference, split
from simwire_harness.results.summary import Summary, strata

Rows = tuple[Row, Row]


@dataclass(frozen=True)
class Change:
    """Successes of A and of B in the pairs that have both outcomes. `gained` and `lost` go by the measure."""

    pairs: int
    a: int
    b: int
    gained: int
    lost: int
    points: tuple[float, float] | None = None
    """The means of A and of B, on a track that is scored by points."""

    @property
    def percent(self) -> tuple[float, float]:
        """What A and B earned, of 100."""
        return self.points or (100 * self.a / (self.pairs or 1), 100 * self.b / (self.pairs or 1))


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The contents of compare.json. Practice episodes are left out of all of it."""

    format_version: int = FORMAT_VERSION
    run_ids: tuple[str, str]
    protocol_id: str
    scored: bool
    complete: bool
    headline: str
    measure: str = "success"
    overall: Difference
    """In the measure's unit, as a summary's score is."""
    buckets: dict[str, Change]
    tasks: dict[str, Change]
    unpaired: list[str]
    """Episodes that lack an outcome in either run."""

    @property
    def in_hundredths(self) -> list[float]:
        """The difference and the ends of its interval, in points or in percentage points."""
        scale = 1 if self.measure == "points" else 100
        return [scale * value for value in (self.overall.difference, self.overall.low, self.overall.high)]


def compare(a: Summary, b: Summary) -> Comparison:
    _check_conditions(a, b)
    counted = counted_pairs(a, b)
    paired = [rows for rows in counted if _has_outcomes(rows)]
    if not paired:
        raise UsageError("no episode has an outcome in both runs, so there is nothing to compare")
    _check_initial_states(paired)
    complete, scoring = a.complete and b.complete, a.scoring
    by_bucket, by_task = split(paired, lambda rows: rows[0].bucket), split(paired, lambda rows: rows[0].task)
    of_b = {first.name: second.share(scoring) for first, second in paired}
    parts = strata([first for first, _ in paired], a.scoring.headline if complete else "pooled")
    pairs = [[Pair(r.share(scoring), of_b[r.name], scoring.cluster_of(r, r.goal)) for r in part] for part in parts]
    pooled = "mean points" if a.by_points else "pooled rate"
    return Comparison(
        run_ids=(a.run_id, b.run_id),
        protocol_id=a.protocol_id,
        scored=a.scored and b.scored,
        complete=complete,
        headline=a.headline if complete else f"{pooled} of the pairs that have both outcomes",
        measure=scoring.measure,
        overall=_in_points(mean_difference(pairs)) if a.by_points else mean_difference(pairs),
        buckets={bucket: _change(by_bucket[bucket], scoring) for bucket in a.buckets if bucket in by_bucket},
        tasks={task: _change(by_task[task], scoring) for task in a.tasks},
        unpaired=[rows[0].name for rows in counted if not _has_outcomes(rows)],
    )


def counted_pairs(a: Summary, b: Summary) -> list[Rows]:
    """In A's order. The order of tasks changes no episode, so B's may differ."""
    of_b = {row.name: row for row in b.episodes}
    return [(row, of_b[row.name]) for row in a.counted]


def finding(comparison: Comparison) -> str:
    """What the test allows one to say."""
    overall = comparison.overall
    if overall.p_value >= 0.05:
        return "These episodes do not show that either policy is better."
    better = "B" if overall.difference > 0 else "A"
    return f"{better} did better than chance would explain, at the 5% level."


def _check_conditions(a: Summary, b: Summary) -> None:
    def conditions(summary: Summary) -> dict[str, object]:
        return {"protocol": summary.protocol_id, "seed": summary.seed, **fields_of(summary.budgets)}

    first, second = conditions(a), conditions(b)
    different = [f"{key} is {first[key]} in A and {second[key]} in B" for key in first if first[key] != second[key]]
    if schedule := _schedule_difference(a.episodes, b.episodes):
        different.append(f"the schedules differ: {schedule}")
    if different:
        raise UsageError(
            f"these runs cannot be compared: {'; '.join(different)}. "
            f"`simwire eval --manifest A{' --oracle' * a.oracle}` plays a policy under A's conditions."
        )


def _schedule_difference(a: Sequence[Row], b: Sequence[Row]) -> str | None:
    for side, ours, theirs in (("A", a, b), ("B", b, a)):
        known = {row.name for row in theirs}
        if extra := [row for row in ours if row.name not in known]:
            return f"only {side} has {some_of([f'{row.task} episode {row.episode}' for row in extra], 1)}"
    return None


def _check_initial_states(paired: Sequence[Rows]) -> None:
    """The goal counts too: a reset writes it into the model, which the state's hash leaves out."""

    def start(row: Row) -> tuple[object, ...]:
        return row.initial_state_sha256, row.goal, row.notes

    if apart := [a for a, b in paired if start(a) != start(b)]:
        raise UsageError(
            f"these runs cannot be compared: the initial state differs in {len(apart)} of {len(paired)} episodes, "
            f"first in {apart[0].task} episode {apart[0].episode}. `simwire replay` shows which run this machine "
            "reproduces."
        )


def _has_outcomes(rows: Rows) -> bool:
    return all(row.success is not None for row in rows)


def _in_points(shares: Difference) -> Difference:
    difference, low, high = (round(FULL_POINTS * value, 9) for value in (shares.difference, shares.low, shares.high))
    return replace(shares, difference=difference, low=low, high=high)


def _change(paired: Sequence[Rows], scoring: Scoring) -> Change:
    a, b = ([rows[side].share(scoring) for rows in paired] for side in (0, 1))
    solved_a, solved_b = (sum(bool(rows[side].success) for rows in paired) for side in (0, 1))
    points = (FULL_POINTS * fmean(a), FULL_POINTS * fmean(b)) if paired and scoring.measure == "points" else None
    return Change(len(paired), solved_a, solved_b, sum(map(operator.lt, a, b)), sum(map(operator.gt, a, b)), points)
