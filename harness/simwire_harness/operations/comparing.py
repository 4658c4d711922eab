"""From the runs and options that `compare` was given, as a command or in Python, to its table and its page."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from simwire_bus.errors import UsageError
from simwire_bus.stored.versioned import write_record
from simwire_harness.operations.bundling import copy_for_bundle
from simwire_harness.report.bundle import RUNS
from simwire_harness.report.compare_page import write_comparison
from simwire_harness.report.hashes import COMPARISON_HASHES, comparison_hashes
from simwire_harness.report.terminal import show_comparison
from simwire_harness.results.compared_runs import ComparedRun
from simwire_harness.results.comparison import build_comparison
from simwire_harness.results.labels import folders_of


def compare_runs(
    runs: Sequence[Path],
    output_dir: Path | None,
    labels: Sequence[str] = (),
    baseline: str | None = None,
    along: str | None = None,
    copy_videos: bool = False,
    bundle: Path | None = None,
) -> tuple[int, Path]:
    """Returns the exit status and the page. With `bundle`, the runs are copied into `output_dir`, to be packed."""
    if len(runs) < 2:
        raise UsageError("a comparison needs at least two runs: name the folder of each")
    comparison = build_comparison(list(map(ComparedRun.read, runs)), labels, baseline, along)
    show_comparison(comparison)
    if bundle and output_dir:
        places = {root: output_dir / RUNS / name.lstrip("/") for root, name in folders_of(comparison.runs).items()}
        copies = {root: copy_for_bundle(root, place) for root, place in places.items()}
        named = [row.label for row in comparison.rows for _ in row.runs]
        moved = [replace(run, root=copies[run.root]) for run in comparison.runs]
        comparison = build_comparison(moved, named, comparison.baseline.label, along)
    page = write_comparison(comparison, output_dir, link_videos=not copy_videos, bundle=bundle)
    if bundle:
        hashes = comparison_hashes(page.parent, [run.summary for run in comparison.runs])
        write_record(page.parent / COMPARISON_HASHES, hashes)
    return int(not comparison.complete), page
