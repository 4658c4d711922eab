"""The command `simwire bank`."""

from pathlib import Path

import click

from simwire_harness.cli._options import NEW_FILE

_EXAMPLES = """\b
Examples:
  simwire bank
  simwire bank --tasks push-v3 --output bank.json
  simwire bank --track piper
"""


@click.command("bank", epilog=_EXAMPLES)
@click.option("--track", default="adapt", metavar="adapt|piper", help="Whose bank.  [default: adapt]")
@click.option("--tasks", default="all", metavar="A,B|BUCKET|all", help="The tasks to rebuild.  [default: all]")
@click.option("--output", type=NEW_FILE, metavar="FILE", help="Save the result.")
def bank_command(track: str, tasks: str, output: Path | None) -> None:
    """Rebuild a track's bank from its seeds, and check it against the one that ships.

    Exits with 0 if they are the same, and otherwise with 1. The shipped bank is the only one that is ever scored.
    """
    from simwire_harness.check.installation import rebuild_bank

    rebuild_bank(track, tasks, output)
