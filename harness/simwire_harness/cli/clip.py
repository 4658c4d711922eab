"""The command `simwire clip`."""

import math
from pathlib import Path

import click

from simwire_bus.errors import UsageError
from simwire_harness.cli._options import NEW_FILE, RUN

_EXAMPLES = """\b
Examples:
  simwire clip simwire-runs/RUN push-v3-0 push.gif
  simwire clip simwire-runs/RUN push-v3-0 push.mp4 --speed 0.125
"""


@click.command("clip", epilog=_EXAMPLES)
@click.argument("directory", type=RUN, metavar="DIR")
@click.argument("episode")
@click.argument("file", type=NEW_FILE, metavar="FILE.mp4|FILE.gif")
@click.option(
    "--speed",
    type=click.FloatRange(0.01, 16),
    metavar="X",
    help="1 is the task's own time.  [default: at most 20 controls a second, which is 0.25 on Meta-World]",
)
@click.option(
    "--camera",
    metavar="NAME",
    help="Whose video, or `composite` for all side by side.  [default: the first on the episode's page]",
)
def clip_command(directory: Path, episode: str, file: Path, speed: float | None, camera: str | None) -> None:
    """Save an episode as a slowed MP4 or a GIF, for a slide. Its last frame stays for a second."""
    from simwire_harness.console import say
    from simwire_harness.report.clip import write_clip

    if speed is not None and math.isnan(speed):
        raise UsageError("--speed must be a number")
    clip = write_clip(directory, episode, file, camera, speed)
    pace = f"at {clip.speed:g} times the task's speed" if clip.speed else "with only the frames that were recorded"
    say(f"Saved {clip.seconds:.1f} s of {clip.camera}, {pace}: {file}")
