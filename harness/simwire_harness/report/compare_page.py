"""compare.html: any number of runs in one table and one chart, and each episode beside the baseline's."""

import textwrap
from pathlib import Path
from typing import NamedTuple

from blake3 import blake3

from simwire_bus.stored.summary.intervals import split
from simwire_bus.stored.summary.schema import Row
from simwire_harness.report import caveats, comparison_text
from simwire_harness.report._axis import axis_for
from simwire_harness.report._chart import Chart, chart_of
from simwire_harness.report._compare_tables import (
    RUN_TITLES,
    TASK_TITLES,
    PairOfLinks,
    TaskChange,
    run_files,
    task_files,
)
from simwire_harness.report._episodes import EpisodeLink, add_episode, errors_among
from simwire_harness.report._method_tables import METHOD_TITLES, method_files
from simwire_harness.report._site import Site, render, shown_of
from simwire_harness.results.compared_runs import ComparedRun
from simwire_harness.results.comparison import Comparison, RunGroup
from simwire_harness.results.paired import change_of, conclusion_of, counted_pairs

_NOTE_CHARACTERS = 105


class _Pair(NamedTuple):
    """An episode of the baseline's run `a`, and the same episode of the row's run `b`."""

    row: RunGroup
    a: ComparedRun
    b: ComparedRun
    episodes: tuple[Row, Row]

    @property
    def kind(self) -> str:
        (a, b), scoring = self.episodes, self.a.summary.scoring
        if a.success is None or b.success is None:
            return "error"
        if a.earned(scoring) == b.earned(scoring):
            return "same solved" if a.success and b.success else "same unsolved"
        return "gained" if b.earned(scoring) > a.earned(scoring) else "lost"

    @property
    def rank(self) -> int:
        """Errors are shown first, then changes, and last what was not played."""
        if self.kind == "error":
            return 0 if any(episode.error for episode in self.episodes) else 3
        return 1 if self.kind in ("gained", "lost") else 2


def write_comparison(
    comparison: Comparison, output_dir: Path | None, *, link_videos: bool = True, bundle: Path | None = None
) -> Path:
    """Write the page, its tables and its JSON, and return the page's path. It needs the runs no more."""
    run_ids = " ".join(run.summary.run_id for run in comparison.runs)
    default = Path("simwire-runs", f"compare-{blake3(run_ids.encode()).hexdigest(4)}")
    site = Site(output_dir or default, "compare", link_videos=link_videos, bundle=bundle)
    (tasks, linked), chart = _tasks(site, comparison), None if comparison.reruns else chart_of(comparison)
    buckets = comparison.pair.buckets.values() if comparison.pair else ()
    if not comparison.reruns:
        tasks.sort(key=lambda task: (not (task.change.gained or task.change.lost), task.net))
    files = (
        run_files(comparison, site.root)
        | method_files(comparison)
        | ({"chart.svg": _saved(chart, comparison)} if chart else {})
    )
    names = _names(comparison)
    return site.write_page(
        comparison=comparison,
        comparison_text=comparison_text,
        caveats=caveats,
        conclusion=comparison.pair and conclusion_of(comparison.pair),
        flags=comparison_text.flags(comparison),
        errors=errors_among(
            (
                (row, f"{names[id(run)]}: ", linked.get((id(run), row.name)))
                for run in comparison.runs
                for row in run.summary.episodes
            ),
            comparison.first,
        ),
        folders=comparison_text.folders(comparison),
        axis=axis_for(comparison.measure, (mean for change in buckets for mean in change.means)),
        chart=chart,
        tasks=tasks,
        links={run.root: linked.get((id(run), run.summary.episodes[0].name)) for _, run in comparison.reruns},
        run_downloads=site.add_files(files, RUN_TITLES | METHOD_TITLES),
        downloads=site.add_files(task_files(comparison, tasks), TASK_TITLES),
    )


def _saved(chart: Chart, comparison: Comparison) -> str:
    """The chart as a file of its own, with all that the page says around it."""
    flags = dict.fromkeys(flag.name.upper() for flag in comparison_text.flags(comparison))
    notes = [chart.key, comparison_text.method(comparison), f"Protocol {comparison_text.protocol(comparison)}"]
    lines = [line for note in notes for line in textwrap.wrap(note, _NOTE_CHARACTERS)]
    return render("chart.svg", chart=chart, flags=list(flags), notes=lines)


def _names(comparison: Comparison) -> dict[int, str]:
    """What each run is called, by its `id`: its row's label, and what tells it from that row's other runs."""
    names, folders = {}, comparison_text.folders(comparison)
    for side, row in zip(comparison_text.names(comparison), comparison.rows, strict=True):
        for run in row.runs:
            which = f"seed {run.summary.seed}" if len(row.seeds) == len(row.runs) else folders[run.root]
            names[id(run)] = f"{side}, {which}" if len(row.runs) > 1 else side
    return names


def _tasks(site: Site, comparison: Comparison) -> tuple[list[TaskChange], dict[tuple[int, str], str]]:
    """Each row's change in each task, and the name in a link to each episode of a run that is shown.

    An episode is stored once, however many rows it is shown beside.
    """
    names, linked = _names(comparison), dict[tuple[int, str], str]()
    stored: dict[tuple[Path, str], EpisodeLink] = {}

    def link(run: ComparedRun, episode: Row) -> EpisodeLink:
        if (key := (run.root, episode.name)) not in stored:
            stored[key] = add_episode(site, episode, run.root, run.summary)
        return stored[key]

    def links(pair: _Pair) -> PairOfLinks:
        both = link(pair.a, pair.episodes[0]), link(pair.b, pair.episodes[1])
        if comparison.pair:
            prefix, context, (a, b) = "", "", (row.label for row in comparison.rows)
        else:
            base, (a, b) = comparison.baseline, (names[id(run)] for run in (pair.a, pair.b))
            runs = (pair.a, pair.b) if len(base.runs) > len(base.seeds) else (pair.b,)
            prefix, context = "".join(f"{run.summary.run_id[:8]}-" for run in runs), f"{b}: "
        for run in (pair.a, pair.b):
            linked.setdefault((id(run), both[0].name), prefix + both[0].name)
        return PairOfLinks(both, pair.kind, prefix, context, (f"A: {a}", f"B: {b}"))

    pairs = (
        _Pair(row, a, b, episodes)
        for row in comparison.others
        for a, b, _ in row.matches
        for episodes in counted_pairs(a.summary, b.summary)
    )
    by_task = split(pairs, lambda pair: (pair.row.label, pair.episodes[0].task))
    tasks = []
    for ((label, task), same), shown in zip(
        by_task.items(), shown_of(list(by_task.values()), lambda pair: pair.rank), strict=True
    ):
        change = change_of([pair.episodes for pair in same], comparison.first.scoring)
        tasks.append(TaskChange(label, task, same[0].episodes[0].bucket, change, len(same), list(map(links, shown))))
    return tasks, linked
