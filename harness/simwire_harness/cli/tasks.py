"""The command `simwire tasks`."""

import click

from simwire_bus.stored.run import Settings


@click.command("tasks")
@click.option("--track", default=Settings.track, metavar="NAME", help="List this track's.  [default: mt50]")
def tasks_command(track: str) -> None:
    """List the tasks, with their buckets, instructions and aliases."""
    from simwire_node.spec.family import find_track

    family, found = find_track(track)
    aliases = {name: f"  (also {alias})" for alias, name in family.catalog.aliases.items()}
    width = max(map(len, found.schedule.tasks))
    for task in found.schedule.tasks.values():
        if short_name := family.catalog.short_names.get(task.name):
            click.echo(f"{short_name:17} {task.name}")
        else:
            click.echo(f"{task.name:{width}}  {task.bucket:9}  {task.instruction}{aliases.get(task.name, '')}")
    if family.catalog.sets:
        click.echo(f"Sets for --tasks: {', '.join(family.catalog.sets)}", err=True)
