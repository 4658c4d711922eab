"""summary.json: all that is said about a run, computed from its rows alone so that `verify` can do so again."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import FULL_POINTS, Budgets, Counters, Latency
from simwire_bus.stored.run import Run, Scoring
from simwire_bus.stored.versioned import Unreadable, read_record
from simwire_evidence.manifest import read_run
from simwire_harness.console import counted
from simwire_harness.results.players import players
from simwire_harness.results.rows import Row
from simwire_harness.results.statistics import Rate, Trial, mean_rate, split

HEADLINES = {
    ("success", "pooled"): "pooled rate",
    ("success", "buckets"): "mean of the bucket rates",
    ("success", "groups"): "mean of the groups' exam rates",
    ("points", "pooled"): "mean of the episodes' points",
    ("points", "buckets"): "mean of the buckets' points",
    ("points", "groups"): "mean of the groups' exam points",
}


@dataclass(frozen=True)
class Tally:
    """Episodes by how they ended. `missing` were not attempted, or are still running. A rate needs every outcome."""

    scheduled: int
    successes: int
    failures: int
    errors: int
    missing: int
    rate: Rate | None
    practice_errors: int = 0
    """Practice episodes count nowhere else, but an error in one costs its group the exams."""
    points: float | None = None
    """The mean, if every episode has an outcome with points."""
    points_interval: tuple[float, float] | None = None
    """Its 95% interval, on a track that is scored by points."""
    total_reward: float | None = None
    max_reward: float | None = None
    """Likewise the means of the episodes' returns, and of their highest rewards."""

    @property
    def all_errors(self) -> int:
        return self.errors + self.practice_errors


@dataclass(frozen=True, kw_only=True)
class Summary:
    FORMAT: ClassVar[int] = Run.FORMAT
    format_version: int = FORMAT
    run_id: str
    track: str
    protocol_id: str
    label: str
    profile: str | None
    seed: int
    budgets: Budgets
    scoring: Scoring
    shared_seeds: bool = False
    scored: bool
    complete: bool
    partial: bool
    """Whether the schedule is less than the track's own."""
    shard: str | None = None
    control_only: bool
    mixed: bool = False
    """Whether more than one policy played."""
    score: float | None
    """With the next three, in the scoring's measure: a rate from 0 to 1, or points from 0 to 100."""
    headline: str
    interval: tuple[float, float] | None
    lower_bound: float
    """What the headline comes to if no other episode succeeds, or earns a point."""
    overall: Tally
    """Practice episodes are left out here, and in the buckets and tasks. Its rate is the pooled one."""
    bucket_mean: Rate | None
    buckets: dict[str, Tally]
    tasks: dict[str, Tally]
    groups: dict[str, Tally] = field(default_factory=dict)
    """Each group's exams. A rate is the group's score, and an invalid group has none."""
    task_budgets: dict[str, Budgets] = field(default_factory=dict)
    totals: Counters
    retried: int
    continued: int = 0
    """Episodes that went on after an error. Each row's `breaks` has the causes."""
    latency: Latency | None
    """The median is that of the episodes' medians. None if that of any outcome is unknown."""
    warnings: list[str]
    episodes: list[Row]

    @property
    def counted(self) -> list[Row]:
        return list(filter(self.scoring.counts, self.episodes))

    @property
    def title(self) -> str:
        specs = dict.fromkeys(row.policy.spec for row in self.episodes if row.policy)
        return self.profile or ", ".join(specs) or "an unnamed policy"

    @property
    def full(self) -> int:
        """The highest that the headline can be."""
        return FULL_POINTS if self.by_points else 1

    @property
    def has_points(self) -> bool:
        return any(row.points is not None for row in self.episodes)

    @property
    def has_reasons(self) -> bool:
        return any(row.reason for row in self.episodes)

    @property
    def by_points(self) -> bool:
        return self.scoring.measure == "points"

    @property
    def excerpt(self) -> bool:
        return "+excerpt" in self.protocol_id

    @property
    def oracle(self) -> bool:
        return "+oracle" in self.protocol_id

    @property
    def figure_name(self) -> str:
        """The word for the headline: only a scored run that is no control has a score."""
        if self.scored and not self.control_only:
            return "score"
        return "headline" if self.by_points else "success rate"

    def shown(self, figure: float, *, unit: bool = False) -> str:
        """The headline, or one of its bounds."""
        return f"{figure:.1f}{' points' * unit}" if self.by_points else f"{figure:.1%}"


