from pathlib import Path

import click

from simwire_harness._options import NEW_FILE

_EXAMPLES = """\b
Examples:
  simwire bank
  simwire bank --tasks push-v3 --output bank.json
"""


@click.command("bank", epilog=_EXAMPLES)
@click.option("--tasks", default="all", metavar="A,B|BUCKET|all", help="The tasks to rebuild.  [default: all]")
@click.option("--output", type=NEW_FILE, metavar="FILE", help="Save the result.")
def command(tasks: str, output: Path | None) -> None:
    """Rebuild the adapt track's bank from its seeds, and check it against the one that ships.

    Exits with 0 if they are the same, and otherwise with 1. The shipped bank is the only one that is ever played.
    """
    from simwire_bus._errors import SimwireError
    from simwire_bus._files import write_whole
    from simwire_harness._console import note, say
    from simwire_node._bank import differences, shipped_bank
    from simwire_node._plan import Settings, resolve
    from simwire_node._runtime import Runtime

    names = resolve(Settings(track="adapt", tasks=tasks, dev=True)).settings.tasks.split(",")
    Runtime("raster")
    from simwire_node._bank_recipe import build_bank  # it imports the simulator, which the runtime had to check first

    rebuilt = build_bank(names, lambda name: note(f"Rebuilding {name}"))
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        write_whole(output, rebuilt.to_json())
        say(f"Saved {output}, with the digest {rebuilt.sha256}")
    shipped = shipped_bank()
    if different := differences(rebuilt, shipped):
        raise SimwireError(f"this installation does not reproduce the bank. These differ: {'; '.join(different)}")
    episodes = sum(len(task.episodes) for task in rebuilt.tasks)
    say(f"Rebuilt {episodes} episodes, and they match the bank {shipped.sha256}", "green")
