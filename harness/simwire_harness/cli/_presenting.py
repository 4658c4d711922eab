"""Commands that show what there is, or pass it on."""

from pathlib import Path

import click

from simwire_bus.errors import require_extra
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import Settings
from simwire_harness.cli._options import FOLDER, RUN

_EXPORT_EXAMPLES = "Example: simwire export simwire-runs/RUN --format lerobot --successes-only --output-dir my-dataset"


@click.command("report", epilog="Example: simwire report simwire-runs/RUN")
@click.argument("directory", type=RUN, metavar="DIR")
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="Write there, as for a run that is read-only.")
@click.option(
    "--videos",
    type=click.Choice(["failed", "all"], case_sensitive=False),
    help="Draw the videos that --evidence actions did not keep: of the episodes that did not succeed, or of all.",
)
def report_command(directory: Path, output_dir: Path | None, videos: str | None) -> None:
    """Write a run's report.html, and its tables as CSV, Markdown and LaTeX.

    Every evaluation ends by doing so. The page works offline, and plays the videos where they lie.
    """
    from simwire_harness.console import say
    from simwire_harness.report.run_page import write_report
    from simwire_harness.report.terminal import score_lines
    from simwire_harness.results.summary import read_summary

    summary = read_summary(RunDirectory(directory))
    unconfirmed = 0
    if videos:
        from simwire_harness.check.replay.whole_run import draw_videos

        rows = [row for row in summary.episodes if videos == "all" or not row.success]
        unconfirmed = draw_videos(RunDirectory(directory), rows, output_dir or directory)
    page = write_report(summary, directory, output_dir)
    for line in score_lines(summary):
        say(line)
    say(f"Tables: {page.with_suffix('')}")
    say(f"Report: {page}")
    raise SystemExit(int(unconfirmed > 0))


@click.command("compare", epilog="Example: simwire compare simwire-runs/BEFORE simwire-runs/AFTER")
@click.argument("first", type=RUN, metavar="A")
@click.argument("second", type=RUN, metavar="B")
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="Where the page goes.  [default: under simwire-runs]")
def compare_command(first: Path, second: Path, output_dir: Path | None) -> None:
    """Compare two runs episode by episode: B minus A, an exact paired test, and videos side by side.

    Both must have the same protocol, seed, budgets and episodes. Exits with 1 if either is incomplete.
    """
    from simwire_harness.console import say
    from simwire_harness.report.compare_page import Side, write_comparison
    from simwire_harness.report.terminal import show_comparison
    from simwire_harness.results.comparison import compare
    from simwire_harness.results.summary import read_summary

    a, b = (Side(read_summary(RunDirectory(root)), root) for root in (first, second))
    comparison = compare(a.summary, b.summary)
    show_comparison(comparison, a, b)
    say(f"Comparison: {write_comparison(comparison, a, b, output_dir)}")
    raise SystemExit(0 if comparison.complete else 1)


@click.command("export", epilog=_EXPORT_EXAMPLES)
@click.argument("directory", type=RUN, metavar="DIR")
@click.option(
    "--format",
    type=click.Choice(["lerobot"], case_sensitive=False),
    default="lerobot",
    expose_value=False,
    help="A LeRobot v3.0 dataset.  [default: lerobot]",
)
@click.option("--successes-only", is_flag=True, help="Leave out the episodes that did not succeed.")
@click.option(
    "--privileged", is_flag=True, help="Add the simulator's whole observation, the reward and the success flag."
)
@click.option("--image-key", metavar="KEY", help="The feature for a track's only camera.  [default: observation.image]")
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="A new or empty folder.  [default: DIR-lerobot]")
def export_command(
    directory: Path, successes_only: bool, privileged: bool, image_key: str | None, output_dir: Path | None
) -> None:
    """Write a run's episodes as training data.

    The dataset holds the actions, the instruction, and what the track lets a policy see.
    """
    require_extra("export", "pandas", "pyarrow")
    from simwire_harness.console import counted, say, some_of, warn
    from simwire_harness.export import Export

    export, folder = Export(successes_only, privileged, image_key), output_dir or Path(f"{directory}-lerobot")
    export.write(RunDirectory(directory), folder)
    for reason, names in export.left_out.items():
        say(f"Left out, because {reason}: {some_of(names, 5)}", "yellow")
    for warning in export.warnings:
        warn(warning)
    say(f"Exported {counted(len(export.episodes), 'episode')}, {counted(export.frames, 'frame')}: {folder}")


@click.command("tasks")
@click.option("--track", default=Settings.track, metavar="NAME", help="List this track's.  [default: mt50]")
def tasks_command(track: str) -> None:
    """List the tasks, with their buckets, instructions and aliases."""
    from simwire_node.spec.family import find_track

    family, found = find_track(track)
    aliases = {name: f"  (also {alias})" for alias, name in family.catalog.aliases.items()}
    width = max(map(len, found.schedule.tasks))
    for task in found.schedule.tasks.values():
        click.echo(f"{task.name:{width}}  {task.bucket:9}  {task.instruction}{aliases.get(task.name, '')}")
    if family.catalog.sets:
        click.echo(f"Sets for --tasks: {', '.join(family.catalog.sets)}", err=True)