def trial_of(row: Row, run: Run | Summary, share: float) -> Trial:
    """Its cluster also holds among runs under other seeds, whose episodes may share a goal or a group with this one."""
    cluster = run.scoring.cluster_of(row, row.goal) or (run.seed, row.name)
    return Trial(share, cluster, run.seed + row.episode if run.shared_seeds else None)


def summarise(run: Run, rows: Sequence[Row], warnings: Sequence[str] = ()) -> Summary:
    scoring, per_task = run.scoring, Counter(row.task for row in rows)
    complete = all(row.success is not None for row in rows)
    partial = len(per_task) < scoring.whole[0] or min(per_task.values()) < scoring.whole[1]
    shard = run.settings.shard
    has_headline = complete and not (run.settings.state_only_smoke or shard or (scoring.needs_whole and partial))
    return Summary(
        run_id=run.run_id,
        track=run.track,
        protocol_id=run.protocol_id,
        label=f"shard {shard}, of {counted(len(rows), 'episode')}"
        if shard
        else _label(scoring, per_task) + " (partial)" * partial,
        profile=run.profile,
        seed=run.seed,
        budgets=run.budgets,
        task_budgets=run.task_budgets,
        scoring=scoring,
        shared_seeds=run.shared_seeds,
        scored=run.profile is not None,
        complete=complete,
        partial=partial or bool(shard),
        shard=shard,
        control_only=scoring.control_only,
        mixed=len(players(rows)) > 1,
        headline=HEADLINES[scoring.measure, scoring.headline],
        **_figures(run, rows, has_headline=has_headline),
        totals=Counters(**{name: sum(getattr(row, name) for row in rows) for name in vars(Counters())}),
        retried=sum(max(row.attempts - 1, 0) for row in rows),
        continued=sum(bool(row.breaks) for row in rows),
        latency=_latency(rows),
        warnings=list(warnings),
        episodes=list(rows),
    )


def _figures(run: Run | Summary, rows: Sequence[Row], *, has_headline: bool) -> dict[str, Any]:
    scored, overall, buckets = list(filter(run.scoring.counts, rows)), _tally(rows, run), _tallies(rows, "bucket", run)
    mean, low, high = _measured(strata(scored, run.scoring.headline), run)
    return {
        "score": mean if has_headline else None,
        "interval": (low, high) if has_headline else None,
        "lower_bound": mean,
        "overall": overall,
        "bucket_mean": _rate(strata(scored, "buckets"), run) if overall.rate else None,
        "buckets": {bucket: buckets[bucket] for bucket in (*run.scoring.buckets, *buckets) if bucket in buckets},
        "tasks": _tallies(rows, "task", run),
        "groups": _tallies(rows, "group", run),
    }


def strata(rows: Sequence[Row], headline: str) -> list[list[Row]]:
    """The parts of whose rates a headline is the mean. Groups are all of one size, so theirs is the pooled rate."""
    return list(split(rows, lambda row: row.bucket if headline == "buckets" else "").values())


def read_summary(directory: RunDirectory) -> Summary:
    """Also from a folder that `eval --connect` wrote, which has a summary and no run.json."""
    if directory.run_file.exists() or not directory.summary_file.is_file():
        read_run(directory)
    if not directory.summary_file.exists():
        raise Unreadable(f"{directory.root} has no summary.json: the run was cut short. --continue goes on with it.")
    summary = read_record(directory.summary_file, Summary)
    if not summary.counted or {row.task for row in summary.counted} != set(summary.tasks):
        raise Unreadable(f"{directory.summary_file} is damaged: it does not list the episodes of its tasks")
    summary = _corrected(summary) if summary.format_version == 1 else summary
    return _with_todays_intervals(summary) if summary.format_version < 3 else summary


