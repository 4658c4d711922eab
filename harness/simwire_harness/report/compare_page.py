"""compare.html: any number of runs in one table and one chart, and each episode beside the baseline's."""

from collections.abc import Iterator
from pathlib import Path

from blake3 import blake3

from simwire_bus.stored.run import Scoring
from simwire_harness.report import findings, standing
from simwire_harness.report._chart import chart_of
from simwire_harness.report._compare_tables import (
    RUN_TITLES,
    TASK_TITLES,
    PairOfChips,
    TaskChange,
    run_files,
    task_files,
)
from simwire_harness.report._episodes import Chip, add_episode, errors_among
from simwire_harness.report._site import Site, render
from simwire_harness.results.comparison import change_of, counted_pairs, finding
from simwire_harness.results.lineup import Entrant, Lineup
from simwire_harness.results.rows import Row
from simwire_harness.results.sides import Side
from simwire_harness.results.statistics import split


def write_comparison(lineup: Lineup, output_dir: Path | None, *, link_videos: bool = True) -> Path:
    """Write the page, its tables and its JSON, and return the page's path. It needs the runs no more."""
    run_ids = " ".join(side.summary.run_id for side in lineup.runs)
    default = Path("simwire-runs", f"compare-{blake3(run_ids.encode()).hexdigest(4)}")
    site = Site(output_dir or default, "compare", link_videos=link_videos)
    episodes, chart = _Episodes(site, lineup), chart_of(lineup)
    tasks = [task for row in lineup.others for task in episodes.tasks_of(row)]
    tasks.sort(key=lambda task: (not (task.change.gained or task.change.lost), task.net))
    files = run_files(lineup, site.root) | ({"chart.svg": render("chart.svg", chart=chart)} if chart else {})
    pairs = [pair for task in tasks for pair in task.pairs]
    return site.write_page(
        lineup=lineup,
        findings=findings,
        standing=standing,
        finding=lineup.pair and finding(lineup.pair),
        flags=findings.flags(lineup),
        errors=errors_among((chip, pair.prefix, pair.context) for pair in pairs for chip in pair.chips),
        chart=chart,
        tasks=tasks,
        run_downloads=site.add_files(files, RUN_TITLES),
        downloads=site.add_files(task_files(lineup, tasks), TASK_TITLES),
    )


class _Episodes:
    """Each is stored once, however many rows it is shown beside."""

    def __init__(self, site: Site, lineup: Lineup) -> None:
        self._site, self._lineup = site, lineup
        self._chips: dict[tuple[Path, str], Chip] = {}
        self._numbers = {side.root: number for number, side in enumerate(lineup.runs, 1)}

    def tasks_of(self, row: Entrant) -> Iterator[TaskChange]:
        scoring = row.runs[0].summary.scoring
        pairs = [(a, b, rows) for a, b, _ in row.matches for rows in counted_pairs(a.summary, b.summary)]
        for task, same in split(pairs, lambda pair: pair[2][0].task).items():
            change = change_of([rows for *_, rows in same], scoring)
            chips = [self._pair(row, *pair) for pair in same]
            yield TaskChange(row.label, task, same[0][2][0].bucket, change, chips)

    def _pair(self, row: Entrant, a: Side, b: Side, rows: tuple[Row, Row]) -> PairOfChips:
        chips, kind = (self._chip(a, rows[0]), self._chip(b, rows[1])), _kind(*rows, a.summary.scoring)
        if self._lineup.pair:
            return PairOfChips(chips, kind, "", "")
        context = row.label + f", seed {b.summary.seed}" * (len(row.seeds) > 1)
        return PairOfChips(chips, kind, f"{self._numbers[b.root]}-", f"{context}: ")

    def _chip(self, side: Side, row: Row) -> Chip:
        if (key := (side.root, row.name)) not in self._chips:
            self._chips[key] = add_episode(self._site, row, side.root)
        return self._chips[key]


def _kind(a: Row, b: Row, scoring: Scoring) -> str:
    if a.success is None or b.success is None:
        return "error"
    if a.share(scoring) == b.share(scoring):
        return "same solved" if a.success and b.success else "same unsolved"
    return "gained" if b.share(scoring) > a.share(scoring) else "lost"
