"""The option --bundle, which `report` and `compare` share."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import click

from simwire_bus.errors import UsageError
from simwire_harness.cli._options import NEW_FILE

bundle_option = click.option(
    "--bundle", type=NEW_FILE, metavar="FILE.zip", help="Write the page with its videos and tables into one file."
)


def page_folder(output_dir: Path | None, bundle: Path | None) -> AbstractContextManager[Path | None]:
    from simwire_harness.report.bundle import bundled

    if output_dir and bundle:
        raise UsageError("--bundle writes the page into that file alone: leave out --output-dir")
    return bundled(bundle) if bundle else nullcontext(output_dir)
