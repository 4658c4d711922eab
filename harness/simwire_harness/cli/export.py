"""The command `simwire export`."""

from pathlib import Path

import click

from simwire_bus.errors import require_extra
from simwire_bus.stored.layout import RunDirectory
from simwire_harness.cli._options import FOLDER, RUN

_EXAMPLES = "Example: simwire export simwire-runs/RUN --format lerobot --successes-only --output-dir my-dataset"


@click.command("export", epilog=_EXAMPLES)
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
@click.option("--scored-goals", is_flag=True, help="Also export episodes on the goals that the track is scored on.")
@click.option("--image-key", metavar="KEY", help="The feature for a track's only camera.  [default: observation.image]")
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="A new or empty folder.  [default: DIR-lerobot]")
def export_command(
    directory: Path,
    successes_only: bool,
    privileged: bool,
    scored_goals: bool,
    image_key: str | None,
    output_dir: Path | None,
) -> None:
    """Write a run's episodes as training data.

    The dataset holds the actions, the instruction, and what the track lets a policy see.
    """
    require_extra("export", "pandas", "pyarrow")
    from simwire_harness.console import counted, say, some_of, warn
    from simwire_harness.export import Export

    export = Export(successes_only, privileged, image_key, scored_goals)
    folder = output_dir or Path(f"{directory}-lerobot")
    export.write(RunDirectory(directory), folder)
    for reason, names in export.left_out.items():
        say(f"Left out, because {reason}: {some_of(names, 5)}", "yellow")
    for warning in export.warnings:
        warn(warning)
    say(f"Exported {counted(len(export.episodes), 'episode')}, {counted(export.frames, 'frame')}: {folder}")
