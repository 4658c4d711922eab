"""The commands for writing a task."""

import time
from pathlib import Path
from typing import get_args

import click
import numpy as np

from simwire_bus.stored.files import write_whole
from simwire_node.families.piper import tasks
from simwire_node.families.piper.bank.recipe import draw_task
from simwire_node.families.piper.workbench.play import BuiltInPolicy, begin, control_seconds, play
from simwire_node.families.piper.workbench.sheet import contact_sheet, frame_seconds
from simwire_node.spec.adaptation import EPISODES
from simwire_pins.piper import BANK_FOLDER

_NAMES = sorted(path.stem for path in Path(tasks.__file__).parent.glob("[a-z]*.py"))
_TASK, _EPISODE = click.Choice(_NAMES), click.IntRange(0, EPISODES - 1)
_POLICY = click.option("--policy", type=click.Choice(get_args(BuiltInPolicy)), default="expert", show_default=True)


@click.group()
def main() -> None:
    """Try a task while you write it. Episodes 0 to 14 are of the first instance, and 10 to 14 are its exams."""


@main.command("play")
@click.argument("name", type=_TASK)
@click.argument("episodes", type=_EPISODE, nargs=-1)
@_POLICY
def play_command(name: str, episodes: tuple[int, ...], policy: BuiltInPolicy) -> None:
    """Play some episodes, by default the first exam of each instance, and print how each went."""
    for number in episodes or (10, 25, 40):
        task, began = begin(name, number), time.process_time()
        count = sum(1 for _ in play(task, policy))
        grade = f"{task.points:g} points, {'success' if task.success else 'no success'} ({task.reason or 'stopped'})"
        click.echo(f"{name}-{number}: {grade}, {count} controls, {time.process_time() - began:.2f} s of CPU")


@main.command("sheet")
@click.argument("name", type=_TASK)
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--episode", type=_EPISODE, default=10, show_default=True)
@click.option("--rows", type=click.IntRange(1, 20), default=5, show_default=True, help="1 shows the start alone.")
@click.option("--at", type=click.FloatRange(0), multiple=True, help="Show this second instead. May be repeated.")
@click.option("--shrink", type=click.IntRange(1, 4), default=2, show_default=True)
@click.option("--renderer", type=click.Choice(["raster", "native"]), default="raster", show_default=True)
@_POLICY
def sheet_command(
    name: str,
    output: Path,
    episode: int,
    rows: int,
    at: tuple[float, ...],
    shrink: int,
    renderer: str,
    policy: BuiltInPolicy,
) -> None:
    """Save a picture of evenly spaced moments of an episode, from outside and from the robot's cameras."""
    task = begin(name, episode)
    start, actions = task.save(), list(play(task, policy)) if rows > 1 else []
    chosen = [second * task.HZ for second in at] or np.linspace(0, len(actions), rows).tolist()
    task.restore(start)
    moments = []
    for control in sorted(min(round(control), len(actions)) for control in chosen):
        for action in actions[task.controls : control]:
            task.step(action)
        moments.append(task.save())
    contact_sheet(task, moments, renderer, shrink).save(output)
    cost = f"{1000 * frame_seconds(task, moments):.1f} ms of CPU, and a control lasts {1000 // task.HZ} ms"
    click.echo(f"Saved {output}. Under raster, the robot's cameras take {cost}.")


@main.command("cost")
@click.argument("name", type=_TASK)
@click.option("--episode", type=_EPISODE, default=10, show_default=True)
def cost_command(name: str, episode: int) -> None:
    """Compare the processor time of the witness's controls with that of their bare physics steps."""
    control, bare = control_seconds(begin(name, episode))
    click.echo(f"A control takes {1e6 * control:.0f} us, {control / bare:.2f} times its bare mj_step calls.")


@main.command("freeze")
@click.argument("names", type=_TASK, nargs=-1)
def freeze_command(names: tuple[str, ...]) -> None:
    """Write some tasks' files of the bank, by default all. This changes the track's protocol ID."""
    for name in names or _NAMES:
        write_whole(path := BANK_FOLDER / f"{name}.json", draw_task(name).to_json())
        click.echo(f"Saved {path}")


if __name__ == "__main__":
    main()
