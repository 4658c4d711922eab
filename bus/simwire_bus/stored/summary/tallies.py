"""The figures of a summary that follow from its rows: the headline, and the tallies by bucket, task and group."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import TypedDict

from simwire_bus.stored.records import STAGES, Stage
from simwire_bus.stored.run import Run
from simwire_bus.stored.summary.intervals import Sample, Strata, mean_rate, split, unbounded_mean
from simwire_bus.stored.summary.schema import MEASURES, Interval, Rate, Row, Summary, Tally


class Tallies(TypedDict):
    """The counts and rates of a `Summary`, computed from its rows."""

    score: float | None
    interval: Interval | None
    lower_bound: float | None
    overall: Tally
    bucket_mean: Rate | None
    buckets: dict[str, Tally]
    tasks: dict[str, Tally]
    groups: dict[str, Tally]


def tallies_of(run: Run | Summary, rows: Sequence[Row], *, has_headline: bool) -> Tallies:
    scoring, overall = run.scoring, _tally(run, rows)

    def by(name: str) -> dict[str, Tally]:
        parts = split(rows, lambda row: getattr(row, name))
        return {key: _tally(run, part) for key, part in parts.items() if key and any(map(scoring.counts, part))}

    counted, buckets = list(filter(scoring.counts, rows)), by("bucket")
    mean, interval = measured_mean(samples_of(run, strata(counted, scoring.headline)), scoring.measure)
    return Tallies(
        score=mean if has_headline else None,
        interval=interval if has_headline else None,
        lower_bound=None if scoring.measure == "return" and overall.total_reward is None else mean,
        overall=overall,
        bucket_mean=success_rate(run, strata(counted, "buckets")) if overall.rate else None,
        buckets={bucket: buckets[bucket] for bucket in (*scoring.buckets, *buckets) if bucket in buckets},
        tasks=by("task"),
        groups=by("group"),
    )


def strata(rows: Sequence[Row], headline: str) -> list[list[Row]]:
    """The parts of whose means a headline is the mean. Groups are all of one size, so theirs is the pooled mean."""
    return list(split(rows, lambda row: row.bucket if headline == "buckets" else "").values())


def sample_of(run: Run | Summary, row: Row, value: float) -> Sample:
    """An episode's value as a sample for an interval.

    Its cluster also holds among runs under other seeds, whose episodes may share a goal or a group with this one.
    """
    cluster = run.scoring.cluster_of(row, row.goal) or (run.seed, row.name)
    return Sample(value, cluster, run.seed + row.episode if run.shared_seeds else None, row.task)


def samples_of(run: Run | Summary, parts: Sequence[Sequence[Row]]) -> Strata:
    """What each row earned, as a share of the most that it could if the measure has a bound."""
    highest = MEASURES[run.scoring.measure].highest or 1
    return [[sample_of(run, row, row.earned(run.scoring) / highest) for row in part] for part in parts]


def measured_mean(samples: Strata, measure: str) -> tuple[float, Interval | None]:
    """The mean of `samples_of` in the measure's own unit, and its 95% interval."""
    if (highest := MEASURES[measure].highest) is None:
        estimate = unbounded_mean(samples)
        return estimate.mean, estimate.interval()
    rate = mean_rate(samples)
    mean = rate.rate if highest == 1 else round(highest * rate.rate, 9)
    return mean, (round(highest * rate.low, 9), round(highest * rate.high, 9))


def success_rate(run: Run | Summary, parts: Sequence[Sequence[Row]]) -> Rate:
    """An episode with no outcome counts as unsolved."""
    return mean_rate([[sample_of(run, row, bool(row.success)) for row in part] for part in parts])


def count_stages(rows: Iterable[Row]) -> dict[Stage, int]:
    """The failures at each stage, in order. Empty if none has one."""
    counts = Counter(row.stage for row in rows if row.stage and row.success is False)
    return {stage: counts[stage] for stage in STAGES} if counts else {}


def _tally(run: Run | Summary, scheduled: Sequence[Row]) -> Tally:
    scoring = run.scoring
    rows = list(filter(scoring.counts, scheduled))
    verdicts = Counter(row.verdict for row in rows)
    complete = verdicts["success"] + verdicts["failure"] == len(rows)

    def mean(name: str) -> float | None:
        values = [getattr(row, name) for row in rows]
        return fmean(values) if complete and None not in values else None

    def interval(measure: str) -> Interval | None:
        return measured_mean(samples_of(run, [rows]), measure)[1] if complete and scoring.measure == measure else None

    return Tally(
        scheduled=len(rows),
        successes=verdicts["success"],
        failures=verdicts["failure"],
        errors=verdicts["error"],
        missing=verdicts["missing"],
        rate=success_rate(run, [rows]) if complete else None,
        practice_errors=sum(not scoring.counts(row) and row.error is not None for row in scheduled),
        points=mean("points"),
        points_interval=interval("points"),
        total_reward=mean("total_reward"),
        max_reward=mean("max_reward"),
        return_interval=interval("return"),
        stages=count_stages(rows),
    )
