"""The command `simwire demo`."""

import shlex
from pathlib import Path
from typing import Any

import click

from simwire_bus.stored.run import Settings
from simwire_harness.cli._options import FOLDER, given, overwrite_option


def _evaluate(options: dict[str, Any]) -> tuple[int, Path]:
    from simwire_harness.cli._again import command_caller
    from simwire_harness.cli._evaluating import evaluate_as_asked

    return evaluate_as_asked(options, command_caller("eval", options))


@click.command("demo")
@click.option("--track", default=Settings.track, metavar="NAME", help="Show this track's tasks.  [default: mt50]")
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="Where the results go.")
@overwrite_option
def demo_command(track: str, **where: Any) -> None:
    """Record the scripted expert on a few tasks."""
    from simwire_harness.console import say
    from simwire_node.spec.excerpt import groups_of
    from simwire_node.spec.family import find_track

    family, found = find_track(track)
    tasks = family.catalog.select(family.samples.get("demo", "all"), family.catalog.tasks)
    shown = [name for name in tasks if name in found.schedule.tasks] or [next(iter(found.schedule.tasks))]
    options = {"policy": "expert", "track": found.name, "tasks": ",".join(shown), "renderer": "raster", **given(where)}
    if groups_of(found):
        options |= {"instances": "0", "episodes": 1}
    elif found.schedule.max_episodes:
        options |= {"episodes": 1}
    status, root = _evaluate(options)
    say(f"Check the evidence with: simwire verify {shlex.quote(str(root))}")
    raise SystemExit(status)
