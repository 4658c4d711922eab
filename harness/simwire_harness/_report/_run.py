"""report.html: one run."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from simwire_bus._layout import RunDirectory
from simwire_bus._stored import Unreadable
from simwire_harness._report import _standing
from simwire_harness._report._curves import curves_of
from simwire_harness._report._episodes import Chip, add_episode, verdict
from simwire_harness._report._site import Site
from simwire_harness._report._tables import Cell, Table, as_csv, in_all_forms
from simwire_harness._rows import Row
from simwire_harness._statistics import Rate
from simwire_harness._summary import Summary, Tally, read_summary, read_summary_file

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


def load_summary(root: Path) -> Summary:
    """Also from a folder that `eval --connect` wrote, which has a summary and no run.json."""
    directory = RunDirectory(root)
    apart = directory.summary_file.is_file() and not directory.run_file.exists()
    summary = read_summary_file(directory.summary_file) if apart else read_summary(directory)
    counted = {row.task for row in summary.episodes if row.phase != "practice"}
    if not counted or counted != set(summary.tasks):
        raise Unreadable(f"{directory.summary_file} is damaged: its tasks are not those of its episodes")
    return summary


def write_report(summary: Summary, summary_in: Path, output_dir: Path | None = None) -> Path:
    """Write the page and its tables, and return the page's path. `summary_in` is where the rows' paths start."""
    site = Site(output_dir or summary_in, "report")
    chips = [add_episode(site, row, summary_in) for row in summary.episodes]
    tasks = list(_tasks(summary, chips))
    links = (site.add_file(*file) for file in published_tables(summary).items())
    downloads = dict(zip(("CSV", "Markdown", "LaTeX", "episodes as CSV"), links, strict=True))
    return site.write_page(
        summary=summary,
        title=_standing.title(summary),
        policies=_standing.policies(summary),
        flags=list(_standing.flags(summary)),
        remarks=list(_standing.remarks(summary)),
        repeats=_repeats(summary),
        tasks=tasks,
        curves=curves_of(summary.episodes),
        downloads=downloads,
    )


def published_tables(summary: Summary) -> dict[str, str]:
    """The text of each table's file."""
    constant = {"standing": _standing.in_short(summary), "protocol_id": summary.protocol_id}
    episodes = as_csv(_episode_table(summary, constant))
    return in_all_forms("tasks", _task_table(summary), **constant) | {"episodes.csv": episodes}


def _tasks(summary: Summary, chips: list[Chip]) -> Iterator[_Task]:
    by_task: defaultdict[str, list[tuple[Row, Chip]]] = defaultdict(list)
    for row, chip in zip(summary.episodes, chips, strict=True):
        by_task[row.task].append((row, chip))
    for name, tally in summary.tasks.items():
        rows, groups = [row for row, _ in by_task[name]], defaultdict(list)
        for row, chip in by_task[name]:
            groups[row.group].append(chip)
        controls = [row.controls for row in rows if row.success is not None and row.phase != "practice"]
        mean = sum(controls) / len(controls) if controls else None
        yield _Task(name, rows[0].bucket, tally, any(row.retained for row in rows), mean, list(groups.values()))


def _repeats(summary: Summary) -> str | None:
    """Says so if the interval rests on fewer samples than there are episodes."""
    rate = summary.overall.rate
    if rate is None or rate.clusters == rate.episodes:
        return None
    if summary.episodes[0].group is not None:
        return f"Episodes of one group share a memory, so the interval counts {rate.clusters} groups as its samples."
    distinct = sorted({tally.rate.clusters for tally in summary.tasks.values() if tally.rate})
    return f"Goals repeat: a task has {' or '.join(map(str, distinct))} distinct goals, and the interval allows for it."


def _task_table(summary: Summary) -> Table:
    def rate_cells(rate: Rate | None) -> list[Cell]:
        if rate is None:
            return [None] * 3
        return [rate.rate, rate.low, rate.high] if rate.episodes > 1 else [rate.rate, None, None]

    def cells(tally: Tally) -> list[Cell]:
        return [tally.successes, tally.scheduled, tally.all_errors, tally.missing, *rate_cells(tally.rate)]

    buckets = {row.task: row.bucket for row in summary.episodes}
    rows: list[list[Cell]] = [[task, buckets[task], *cells(tally)] for task, tally in summary.tasks.items()]
    rows += [["bucket", bucket, *cells(tally)] for bucket, tally in summary.buckets.items()]
    rows.append(["mean of buckets", "all", *[None] * 4, *rate_cells(summary.bucket_mean)])
    rows.append(["pooled", "all", *cells(summary.overall)])
    headings = ("task", "bucket", "solved", "episodes", "errors", "missing", "rate", "low", "high")
    return Table(f"{_standing.caption(summary)} Low and high bound a 95% interval.", headings, rows)


def _episode_table(summary: Summary, constant: dict[str, str]) -> Table:
    rows = [
        [
            *(getattr(row, name) for name in _EPISODE_COLUMNS),
            *(verdict(row), row.error.message if row.error else None),
            *(row.policy.spec if row.policy else None, int(row.retained)),
            *constant.values(),
        ]
        for row in summary.episodes
    ]
    return Table("", [*_EPISODE_COLUMNS, "verdict", "error", "policy", "retained", *constant], rows)
