"""Making a run's summary from its rows alone, so that `verify` can do so again, and finding a stored one."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Sequence

from simwire_bus.errors import UsageError
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.policy_names import policy_names
from simwire_bus.stored.records import Counters, Latency
from simwire_bus.stored.run import Run, Scoring
from simwire_bus.stored.summary.file import load_summary
from simwire_bus.stored.summary.schema import Row, Summary
from simwire_bus.stored.summary.tallies import tallies_of
from simwire_bus.stored.versioned import Unreadable
from simwire_evidence.manifest import read_run
from simwire_harness.console import counted, some_of

HEADLINES = {
    ("success", "pooled"): "pooled rate",
    ("success", "buckets"): "mean of the bucket rates",
    ("success", "groups"): "mean of the groups' exam rates",
    ("points", "pooled"): "mean of the episodes' points",
    ("points", "buckets"): "mean of the buckets' points",
    ("points", "groups"): "mean of the groups' exam points",
    ("return", "pooled"): "mean of the episodes' returns",
    ("return", "buckets"): "mean of the buckets' returns",
    ("return", "groups"): "mean of the groups' exam returns",
}


def summarise(run: Run, rows: Sequence[Row], warnings: Sequence[str] = ()) -> Summary:
    scoring, per_task = run.scoring, Counter(row.task for row in rows)
    complete = all(row.success is not None for row in rows)
    partial = len(per_task) < scoring.whole[0] or min(per_task.values()) < scoring.whole[1]
    shard, branch = run.settings.shard, run.settings.branch
    is_a_part = shard or branch or (scoring.needs_whole and partial)
    has_headline = complete and not (run.settings.state_only_smoke or is_a_part)
    return Summary(
        run_id=run.run_id,
        track=run.track,
        protocol_id=run.protocol_id,
        protocol=run.protocol,
        label=f"shard {shard}, of {counted(len(rows), 'episode')}"
        if shard
        else _label(scoring, per_task) + (" (partial)" if partial and not branch else ""),
        profile=run.profile,
        seed=run.seed,
        budgets=run.budgets,
        task_budgets=run.task_budgets,
        scoring=scoring,
        shared_seeds=run.shared_seeds,
        short_names=run.short_names,
        scored=run.profile is not None,
        complete=complete,
        partial=partial or bool(is_a_part),
        shard=shard,
        branch=branch,
        control_only=scoring.control_only,
        mixed=len(policy_names(rows)) > 1,
        headline=HEADLINES[scoring.measure, scoring.headline],
        **tallies_of(run, rows, has_headline=has_headline),
        totals=Counters(**{name: sum(getattr(row, name) for row in rows) for name in vars(Counters())}),
        retried=sum(max(row.attempts - 1, 0) for row in rows),
        continued=sum(bool(row.breaks) for row in rows),
        latency=_latency(rows),
        warnings=list(warnings),
        episodes=list(rows),
    )


def read_summary(directory: RunDirectory) -> Summary:
    """The summary in a run's folder, or in one that `eval --connect` wrote, which has a summary and no run.json."""
    if directory.run_file.exists() or not directory.summary_file.is_file():
        read_run(directory)
    if not directory.summary_file.exists():
        raise Unreadable(f"{directory.root} has no summary.json: the run was cut short. --continue goes on with it.")
    return load_summary(directory.summary_file)


def row_named(summary: Summary, episode: str) -> Row:
    """Find an episode as its folder, the address of its page or the terminal names it, also by a task's short name."""
    name = re.sub(r"[\s,]+(episode\s+)?", "-", episode.strip().lower().rpartition("#")[2])
    shown = {f"{summary.short_name(row.task)}-{row.episode}": row for row in summary.episodes}
    for short, row in shown.items():
        if name in (short.lower(), row.name.lower()):
            return row
    near = [short for short in shown if name.rpartition("-")[0] in short.lower() or name in short.lower()]
    raise UsageError(f"the run has no episode {episode[:80]!r}: choose from {some_of(near or list(shown), 6)}")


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
