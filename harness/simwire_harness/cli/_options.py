"""Options that several commands share."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from simwire_bus.stored.files import user_path
from simwire_bus.stored.layout import owning_run
from simwire_harness.cli._parameter_file import load_parameters

F = TypeVar("F", bound=Callable[..., Any])


class _Seconds(click.FloatRange):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        if math.isnan(seconds):
            self.fail("it must be a number of seconds.", param, ctx)
        return seconds


class _Path(click.Path):
    """A path as it was typed: one that exists, to read, or else one to write at."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not str(value).strip():
            self.fail("the path is empty.", param, ctx)
        if "\0" in str(value):
            self.fail("a path cannot hold a NUL character.", param, ctx)
        path = super().convert(user_path(str(value)), param, ctx)
        if not self.exists and (run := owning_run(Path(str(path)))):
            self.fail(f"that would write among the files of the run in {run}: choose another path.", param, ctx)
        return path


SECONDS = _Seconds(0, 1e9, min_open=True)
COUNT = click.IntRange(1, 10**9)
FOLDER = _Path(file_okay=False, resolve_path=True, path_type=Path)
RUN = _Path(exists=True, resolve_path=True, path_type=Path)
FILE = _Path(exists=True, dir_okay=False, path_type=Path)  # not resolved: a pipe, such as /dev/stdin, has no real path
NEW_FILE = _Path(dir_okay=False, resolve_path=True, path_type=Path)

overwrite_option = click.option(
    "--overwrite", is_flag=True, default=False, help="Discard the unscored run that --output-dir holds, and start anew."
)


def _choice(*choices: str) -> click.Choice[str]:
    return click.Choice(choices, case_sensitive=False)


_SCHEDULE = [
    click.option("--track", metavar="NAME", help="The protocol; docs/reference/tracks.md lists them.  [default: mt50]"),
    click.option("--tasks", metavar="A,B|BUCKET|all", help="The tasks, in order.  [default: all]"),
    click.option("--schedule", type=_choice("fast", "full"), hidden=True),
    click.option("--seed", type=int, help="The simulator's seed.  [default: the track's; 4042 on mt50]"),
    click.option("--episodes", type=COUNT, metavar="N", help="Episodes a task, on the starvla and lerobot tracks."),
    click.option("--max-steps", type=COUNT, metavar="N", help="Lower the track's horizon, in controls."),
    click.option("--max-policy-calls", type=COUNT, metavar="N", help="End an episode after this many calls."),
    click.option("--replan-interval", type=COUNT, metavar="N", help="Run at most this many actions of a chunk."),
    click.option("--budget-mode", type=_choice("horizon"), help="The horizon binds, however many calls are left."),
    click.option("--episode-seconds", type=SECONDS, metavar="S", help="An episode's wall clock, on plus and adapt."),
    click.option("--task-seconds", type=SECONDS, metavar="S", help="A task's wall clock, on adapt."),
    click.option("--image-orientation", type=_choice("rot180", "native"), help="[default: the track's]"),
    click.option("--renderer", type=_choice("native", "raster"), help="OpenGL, or the CPU.  [default: native]"),
    click.option("--construction", type=_choice("cached", "literal"), help="literal is the slow reference reset."),
    click.option(
        "--evidence", type=_choice("frames", "video", "actions"), help="video: no PNGs. actions: no MP4s too."
    ),
    click.option("--clip-actions", is_flag=True, default=None, help="Clip actions in the policy host, and count it."),
    click.option("--oracle", is_flag=True, default=None, help="Show the policy privileged state. Never scored."),
    click.option("--geometry", is_flag=True, default=None, help="Record the true geometry of every transition."),
    click.option("--state-only-smoke", is_flag=True, default=None, help="Check the pipeline: no images, no score."),
    click.option("--profile", metavar="NAME", help="Score the run: each episode gets one attempt under this name."),
    click.option("--output-dir", type=FOLDER, metavar="DIR", help="Where the results go."),
    click.option(
        "--parameters",
        type=FILE,
        is_eager=True,
        expose_value=False,
        callback=load_parameters,
        help="A JSON file of these options. Flags win over it.",
    ),
]


def schedule_options(command: F) -> F:
    """Adds `output_dir`, and one argument for each field of Settings, which is None where nothing was given."""
    for option in reversed(_SCHEDULE):
        command = option(command)
    return command


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
