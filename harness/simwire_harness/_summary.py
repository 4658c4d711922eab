"""summary.json: all that is said about a run, computed from its rows alone so that `verify` can do so again."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar

from simwire_bus._layout import RunDirectory
from simwire_bus._records import Budgets, Counters, Latency, Run
from simwire_bus._stored import Unreadable, read_record
from simwire_evidence._manifest import read_run
from simwire_harness._players import players
from simwire_harness._rows import Row
from simwire_harness._statistics import Rate, Trial, mean_rate
from simwire_node._track import Track
from simwire_node._tracks import find_track
from simwire_pins._catalog import BUCKETS

HEADLINES = {"pooled": "pooled rate", "buckets": "mean of the bucket rates", "groups": "mean of the groups' exam rates"}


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

    @property
    def all_errors(self) -> int:
        return self.errors + self.practice_errors


@dataclass(frozen=True, kw_only=True)
class Summary:
    FORMAT: ClassVar[int] = 2
    format_version: int = FORMAT
    run_id: str
    track: str
    protocol_id: str
    label: str
    profile: str | None
    seed: int
    budgets: Budgets
    scored: bool
    complete: bool
    partial: bool
    """Whether the schedule is less than the track's own."""
    control_only: bool
    mixed: bool = False
    """Whether more than one policy played."""
    score: float | None
    headline: str
    interval: tuple[float, float] | None
    lower_bound: float
    """What the headline comes to if no other episode succeeds."""
    overall: Tally
    """Practice episodes are left out here, and in the buckets and tasks. Its rate is the pooled one."""
    bucket_mean: Rate | None
    buckets: dict[str, Tally]
    tasks: dict[str, Tally]
    groups: dict[str, Tally] = field(default_factory=dict)
    """Each group's exams. A rate is the group's score, and an invalid group has none."""
    totals: Counters
    retried: int
    latency: Latency | None
    """The median is that of the episodes' medians. None if that of any outcome is unknown."""
    warnings: list[str]
    episodes: list[Row]

    @property
    def oracle(self) -> bool:
        return "+oracle" in self.protocol_id

    @property
    def figure_name(self) -> str:
        """The word for the headline: only a scored run that is no control has a score."""
        return "score" if self.scored and not self.control_only else "success rate"


def summarise(run: Run, rows: Sequence[Row], warnings: Sequence[str] = ()) -> Summary:
    track = find_track(run.track)
    counted = [row for row in rows if row.phase != "practice"]
    complete = all(row.success is not None for row in rows)
    per_task = Counter(row.task for row in rows)
    partial = len(per_task) < len(track.tasks) or min(per_task.values()) < track.episodes
    by_bucket, overall = _split(counted, lambda row: row.bucket), _tally(rows)
    bucket_mean = mean_rate([_trials(part) for part in by_bucket.values()]) if overall.rate else None
    # Groups are all of one size, so their mean is the pooled rate of the exams.
    headline = bucket_mean if track.headline == "buckets" else overall.rate
    if not complete or run.settings.get("state_only_smoke") or (track.headline == "groups" and partial):
        headline = None
    return Summary(
        run_id=run.run_id,
        track=run.track,
        protocol_id=run.protocol_id,
        label=_label(track, per_task, partial),
        profile=run.profile,
        seed=run.seed,
        budgets=run.budgets,
        scored=run.profile is not None,
        complete=complete,
        partial=partial,
        control_only=track.control_only,
        score=headline.rate if headline else None,
        headline=HEADLINES[track.headline],
        interval=(headline.low, headline.high) if headline else None,
        mixed=len(players(rows)) > 1,
        lower_bound=mean_rate([*map(_trials, by_bucket.values() if track.headline == "buckets" else [counted])]).rate,
        overall=overall,
        bucket_mean=bucket_mean,
        buckets={b: _tally([row for row in rows if row.bucket == b]) for b in BUCKETS if b in by_bucket},
        tasks={task: _tally(part) for task, part in _split(rows, lambda row: row.task).items()},
        groups={name: _tally(part) for name, part in _split(rows, lambda row: row.group or "").items() if name},
        totals=Counters(**{name: sum(getattr(row, name) for row in rows) for name in vars(Counters())}),
        retried=sum(max(row.attempts - 1, 0) for row in rows),
        latency=_latency(rows),
        warnings=list(warnings),
        episodes=list(rows),
    )


def read_summary(directory: RunDirectory) -> Summary:
    read_run(directory)
    if not directory.summary_file.exists():
        raise Unreadable(f"{directory.root} has no summary.json: the run was cut short. Repeat its command to go on.")
    return read_summary_file(directory.summary_file)


def read_summary_file(path: Path) -> Summary:
    """Format 1 pooled its lower bound, and did not tell of practice errors or of a mix of policies."""
    stored = read_record(path, Summary)
    if stored.format_version > 1:
        return stored
    rows, buckets, overall = stored.episodes, stored.buckets.values(), stored.overall

    def counted(tallies: dict[str, Tally], by: str) -> dict[str, Tally]:
        parts = _split(rows, lambda row: getattr(row, by))
        return {name: replace(t, practice_errors=_practice_errors(parts[name])) for name, t in tallies.items()}

    bound = stored.lower_bound
    if stored.headline == HEADLINES["buckets"] and bound == overall.successes / (overall.scheduled or 1):
        bound = math.fsum(tally.successes / (tally.scheduled or 1) for tally in buckets) / (len(buckets) or 1)
    return replace(
        stored,
        mixed=len(players(rows)) > 1,
        lower_bound=bound,
        overall=replace(overall, practice_errors=_practice_errors(rows)),
        buckets=counted(stored.buckets, "bucket"),
        tasks=counted(stored.tasks, "task"),
        groups=counted(stored.groups, "group"),
    )


def _tally(played: Sequence[Row]) -> Tally:
    rows = [row for row in played if row.phase != "practice"]
    successes, failures = (sum(row.success is value for row in rows) for value in (True, False))
    errors = sum(row.success is None and row.error is not None for row in rows)
    rate = mean_rate([_trials(rows)]) if successes + failures == len(rows) else None
    missing = len(rows) - successes - failures - errors
    return Tally(len(rows), successes, failures, errors, missing, rate, _practice_errors(played))


def _practice_errors(rows: Sequence[Row]) -> int:
    return sum(row.phase == "practice" and row.error is not None for row in rows)


def _trials(rows: Sequence[Row]) -> list[Trial]:
    return [Trial(bool(row.success), row.cluster) for row in rows]


def _split(rows: Sequence[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    parts = defaultdict(list)
    for row in rows:
        parts[key(row)].append(row)
    return parts


def _label(track: Track, per_task: Counter[str], partial: bool) -> str:
    tasks, episodes = len(per_task), min(per_task.values())
    counts = {"tasks": f"{tasks} task{'s' * (tasks != 1)}", "episodes": f"{episodes} episode{'s' * (episodes != 1)}"}
    return track.label.format(**counts) + (" (partial)" if partial else "")


def _latency(rows: Sequence[Row]) -> Latency | None:
    parts = [row.latency for row in rows if row.latency]
    if not parts or any(row.success is not None and row.policy_calls and not row.latency for row in rows):
        return None
    median = statistics.median(part.median_s for part in parts)
    total = math.fsum(part.total_s for part in parts)
    return Latency(sum(part.calls for part in parts), total, median, max(part.max_s for part in parts))
