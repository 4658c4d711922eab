"""The command `simwire verify`."""

from pathlib import Path

import click

from simwire_bus.stored.layout import RunDirectory
from simwire_harness.cli._options import RUN


@click.command("verify", epilog="Example: simwire verify simwire-runs/RUN")
@click.argument("directory", type=RUN, metavar="DIR")
def verify_command(directory: Path) -> None:
    """Check a run's hashes, videos, events and summary.

    This shows that the files are whole and agree with each other. `simwire replay` shows that they are true.
    """
    from simwire_harness.check.verify import verify

    raise SystemExit(verify(RunDirectory(directory)))
