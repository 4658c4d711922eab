"""Commands that show what there is, or pass it on."""

import math
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import click

from simwire_bus.errors import UsageError, require_extra
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import Settings
from simwire_harness.cli._options import FOLDER, NEW_FILE, RUN

_EXPORT_EXAMPLES = "Example: simwire export simwire-runs/RUN --format lerobot --successes-only --output-dir my-dataset"
_REPORT_EXAMPLES = """\b
Examples:
  simwire report simwire-runs/RUN
  simwire report simwire-runs/RUN --bundle for-review.zip
"""
_COMPARE_EXAMPLES = """\b
Examples:
  simwire compare simwire-runs/BEFORE simwire-runs/AFTER
  simwire compare checkpoints/* --along step
  simwire compare old-1 old-2 new-1 new-2 --label old --label old --label new --label new
"""
_CLIP_EXAMPLES = """\b
Examples:
  simwire clip simwire-runs/RUN push-v3-0 push.gif
  simwire clip simwire-runs/RUN push-v3-0 push.mp4 --speed 0.125
"""
_bundle_option = click.option(
    "--bundle", type=NEW_FILE, metavar="FILE.zip", help="Write the page with its videos and tables into one file."
)


def _place(output_dir: Path | None, bundle: Path | None) -> AbstractContextManager[Path | None]:
    from simwire_harness.report.bundle import bundled

    if output_dir and bundle:
        raise UsageError("--bundle writes the page into that file alone: leave out --output-dir")
    return bundled(bundle) if bundle else nullcontext(output_dir)


@click.command("report", epilog=_REPORT_EXAMPLES)
@click.argument("directory", type=RUN, metavar="DIR")
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="Write there, as for a run that is read-only.")
@_bundle_option
@click.option(
    "--videos",
    type=click.Choice(["failed", "all"], case_sensitive=False),
    help="Draw the videos that --evidence actions did not keep: of the episodes that did not succeed, or of all.",
)
def report_command(directory: Path, output_dir: Path | None, bundle: Path | None, videos: str | None) -> None:
    """Write a run's report.html, and its tables as CSV, Markdown and LaTeX.

    Every evaluation ends by doing so. The page works offline, and plays the videos where they lie.
    """
    from simwire_harness.console import say
    from simwire_harness.report.run_page import write_report
    from simwire_harness.report.terminal import score_lines
    from simwire_harness.results.summary import read_summary

    summary = read_summary(RunDirectory(directory))
    unconfirmed = 0
    with _place(output_dir, bundle) as folder:
        if videos:
            from simwire_harness.check.replay.whole_run import draw_videos

            rows = [row for row in summary.episodes if videos == "all" or not row.success]
            unconfirmed = draw_videos(RunDirectory(directory), rows, folder or directory)
        page = write_report(summary, directory, folder, link_videos=bool(bundle))
    places = [f"Bundle: {bundle}"] if bundle else [f"Tables: {page.with_suffix('')}", f"Report: {page}"]
    for line in [*score_lines(summary), *places]:
        say(line)
    raise SystemExit(int(unconfirmed > 0))


@click.command("compare", epilog=_COMPARE_EXAMPLES)
@click.argument("runs", type=RUN, metavar="A B [C...]", nargs=-1, required=True)
@click.option("--label", "labels", multiple=True, metavar="TEXT", help="One for each run. Runs with one label pool.")
@click.option("--baseline", metavar="LABEL|DIR", help="What the others are held against.  [default: the first row]")
@click.option("--along", metavar="ARGUMENT", help="Order the runs by this policy argument, and plot along it.")
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="Where the page goes.  [default: under simwire-runs]")
@_bundle_option
@click.option("--copy-videos", is_flag=True, help="Give the page copies of the videos, and not hard links to them.")
def compare_command(runs: tuple[Path, ...], output_dir: Path | None, bundle: Path | None, **options: Any) -> None:
    """Compare runs episode by episode: each one's difference from a baseline, a paired test, and videos side by side.

    The runs may differ in the policy, or in the conditions, or in the renderer, and must share the rest of the
    protocol, the seeds, the budgets and the episodes. Exits with 1 if any is incomplete.
    """
    from simwire_harness.cli._comparing import compare_runs
    from simwire_harness.console import say

    with _place(output_dir, bundle) as folder:
        status, page = compare_runs(runs, folder, **options)
    say(f"Bundle: {bundle}" if bundle else f"Comparison: {page}")
    raise SystemExit(status)


@click.command("clip", epilog=_CLIP_EXAMPLES)
@click.argument("directory", type=RUN, metavar="DIR")
@click.argument("episode")
@click.argument("file", type=NEW_FILE, metavar="FILE.mp4|FILE.gif")
@click.option(
    "--speed",
    type=click.FloatRange(0.01, 16),
    metavar="X",
    help="1 is the task's own time.  [default: at most 20 controls a second, which is 0.25 on Meta-World]",
)
@click.option("--camera", metavar="NAME", help="Whose video.  [default: the first on the episode's page]")
def clip_command(directory: Path, episode: str, file: Path, speed: float | None, camera: str | None) -> None:
    """Save an episode as a slowed MP4 or a GIF, for a slide. Its last frame stays for a second."""
    from simwire_harness.console import say
    from simwire_harness.report.clip import write_clip

    if speed is not None and math.isnan(speed):
        raise UsageError("--speed must be a number")
    clip = write_clip(directory, episode, file, camera, speed)
    pace = f"at {clip.speed:g} times the task's speed" if clip.speed else "with only the frames that were recorded"
    say(f"Saved {clip.seconds:.1f} s of {clip.camera}, {pace}: {file}")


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
