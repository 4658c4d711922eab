from pathlib import Path

import click

from simwire_harness._options import FOLDER, RUN


@click.command("report", epilog="Example: simwire report simwire-runs/RUN")
@click.argument("directory", type=RUN, metavar="DIR")
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="Write there, as for a run that is read-only.")
def command(directory: Path, output_dir: Path | None) -> None:
    """Write a run's report.html, and its tables as CSV, Markdown and LaTeX.

    Every evaluation ends by doing so. The page works offline, and plays the videos where they lie.
    """
    from simwire_harness._console import say
    from simwire_harness._report._run import load_summary, write_report
    from simwire_harness._table import score_lines

    summary = load_summary(directory)
    page = write_report(summary, directory, output_dir)
    for line in score_lines(summary):
        say(line)
    say(f"Tables: {page.with_suffix('')}")
    say(f"Report: {page}")
