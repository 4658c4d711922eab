"""Two runs of one protocol, paired episode by episode."""

import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from simwire_bus.errors import UsageError
from simwire_bus.stored.comparison import Change, PairedComparison, PairedDifference, Varied
from simwire_bus.stored.records import fields_of
from simwire_bus.stored.run import Scoring
from simwire_bus.stored.summary.intervals import ALPHA, split
from simwire_bus.stored.summary.schema import Row, Summary
from simwire_bus.stored.summary.tallies import count_stages, sample_of
from simwire_harness.console import some_of
from simwire_harness.results.statistics import mean_difference

Rows = tuple[Row, Row]
_NOT_SHOWN = {
    "policy": "either policy is better",
    "conditions": "the conditions change the result",
    "renderer": "the renderer changes the result",
}


def compare(a: Summary, b: Summary, varies: Varied = "policy", names: tuple[str, str] = ("A", "B")) -> PairedComparison:
    check_conditions(a, b, varies, names)
    if (overall := paired_difference([a], [b])) is None:
        raise UsageError("no episode has an outcome in both runs, so there is nothing to compare")
    counted, scoring = counted_pairs(a, b), a.scoring
    paired = [rows for rows in counted if _has_outcomes(rows)]
    if a.protocol.repeats and b.protocol.repeats:
        _check_initial_states(paired, names)
    by_bucket, by_task = split(paired, lambda rows: rows[0].bucket), split(paired, lambda rows: rows[0].task)
    return PairedComparison(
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


def paired_difference(a: Sequence[Summary], b: Sequence[Summary], alpha: float = ALPHA) -> PairedDifference | None:
    """B minus A. Where either has several runs under one seed, an episode has the mean of their outcomes."""
    of_a, of_b = _earned(a), _earned(b)
    complete = all(summary.complete for summary in (*a, *b))
    by_stratum = defaultdict(list)
    for summary in {summary.seed: summary for summary in a}.values():
        for row in summary.counted:
            if (key := (summary.seed, row.name)) in of_a and key in of_b:
                stratum = row.bucket if complete and summary.scoring.headline == "buckets" else ""
                by_stratum[stratum].append(sample_of(summary, row, of_b[key] - of_a[key]))
    return mean_difference(list(by_stratum.values()), a[0].measure.highest, alpha) if by_stratum else None


def _earned(summaries: Sequence[Summary]) -> dict[tuple[int, str], float]:
    """What each episode earned that has an outcome in every run, by its seed and name."""
    rows = defaultdict(list)
    for summary in summaries:
        for row in summary.counted:
            rows[summary.seed, row.name].append(row)
    played = {key: same for key, same in rows.items() if _has_outcomes(same)}
    return {key: fmean(row.earned(summaries[0].scoring) for row in same) for key, same in played.items()}


def headline_of(summaries: Sequence[Summary]) -> str:
    """The name of the figure that a difference between these runs is in."""
    if all(summary.complete for summary in summaries):
        return summaries[0].headline
    mean = "pooled rate" if summaries[0].by_success else f"mean {summaries[0].measure.name}"
    return f"{mean} of the pairs that have both outcomes"


def has_pairs(a: Summary, b: Summary) -> bool:
    return any(map(_has_outcomes, counted_pairs(a, b)))


def counted_pairs(a: Summary, b: Summary) -> list[Rows]:
    """The pairs of episodes that count, in A's order. The order of tasks changes no episode, so B's may differ."""
    of_b = {row.name: row for row in b.episodes}
    return [(row, of_b[row.name]) for row in a.counted]


def conclusion_of(comparison: PairedComparison) -> str:
    """What the test allows one to say."""
    overall = comparison.overall
    if overall.p_value >= ALPHA:
        return f"These episodes do not show that {_NOT_SHOWN[comparison.varies]}."
    better = "B" if overall.difference > 0 else "A"
    return f"{better} did better than chance would explain, at the 5% level."


def check_conditions(a: Summary, b: Summary, varies: Varied, names: tuple[str, str], *, seeds: bool = True) -> None:
    """Refuse runs that cannot be paired. Unless the policy `varies`, their protocols differ only in what does."""

    def conditions(summary: Summary) -> dict[str, object]:
        protocol = summary.protocol_id if seeds else replace(summary.protocol, seed=None).id
        if a.branch or b.branch:  # a rerun may show its policy more, as the expert needs
            protocol = summary.protocol.base
        shared = {"protocol": varies == "policy" and protocol, "seed": seeds and summary.seed}
        return {**shared, **fields_of(summary.budgets)}

    first, second = conditions(a), conditions(b)
    keys = [key for key in first if first[key] != second[key]]
    different = [f"{key} is {first[key]} in {names[0]} and {second[key]} in {names[1]}" for key in keys]
    if schedule := _schedule_difference(a.episodes, b.episodes, names):
        different.append(f"the schedules differ: {schedule}")
    if different:
        oracle = " --oracle" if a.protocol.oracle else ""
        pooling = " To pool the seeds of one policy, give its runs the same --label." if "seed" in keys else ""
        raise UsageError(
            f"these runs cannot be compared: {'; '.join(different)}. `simwire eval --manifest "
            f"{names[0]}{oracle}` plays a policy under {names[0]}'s conditions.{pooling}"
        )


def _schedule_difference(a: Sequence[Row], b: Sequence[Row], names: tuple[str, str]) -> str | None:
    for side, ours, theirs in zip(names, (a, b), (b, a), strict=True):
        known = {row.name for row in theirs}
        if extra := [row for row in ours if row.name not in known]:
            return f"only {side} has {some_of([f'{row.task} episode {row.episode}' for row in extra], 1)}"
    return None


def _check_initial_states(paired: Sequence[Rows], names: tuple[str, str]) -> None:
    """Refuse pairs that began differently. The goal counts too: the state's hash leaves it out."""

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


def change_of(pairs: Sequence[Rows], scoring: Scoring) -> Change:
    paired = list(filter(_has_outcomes, pairs))
    a, b = ([rows[side].earned(scoring) for rows in paired] for side in (0, 1))
    solved_a, solved_b = (sum(bool(rows[side].success) for rows in paired) for side in (0, 1))
    means = (fmean(a), fmean(b)) if paired else None
    stages = count_stages(rows[0] for rows in paired), count_stages(rows[1] for rows in paired)
    return Change(
        *(len(paired), solved_a, solved_b, sum(map(operator.lt, a, b)), sum(map(operator.gt, a, b))),
        points=means if scoring.measure == "points" else None,
        returns=means if scoring.measure == "return" else None,
        stages=stages if any(stages) else None,
    )
