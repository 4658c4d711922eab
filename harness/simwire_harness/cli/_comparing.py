"""From the runs and options that `compare` was given, as a command or in Python, to its table and its page."""

from collections.abc import Sequence
from pathlib import Path

from simwire_bus.errors import UsageError
from simwire_harness.report.compare_page import write_comparison
from simwire_harness.report.terminal import show_comparison
from simwire_harness.results.lineup import line_up
from simwire_harness.results.sides import Side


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
    lineup = line_up(list(map(Side.read, runs)), labels, baseline, along)
    show_comparison(lineup)
    return int(not lineup.complete), write_comparison(lineup, output_dir, link_videos=not copy_videos)
