"""The command `simwire merge`."""

from pathlib import Path

import click

from simwire_harness.cli._options import FOLDER, RUN

_EXAMPLES = """\b
Examples:
  simwire eval --policy my_policy:Policy --shard 0/2 --output-dir shards/0
  simwire eval --policy my_policy:Policy --shard 1/2 --output-dir shards/1
  simwire merge shards/* --output-dir run
"""


@click.command("merge", epilog=_EXAMPLES)
@click.argument("directories", type=RUN, metavar="DIR...", nargs=-1, required=True)
@click.option("--output-dir", type=FOLDER, metavar="OUT", required=True, help="Where the whole run goes.")
def merge_command(directories: tuple[Path, ...], output_dir: Path) -> None:
    """Join the shards of a run into one that stands alone. Merging into the same folder again adds what is new.

    Exits with 1 if the whole is incomplete, and with 2 if the parts do not belong together.
    """
    from simwire_harness.run.merge import merge

    raise SystemExit(merge(directories, output_dir))
