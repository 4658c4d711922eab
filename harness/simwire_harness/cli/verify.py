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
    from simwire_harness.check.bundle import comparison_problems, is_comparison, unpacked
    from simwire_harness.check.verify import Findings, verify
    from simwire_harness.console import say

    with unpacked(directory) as root:
        status = check_each(root, directory, lambda run, _: verify(run))
        if is_comparison(root) and not status:
            Findings(problems=(problems := list(comparison_problems(root)))).show()
            if not (status := int(bool(problems))):
                say("Verified: the comparison's page and tables", "green")
    raise SystemExit(status)
