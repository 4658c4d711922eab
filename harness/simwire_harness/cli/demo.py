"""The command `simwire demo`."""

import shlex
from pathlib import Path

import click

from simwire_bus.flags import flags_of
from simwire_bus.options import Options
from simwire_harness.cli._options import FOLDER


@click.command("demo")
@click.option("--track", default=Options.track, metavar="NAME", help="Show this track's tasks.  [default: mt50]")
@click.option("--output-dir", type=FOLDER, metavar="DIR", help=flags_of(Options)["output_dir"].help)
@click.option("--overwrite", is_flag=True, help=flags_of(Options)["overwrite"].help)
def demo_command(track: str, output_dir: Path | None, overwrite: bool) -> None:
    """Record the scripted expert on a few tasks."""
    from simwire_harness.cli._again import command_caller
    from simwire_harness.console import say
    from simwire_harness.operations.evaluating import evaluate_as_asked
    from simwire_node.spec.excerpt import groups_of
    from simwire_node.spec.family import find_track

    family, found = find_track(track)
    tasks = family.catalog.select(family.samples.get("demo", "all"), family.catalog.tasks)
    shown = [name for name in tasks if name in found.schedule.tasks] or [next(iter(found.schedule.tasks))]
    renderer = "raster" if "raster" in family.graphics.renderers else "native"
    options = Options().updated({"policy": "expert", "track": found.name, "tasks": shown, "renderer": renderer})
    options = options.updated({"output_dir": output_dir, "overwrite": overwrite})
    if groups_of(found):
        options = options.updated({"instances": 0, "episodes": 1})
    elif found.schedule.max_episodes:
        options = options.updated({"episodes": 1})
    status, root = evaluate_as_asked(options, command_caller("eval", options.stated()))
    say(f"Check the evidence with: simwire verify {shlex.quote(str(root))}")
    raise SystemExit(status)
