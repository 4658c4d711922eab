"""The command `simwire replay`."""

import os
from pathlib import Path

import click

from simwire_bus.errors import UsageError
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import RendererName
from simwire_harness.cli._bundle import check_each
from simwire_harness.cli._options import FOLDER, RUN

_EXAMPLES = """\b
Examples:
  simwire replay simwire-runs/RUN
  simwire replay simwire-runs/RUN --pixels
  simwire replay simwire-runs/RUN --restore-frames --output-dir with-frames
  simwire replay simwire-runs/RUN --tasks push-v3 --episode 0 --camera topview --output-dir from-above
"""


@click.command("replay", epilog=_EXAMPLES)
@click.argument("directory", type=RUN, metavar="DIR|BUNDLE.zip")
@click.option("--tasks", metavar="A,B|BUCKET|all", help="Replay only these tasks.")
@click.option("--episode", type=click.IntRange(0), metavar="N", help="Replay only this episode of a task, from 0.")
@click.option("--pixels", is_flag=True, help="Also draw every frame again, and compare it with the record.")
@click.option("--restore-frames", is_flag=True, help="Copy the run, with the PNGs that it lacks.")
@click.option("--camera", metavar="NAME", help="Film the episodes from this camera, as MP4 and PNGs.")
@click.option(
    "--renderer", type=click.Choice(["native", "raster"], case_sensitive=False), help="To draw.  [default: the run's]"
)
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="A new directory.  [default: one beside the run]")
@click.option("--workers", type=click.IntRange(1, 1024), metavar="N", help="Processes.  [default: one a core, to 16]")
def replay_command(
    directory: Path,
    tasks: str | None,
    episode: int | None,
    pixels: bool,
    restore_frames: bool,
    camera: str | None,
    renderer: RendererName | None,
    output_dir: Path | None,
    workers: int | None,
) -> None:
    """Run a run's recorded actions again, and confirm its outcomes.

    Fresh processes must arrive at each recorded outcome and final state exactly. The run itself is never changed.
    Exits with 0 if all is confirmed, with 2 for bad usage, and otherwise with 1.
    """
    from simwire_harness.check.bundle import unpacked
    from simwire_harness.check.replay.episode import ReplayRequest
    from simwire_harness.check.replay.whole_run import Selection, replay

    if camera is not None and (pixels or restore_frames):
        raise UsageError("--camera draws other frames than the run's: leave out --pixels and --restore-frames")
    if restore_frames and renderer:
        raise UsageError("only the run's own renderer can restore its frames: leave out --renderer")
    if output_dir and camera is None and not restore_frames:
        raise UsageError("--output-dir is for what --restore-frames or --camera writes: give one of them")
    if renderer and camera is None and not pixels:
        raise UsageError("--renderer is for what --pixels or --camera draws: give one of them")

    def check(run: RunDirectory, name: str) -> int:
        root, output = str(run.root), str(output_dir / name) if output_dir else None
        beside = directory.with_suffix("") if directory.is_file() else directory
        beside = Path(f"{beside}-{name}") if name else beside
        if camera is not None:
            request = ReplayRequest(root, "film", renderer, camera, output)
        elif restore_frames:
            request = ReplayRequest(root, "restore", output=output or f"{beside}-frames")
        else:
            request = ReplayRequest(root, "pixels" if pixels else "physics", renderer)
        return replay(request, Selection(tasks, episode), workers or min(os.cpu_count() or 1, 16), beside)

    with unpacked(directory) as folder:
        raise SystemExit(check_each(folder, directory, check))
