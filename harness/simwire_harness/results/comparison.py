"""Two runs of one protocol, paired episode by episode."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from simwire_bus.errors import UsageError
from simwire_bus.stored.lineup import Varied
from simwire_bus.stored.records import FORMAT_VERSION, FULL_POINTS, fields_of
from simwire_bus.stored.run import Scoring
from simwire_harness.console import some_of
from simwire_harness.results.rows import Row
from simwire_harness.results.sides import without_seed
from simwire_harness.results.statistics import ALPHA, Difference, Pair, mean_difference, split
from simwire_harness.results.summary import Summary, trial_of

Rows = tuple[Row, Row]
_NO_FINDING = {
    "policy": "either policy is better",
    "conditions": "the conditions change the result",
    "renderer": "the renderer changes the result",
}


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
    """Of A."""
    varies: Varied = "policy"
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


def compare(a: Summary, b: Summary, varies: Varied = "policy", names: tuple[str, str] = ("A", "B")) -> Comparison:
    check_conditions(a, b, varies, names)
    if (overall := paired_difference([a], [b])) is None:
        raise UsageError("no episode has an outcome in both runs, so there is nothing to compare")
    counted, scoring = counted_pairs(a, b), a.scoring
    paired = [rows for rows in counted if _has_outcomes(rows)]
    _check_initial_states(paired, names)
    by_bucket, by_task = split(paired, lambda rows: rows[0].bucket), split(paired, lambda rows: rows[0].task)
    return Comparison(
        run_ids=(a.run_id, b.run_id),
        protocol_id=a.protocol_id,
        varies=varies,
        scored=a.scored and b.scored,
        complete=a.complete and b.complete,
        headline=headline_of([a, b]),
        measure=scoring.measure,
        overall=overall,
        buckets={bucket: change_of(by_bucket[bucket], scoring) for bucket in a.buckets if bucket in by_bucket},
        tasks={task: change_of(by_task[task], scoring) for task in a.tasks},
        unpaired=[rows[0].name for rows in counted if not _has_outcomes(rows)],
    )


def paired_difference(a: Sequence[Summary], b: Sequence[Summary], alpha: float = ALPHA) -> Difference | None:
    """Where a side has several runs under one seed, an episode has the mean of their outcomes."""
    of_a, of_b = _shares(a), _shares(b)
    complete = all(summary.complete for summary in (*a, *b))
    by_stratum = defaultdict(list)
    for summary in {summary.seed: summary for summary in a}.values():
        for row in summary.counted:
            if (key := (summary.seed, row.name)) in of_a and key in of_b:
                stratum = row.bucket if complete and summary.scoring.headline == "buckets" else ""
                by_stratum[stratum].append(Pair(of_a[key], *trial_of(row, summary, of_b[key])))
    if not by_stratum:
        return None
    difference = mean_difference(list(by_stratum.values()), alpha)
    return _in_points(difference) if a[0].by_points else difference


def _shares(summaries: Sequence[Summary]) -> dict[tuple[int, str], float]:
    """By seed and episode, of those that have an outcome in every run."""
    rows = defaultdict(list)
    for summary in summaries:
        for row in summary.counted:
            rows[summary.seed, row.name].append(row)
    played = {key: same for key, same in rows.items() if _has_outcomes(same)}
    return {key: fmean(row.share(summaries[0].scoring) for row in same) for key, same in played.items()}


def headline_of(summaries: Sequence[Summary]) -> str:
    """What a difference between these is in."""
    if all(summary.complete for summary in summaries):
        return summaries[0].headline
    return f"{'mean points' if summaries[0].by_points else 'pooled rate'} of the pairs that have both outcomes"


def has_pairs(a: Summary, b: Summary) -> bool:
    return any(map(_has_outcomes, counted_pairs(a, b)))


def counted_pairs(a: Summary, b: Summary) -> list[Rows]:
    """In A's order. The order of tasks changes no episode, so B's may differ."""
    of_b = {row.name: row for row in b.episodes}
    return [(row, of_b[row.name]) for row in a.counted]


def finding(comparison: Comparison) -> str:
    """What the test allows one to say."""
    overall = comparison.overall
    if overall.p_value >= ALPHA:
        return f"These episodes do not show that {_NO_FINDING[comparison.varies]}."
    better = "B" if overall.difference > 0 else "A"
    return f"{better} did better than chance would explain, at the 5% level."


def check_conditions(a: Summary, b: Summary, varies: Varied, names: tuple[str, str], *, seeds: bool = True) -> None:
    """Unless it is the policy that `varies`, the protocols are known to differ only in that."""

    def conditions(summary: Summary) -> dict[str, object]:
        protocol = summary.protocol_id if seeds else without_seed(summary.protocol_id, summary.seed)
        shared = {"protocol": varies == "policy" and protocol, "seed": seeds and summary.seed}
        return {**shared, **fields_of(summary.budgets)}

    first, second = conditions(a), conditions(b)
    keys = [key for key in first if first[key] != second[key]]
    different = [f"{key} is {first[key]} in {names[0]} and {second[key]} in {names[1]}" for key in keys]
    if schedule := _schedule_difference(a.episodes, b.episodes, names):
        different.append(f"the schedules differ: {schedule}")
    if different:
        pooling = " To pool the seeds of one policy, give its runs the same --label." * ("seed" in keys)
        raise UsageError(
            f"these runs cannot be compared: {'; '.join(different)}. `simwire eval --manifest "
            f"{names[0]}{' --oracle' * a.oracle}` plays a policy under {names[0]}'s conditions.{pooling}"
        )


def _schedule_difference(a: Sequence[Row], b: Sequence[Row], names: tuple[str, str]) -> str | None:
    for side, ours, theirs in zip(names, (a, b), (b, a), strict=True):
        known = {row.name for row in theirs}
        if extra := [row for row in ours if row.name not in known]:
            return f"only {side} has {some_of([f'{row.task} episode {row.episode}' for row in extra], 1)}"
    return None


def _check_initial_states(paired: Sequence[Rows], names: tuple[str, str]) -> None:
    """The goal counts too: a reset writes it into the model, which the state's hash leaves out."""

    def start(row: Row) -> tuple[object, ...]:
        return row.initial_state_sha256, row.goal, row.notes

    if apart := [a for a, b in paired if start(a) != start(b)]:
        raise UsageError(
            f"{' and '.join(names)} cannot be compared: the initial state differs in {len(apart)} of {len(paired)} "
            f"episodes, first in {apart[0].task} episode {apart[0].episode}. `simwire replay` shows which run this "
            "machine reproduces."
        )


def _has_outcomes(rows: Sequence[Row]) -> bool:
    return all(row.success is not None for row in rows)


def _in_points(shares: Difference) -> Difference:
    difference, low, high = (round(FULL_POINTS * value, 9) for value in (shares.difference, shares.low, shares.high))
    return replace(shares, difference=difference, low=low, high=high)


def change_of(pairs: Sequence[Rows], scoring: Scoring) -> Change:
    paired = list(filter(_has_outcomes, pairs))
    a, b = ([rows[side].share(scoring) for rows in paired] for side in (0, 1))
    solved_a, solved_b = (sum(bool(rows[side].success) for rows in paired) for side in (0, 1))
    points = (FULL_POINTS * fmean(a), FULL_POINTS * fmean(b)) if paired and scoring.measure == "points" else None
    return Change(len(paired), solved_a, solved_b, sum(map(operator.lt, a, b)), sum(map(operator.gt, a, b)), points)
