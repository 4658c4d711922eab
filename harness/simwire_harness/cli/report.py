"""The command `simwire report`."""

from pathlib import Path

import click

from simwire_bus.stored.layout import RunDirectory
from simwire_harness.cli._bundle import bundle_option, page_folder
from simwire_harness.cli._options import FOLDER, RUN

_EXAMPLES = """\b
Examples:
  simwire report simwire-runs/RUN
  simwire report simwire-runs/RUN --bundle for-review.zip
"""


@click.command("report", epilog=_EXAMPLES)
@click.argument("directory", type=RUN, metavar="DIR")
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="Write there, as for a run that is read-only.")
@bundle_option
@click.option(
    "--videos",
    type=click.Choice(["failed", "all"], case_sensitive=False),
    help="Draw the videos that --evidence actions did not keep: of the episodes that did not succeed, or of all.",
)
def report_command(directory: Path, output_dir: Path | None, bundle: Path | None, videos: str | None) -> None:
    """Write a run's report.html, and its tables as CSV, Markdown and LaTeX.

    Every evaluation ends by doing so. The page works offline, and plays the videos where they lie.
    """
    from simwire_bus.stored.summary.file import without_lost_outcomes
    from simwire_harness.console import say, warn
    from simwire_harness.operations.bundling import copy_for_bundle
    from simwire_harness.report.run_page import write_report
    from simwire_harness.report.terminal import score_lines
    from simwire_harness.results.summary import read_summary

    stored = read_summary(run := RunDirectory(directory))
    summary = without_lost_outcomes(stored, run)
    if lost := summary is not stored:
        warn(summary.warnings[-1])
    unconfirmed = 0
    with page_folder(output_dir, bundle) as folder:
        source = copy_for_bundle(directory, folder) if bundle and folder else directory
        if videos:
            from simwire_harness.check.replay.whole_run import draw_videos

            rows = [row for row in summary.episodes if videos == "all" or not row.success]
            unconfirmed = draw_videos(run, rows, folder or directory)
        page = write_report(summary, source, folder, bundle=bundle)
    places = [f"Bundle: {bundle}"] if bundle else [f"Tables: {page.with_suffix('')}", f"Report: {page}"]
    for line in [*score_lines(summary), *places]:
        say(line)
    raise SystemExit(int(lost or unconfirmed > 0))
