"""report.html: one run."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from simwire_harness.report import standing
from simwire_harness.report._curves import curves_of
from simwire_harness.report._episodes import Chip, add_episode
from simwire_harness.report._site import Site
from simwire_harness.report._tables import Cell, Table, as_csv, in_all_forms
from simwire_harness.results.statistics import Rate, split
from simwire_harness.results.summary import Summary, Tally

_EPISODE_COLUMNS = (
    *("task", "episode", "bucket", "group", "phase", "phase_index", "end_reason", "controls", "policy_calls"),
    *("clipped_actions", "restarts", "wall_s", "provider", "attempts", "final_state_sha256", "video"),
)


class _Task(NamedTuple):
    name: str
    bucket: str
    tally: Tally
    retained: bool
    mean_controls: float | None
    groups: list[list[Chip]]


def write_report(summary: Summary, summary_in: Path, output_dir: Path | None = None) -> Path:
    """Write the page and its tables, and return the page's path. `summary_in` is where the rows' paths start."""
    site = Site(output_dir or summary_in, "report")
    chips = [add_episode(site, row, summary_in, practice=not summary.scoring.counts(row)) for row in summary.episodes]
    tasks = list(_tasks(summary, chips))
    return site.write_page(
        summary=summary,
        standing=standing,
        flags=list(standing.flags(summary)),
        tasks=tasks,
        curves=curves_of(summary.episodes, summary.scoring),
        downloads=site.add_files(published_tables(summary), "CSV", "Markdown", "LaTeX", "episodes as CSV"),
    )


def published_tables(summary: Summary) -> dict[str, str]:
    """The text of each table's file."""
    constant = {"standing": standing.in_short(summary), "protocol_id": summary.protocol_id}
    episodes = as_csv(_episode_table(summary, constant))
    return in_all_forms("tasks", _task_table(summary), **constant) | {"episodes.csv": episodes}


def _tasks(summary: Summary, chips: list[Chip]) -> Iterator[_Task]:
    by_task = split(zip(summary.episodes, chips, strict=True), lambda pair: pair[0].task)
    for name, tally in summary.tasks.items():
        rows = [row for row, _ in by_task[name]]
        groups = [
            [chip for _, chip in part] for part in split(by_task[name], lambda pair: pair[0].group or "").values()
        ]
        controls = [row.controls for row in rows if row.success is not None and summary.scoring.counts(row)]
        mean = sum(controls) / len(controls) if controls else None
        yield _Task(name, rows[0].bucket, tally, any(row.retained for row in rows), mean, groups)


def _task_table(summary: Summary) -> Table:
    def rate_cells(rate: Rate | None) -> list[Cell]:
        if rate is None:
            return [None] * 3
        return [rate.rate, rate.low, rate.high] if rate.episodes > 1 else [rate.rate, None, None]

    def points(tally: Tally | None) -> list[Cell]:
        interval = tally.points_interval if tally and tally.scheduled > 1 else None
        values = [tally.points if tally else None, *(interval or (None, None))]
        return [None if value is None else f"{value:.1f}" for value in values[: len(of_points)]]

    of_points = ["points", "points_low", "points_high"] if summary.by_points else ["points"] * summary.has_points

    def cells(tally: Tally) -> list[Cell]:
        return [
            tally.successes,
            tally.scheduled,
            tally.all_errors,
            tally.missing,
            *rate_cells(tally.rate),
            *points(tally),
        ]

    buckets = {row.task: row.bucket for row in summary.episodes}
    rows: list[list[Cell]] = [[task, buckets[task], *cells(tally)] for task, tally in summary.tasks.items()]
    rows += [["bucket", bucket, *cells(tally)] for bucket, tally in summary.buckets.items()]
    rows.append(["mean of buckets", "all", *[None] * 4, *rate_cells(summary.bucket_mean), *points(None)])
    rows.append(["pooled", "all", *cells(summary.overall)])
    headings = (
        "task",
        "bucket",
        "solved",
        "episodes",
        "errors",
        "missing",
        "rate",
        "low",
        "high",
        *of_points,
    )
    return Table(f"{standing.caption(summary)} Low and high bound a 95% interval.", headings, rows)


def _episode_table(summary: Summary, constant: dict[str, str]) -> Table:
    columns = [*_EPISODE_COLUMNS, *["points"] * summary.has_points, *["reason"] * summary.has_reasons]
    rows = [
        [
            *(getattr(row, name) for name in columns),
            *(row.verdict, row.error.message if row.error else None),
            *(row.policy.spec if row.policy else None, int(row.retained)),
            *constant.values(),
        ]
        for row in summary.episodes
    ]
    return Table("", [*columns, "verdict", "error", "policy", "retained", *constant], rows)