def _with_todays_intervals(stored: Summary) -> Summary:
    """Formats 1 and 2 took no notice of shared seeds, and took all of a task's episodes with no goal for one sample.

    A figure that does not follow by those rules is left as it is, for `verify` to find.
    """
    has_headline, rows = stored.score is not None, [replace(row, goal=row.goal or [0.0]) for row in stored.episodes]
    then = _figures(replace(stored, shared_seeds=False), rows, has_headline=has_headline)
    now = _figures(stored, stored.episodes, has_headline=has_headline)
    return replace(stored, **{name: now[name] for name in now if getattr(stored, name) == then[name]})


def _corrected(stored: Summary) -> Summary:
    """Format 1 pooled its lower bound, and did not tell of practice errors or of a mix of policies."""
    rows, scoring, bound = stored.episodes, stored.scoring, stored.lower_bound

    def recounted(tallies: dict[str, Tally], by: str) -> dict[str, Tally]:
        parts = split(rows, lambda row: getattr(row, by))
        return {name: replace(t, practice_errors=_practice_errors(parts[name], scoring)) for name, t in tallies.items()}

    if bound == stored.overall.successes / (stored.overall.scheduled or 1):
        bound = _rate(strata(stored.counted, scoring.headline), stored).rate
    return replace(
        stored,
        mixed=len(players(rows)) > 1,
        lower_bound=bound,
        overall=replace(stored.overall, practice_errors=_practice_errors(rows, scoring)),
        buckets=recounted(stored.buckets, "bucket"),
        tasks=recounted(stored.tasks, "task"),
        groups=recounted(stored.groups, "group"),
    )


def _tallies(rows: Sequence[Row], by: str, run: Run | Summary) -> dict[str, Tally]:
    parts = split(rows, lambda row: getattr(row, by))
    return {name: _tally(part, run) for name, part in parts.items() if name and any(map(run.scoring.counts, part))}


def _tally(played: Sequence[Row], run: Run | Summary) -> Tally:
    scoring = run.scoring
    rows = list(filter(scoring.counts, played))
    counts = [sum(row.verdict == verdict for row in rows) for verdict in ("success", "failure", "error", "missing")]
    rate = _rate([rows], run) if sum(counts[:2]) == len(rows) else None
    means = {name: _mean(rows, name) if rate else None for name in ("points", "total_reward", "max_reward")}
    errors = _practice_errors(played, scoring)
    interval = _measured([rows], run)[1:] if rate and scoring.measure == "points" else None
    return Tally(len(rows), counts[0], counts[1], counts[2], counts[3], rate, errors, points_interval=interval, **means)


def _mean(rows: Sequence[Row], name: str) -> float | None:
    values = [getattr(row, name) for row in rows]
    return None if None in values else statistics.fmean(values)


def _practice_errors(rows: Sequence[Row], scoring: Scoring) -> int:
    return sum(not scoring.counts(row) and row.error is not None for row in rows)


def _rate(parts: Sequence[Sequence[Row]], run: Run | Summary) -> Rate:
    """An episode with no outcome counts as unsolved."""
    return mean_rate([[trial_of(row, run, bool(row.success)) for row in part] for part in parts])


def _measured(parts: Sequence[Sequence[Row]], run: Run | Summary) -> tuple[float, float, float]:
    """The mean in the scoring's measure, and the ends of its interval."""
    mean = mean_rate([[trial_of(r, run, r.share(run.scoring)) for r in part] for part in parts])
    if run.scoring.measure == "success":
        return mean.rate, mean.low, mean.high
    return round(FULL_POINTS * mean.rate, 9), round(FULL_POINTS * mean.low, 9), round(FULL_POINTS * mean.high, 9)


def _label(scoring: Scoring, per_task: Counter[str]) -> str:
    tasks, episodes = counted(len(per_task), "task"), counted(min(per_task.values()), "episode").replace(",", "")
    return scoring.label.replace("{tasks}", tasks).replace("{episodes}", episodes)


def _latency(rows: Sequence[Row]) -> Latency | None:
    parts = [row.latency for row in rows if row.latency]
    if not parts or any(row.success is not None and row.policy_calls and not row.latency for row in rows):
        return None
    median = statistics.median(part.median_s for part in parts)
    total = math.fsum(part.total_s for part in parts)
    return Latency(sum(part.calls for part in parts), total, median, max(part.max_s for part in parts))
