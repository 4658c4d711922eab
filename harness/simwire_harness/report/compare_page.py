"""compare.html: two runs, side by side."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import msgspec
from blake3 import blake3

from simwire_bus.stored.run import Scoring
from simwire_harness.report import standing
from simwire_harness.report._episodes import Chip, add_episode
from simwire_harness.report._site import Site
from simwire_harness.report._tables import Cell, Table, in_all_forms
from simwire_harness.results.comparison import Change, Comparison, counted_pairs, finding
from simwire_harness.results.rows import Row
from simwire_harness.results.summary import Summary


class Side(NamedTuple):
    summary: Summary
    root: Path


class _Pair(NamedTuple):
    chips: tuple[Chip, Chip]
    kind: str


class _Task(NamedTuple):
    name: str
    bucket: str
    change: Change
    pairs: list[_Pair]

    @property
    def net(self) -> float:
        """B minus A: in mean points, or in episodes solved."""
        a, b = self.change.points or (self.change.a, self.change.b)
        return b - a

    def cells(self, *, by_points: bool) -> list[Cell]:
        change = self.change
        points = [f"{mean:.1f}" for mean in change.points] if change.points else [None, None] * by_points
        return [self.name, self.bucket, change.pairs, change.a, change.b, change.gained, change.lost, *points]


def _kind(a: Row, b: Row, scoring: Scoring) -> str:
    if a.success is None or b.success is None:
        return "error"
    if a.share(scoring) == b.share(scoring):
        return "same solved" if a.success and b.success else "same unsolved"
    return "gained" if b.share(scoring) > a.share(scoring) else "lost"


def write_comparison(comparison: Comparison, a: Side, b: Side, output_dir: Path | None) -> Path:
    """Write the page, its tables and its JSON, and return the page's path. The videos are copied beside it."""
    default = Path("simwire-runs", f"compare-{blake3(' '.join(comparison.run_ids).encode()).hexdigest(4)}")
    site, pairs = Site(output_dir or default, "compare"), defaultdict(list)
    for first, second in counted_pairs(a.summary, b.summary):
        chips = add_episode(site, first, a.root), add_episode(site, second, b.root)
        pairs[first.task].append(_Pair(chips, _kind(first, second, a.summary.scoring)))
    buckets = {row.task: row.bucket for row in a.summary.episodes}
    tasks = [_Task(name, buckets[name], change, pairs[name]) for name, change in comparison.tasks.items()]
    tasks.sort(key=lambda task: (not (task.change.gained or task.change.lost), task.net))
    sides = {"A": a.summary, "B": b.summary}
    caption = " ".join(f"{name}: {standing.caption(summary)}" for name, summary in sides.items())
    headings = ["task", "bucket", "pairs", "solved_by_A", "solved_by_B", "gained", "lost"]
    headings += ["points_of_A", "points_of_B"] * a.summary.by_points
    table = Table(caption, headings, [task.cells(by_points=a.summary.by_points) for task in tasks])
    standings = {f"standing_of_{name}": standing.in_short(summary) for name, summary in sides.items()}
    files = in_all_forms("tasks", table, **standings, protocol_id=comparison.protocol_id)
    files["compare.json"] = msgspec.json.format(msgspec.json.encode(comparison)).decode()
    return site.write_page(
        comparison=comparison,
        finding=finding(comparison),
        sides=sides,
        standing=standing,
        flags=standing.joint_flags(a.summary, b.summary),
        tasks=tasks,
        downloads=site.add_files(files, "CSV", "Markdown", "LaTeX", "JSON"),
    )
