"""From the runs and options that `compare` was given, as a command or in Python, to its table and its page."""

from collections.abc import Sequence
from pathlib import Path

from simwire_bus.errors import UsageError
from simwire_harness.report.compare_page import write_comparison
from simwire_harness.report.terminal import show_comparison
from simwire_harness.results.compared_runs import ComparedRun
from simwire_harness.results.comparison import build_comparison


def compare_runs(
    runs: Sequence[Path],
    output_dir: Path | None,
    labels: Sequence[str] = (),
    baseline: str | None = None,
    along: str | None = None,
    copy_videos: bool = False,
) -> tuple[int, Path]:
    """Returns the exit status and the page."""
    if len(runs) < 2:
        raise UsageError("a comparison needs at least two runs: name the folder of each")
    comparison = build_comparison(list(map(ComparedRun.read, runs)), labels, baseline, along)
    show_comparison(comparison)
    return int(not comparison.complete), write_comparison(comparison, output_dir, link_videos=not copy_videos)
