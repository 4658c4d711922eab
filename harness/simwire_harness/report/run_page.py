"""report.html: one run."""

from pathlib import Path
from typing import NamedTuple

from simwire_bus.stored.summary.intervals import split
from simwire_bus.stored.summary.schema import Row, Summary, Tally
from simwire_harness.report import caveats
from simwire_harness.report._axis import axis_for
from simwire_harness.report._curves import curves_of
from simwire_harness.report._episodes import EpisodeLink, add_episode, errors_among
from simwire_harness.report._site import Site, shown_of
from simwire_harness.report.hashes import write_hashes
from simwire_harness.report.run_tables import TITLES, mean_controls, published_tables
from simwire_harness.results.compared_runs import ComparedRun


class _Task(NamedTuple):
    """A row of the page's table. `groups` has the episodes that it shows, and `hidden` counts the rest."""

    name: str
    bucket: str
    tally: Tally
    retained: bool
    mean_controls: float | None
    groups: list[list[EpisodeLink]]
    hidden: int


def write_report(
    summary: Summary, summary_in: Path, output_dir: Path | None = None, *, bundle: Path | None = None
) -> Path:
    """Write the page and its tables, and return the page's path.

    `summary_in` is where the rows' paths start, and `bundle` is the file that the page's folder will be packed into.
    """
    site = Site(output_dir or summary_in, "report", bundle=bundle)
    by_task, tasks = split(summary.episodes, lambda row: row.task), []
    for (name, rows), shown in zip(by_task.items(), shown_of(list(by_task.values()), _rank), strict=True):
        parts = split(shown, lambda row: row.group).values()
        groups = [[add_episode(site, row, summary_in, summary) for row in part] for part in parts]
        retained, controls = any(row.retained for row in rows), mean_controls(summary, rows)
        if tally := summary.tasks.get(name):
            tasks.append(_Task(name, rows[0].bucket, tally, retained, controls, groups, len(rows) - len(shown)))
    figures = [tally.measured(summary.scoring.measure) for tally in summary.buckets.values()]
    linked = {link.name for task in tasks for group in task.groups for link in group}
    tables = published_tables(summary)
    page = site.write_page(
        summary=summary,
        caveats=caveats,
        flags=list(caveats.flags(summary)),
        remarks=[*caveats.remarks(summary), *caveats.measured_on(ComparedRun(summary, summary_in))],
        errors=errors_among(((row, "", row.name if row.name in linked else None) for row in summary.episodes), summary),
        tasks=tasks,
        axis=axis_for(summary.measure, (end for mean, interval in figures for end in (mean, *(interval or ())))),
        curves=curves_of(summary.episodes, summary.scoring),
        downloads=site.add_files(tables, TITLES),
    )
    write_hashes(site.root, summary, [page.name, *(f"report/{name}" for name in tables)])
    return page


def _rank(row: Row) -> int:
    """Errors are shown first, and last what was not played."""
    return {"error": 0, "missing": 2}.get(row.verdict, 1)
