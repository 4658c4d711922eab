import click


@click.command("tasks")
def command() -> None:
    """List the 50 tasks, with their buckets, instructions and aliases."""
    from simwire_pins._catalog import ALIASES, TASKS

    aliases = {name: f"  (also {alias})" for alias, name in ALIASES.items()}
    width = max(map(len, TASKS))
    for task in TASKS.values():
        click.echo(f"{task.name:{width}}  {task.bucket:9}  {task.instruction}{aliases.get(task.name, '')}")
