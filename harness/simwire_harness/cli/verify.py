"""The command `simwire verify`."""

from pathlib import Path

import click

from simwire_harness.cli._bundle import check_each
from simwire_harness.cli._options import RUN


@click.command("verify", epilog="Example: simwire verify simwire-runs/RUN")
@click.argument("directory", type=RUN, metavar="DIR|BUNDLE.zip")
def verify_command(directory: Path) -> None:
    """Check a run's hashes, videos, events and summary.

    This shows that the files are whole and agree with each other. `simwire replay` shows that they are true.
    """
    from simwire_harness.check.verify import verify

    raise SystemExit(check_each(directory, lambda run, _: verify(run)))
