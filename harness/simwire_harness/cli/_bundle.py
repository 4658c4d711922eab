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


def copy_for_bundle(run: Path, copy: Path) -> Path:
    """Put a run into a bundle's folder, and warn if its reader would find fault with it."""
    from simwire_harness.check.verify import verify_run
    from simwire_harness.console import warn
    from simwire_harness.report.bundle import copy_evidence
    from simwire_harness.results.summary import read_summary

    read_summary(RunDirectory(run))
    copy_evidence(RunDirectory(run), RunDirectory(copy))
    if problems := verify_run(RunDirectory(copy), decode=False, keep_episodes=False).problems:
        warn(f"the bundle will not verify: {problems[0].replace(str(copy), str(run))}")
    return copy


def check_each(path: Path, check: Callable[[RunDirectory, Path], int]) -> int:
    """Check the run at a path, or each run of a bundle, and return the worst status.

    `check` is also given the path after which to name a folder that it writes.
    """
    from simwire_harness.console import say
    from simwire_harness.report.bundle import runs_in

    statuses, beside = [], path.with_suffix("") if path.is_file() else path
    with runs_in(path) as runs:
        for name, run in runs.items():
            if name:
                say(f"{name}:", "bold")
            statuses.append(check(run, Path(f"{beside}-{name.replace('/', '-')}") if name else beside))
    return max(statuses)
