"""Bundles on the command line: `report` and `compare` write them, and `verify` and `replay` take them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import click

from simwire_bus.errors import UsageError
from simwire_bus.stored.layout import RunDirectory
from simwire_harness.cli._options import NEW_FILE

bundle_option = click.option(
    "--bundle",
    type=NEW_FILE,
    metavar="FILE.zip",
    help="Write one file to send: the page, and all evidence but the PNGs.",
)


def page_folder(output_dir: Path | None, bundle: Path | None) -> AbstractContextManager[Path | None]:
    from simwire_harness.report.bundle import bundled

    if output_dir and bundle:
        raise UsageError("--bundle writes the page into that file alone: leave out --output-dir")
    return bundled(bundle) if bundle else nullcontext(output_dir)


def check_each(root: Path, named: Path, check: Callable[[RunDirectory, str], int]) -> int:
    """Check the run in `root`, or each run of a comparison's bundle, and return the worst status.

    `check` is also given a name for each of a comparison's runs, and otherwise an empty one.
    """
    from simwire_harness.check.bundle import runs_in
    from simwire_harness.console import say

    statuses = []
    for place, run in runs_in(root, named).items():
        if place:
            say(f"{place}:", "bold")
        statuses.append(check(run, place.replace("/", "-")))
    return max(statuses)
