"""compare.html: two runs, side by side."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import msgspec
from blake3 import blake3

from simwire_harness.report import standing
from simwire_harness.report._episodes import Chip, add_episode
from simwire_harness.report._site import Site
from simwire_harness.report._tables import Table, in_all_forms
from simwire_harness.results.comparison import Change, Comparison, counted_pairs, finding
from simwire_harness.results.summary import Summary

_KINDS = {
    ("failure", "success"): "gained",
    ("success", "failure"): "lost",
    ("success", "success"): "same solved",
    ("failure", "failure"): "same unsolved",
}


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


def write_comparison(comparison: Comparison, a: Side, b: Side, output_dir: Path | None) -> Path:
    """Write the page, its tables and its JSON, and return the page's path. The videos are copied beside it."""
    default = Path("simwire-runs", f"compare-{blake3(' '.join(comparison.run_ids).encode()).hexdigest(4)}")
    site, pairs = Site(output_dir or default, "compare"), defaultdict(list)
    for first, second in counted_pairs(a.summary, b.summary):
        chips = add_episode(site, first, a.root), add_episode(site, second, b.root)
        pairs[first.task].append(_Pair(chips, _KINDS.get((chips[0].verdict, chips[1].verdict), "error")))
    buckets = {row.task: row.bucket for row in a.summary.episodes}
    tasks = [_Task(name, buckets[name], change, pairs[name]) for name, change in comparison.tasks.items()]
    tasks.sort(key=lambda task: (not (task.change.gained or task.change.lost), task.change.b - task.change.a))
    sides = {"A": a.summary, "B": b.summary}
    caption = " ".join(f"{name}: {standing.caption(summary)}" for name, summary in sides.items())
    headings = ("task", "bucket", "pairs", "solved_by_A", "solved_by_B", "gained", "lost")
    table = Table(caption, headings, [[task.name, task.bucket, *vars(task.change).values()] for task in tasks])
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
