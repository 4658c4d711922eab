"""report.html: one run."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from simwire_harness.report import standing
from simwire_harness.report._curves import curves_of
from simwire_harness.report._episodes import Chip, add_episode, errors_among
from simwire_harness.report._site import Site
from simwire_harness.report.run_tables import TITLES, mean_controls, published_tables
from simwire_harness.results.sides import Side
from simwire_harness.results.statistics import split
from simwire_harness.results.summary import Summary, Tally


class _Task(NamedTuple):
    name: str
    bucket: str
    tally: Tally
    retained: bool
    mean_controls: float | None
    groups: list[list[Chip]]


def write_report(
    summary: Summary, summary_in: Path, output_dir: Path | None = None, *, link_videos: bool = False
) -> Path:
    """Write the page and its tables, and return the page's path. `summary_in` is where the rows' paths start."""
    site = Site(output_dir or summary_in, "report", link_videos=link_videos)
    chips = [add_episode(site, row, summary_in, practice=not summary.scoring.counts(row)) for row in summary.episodes]
    tasks = list(_tasks(summary, chips))
    return site.write_page(
        summary=summary,
        standing=standing,
        flags=list(standing.flags(summary)),
        remarks=[*standing.remarks(summary), *standing.measured_on(Side(summary, summary_in))],
        errors=errors_among((chip, "", "") for chip in chips),
        tasks=tasks,
        curves=curves_of(summary.episodes, summary.scoring),
        downloads=site.add_files(published_tables(summary), TITLES),
    )


def _tasks(summary: Summary, chips: list[Chip]) -> Iterator[_Task]:
    by_task = split(zip(summary.episodes, chips, strict=True), lambda pair: pair[0].task)
    for name, tally in summary.tasks.items():
        rows = [row for row, _ in by_task[name]]
        groups = [
            [chip for _, chip in part] for part in split(by_task[name], lambda pair: pair[0].group or "").values()
        ]
        retained = any(row.retained for row in rows)
        yield _Task(name, rows[0].bucket, tally, retained, mean_controls(summary, rows), groups)
