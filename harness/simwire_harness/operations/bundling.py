"""Putting a run into a bundle, for `report` and `compare`."""

from pathlib import Path

from simwire_bus.stored.layout import RunDirectory
from simwire_harness.check.verify import verify_run
from simwire_harness.console import warn
from simwire_harness.report.bundle import copy_evidence
from simwire_harness.results.summary import read_summary


def copy_for_bundle(run: Path, copy: Path) -> Path:
    """Put a run into a bundle's folder, and warn if its reader would find fault with it."""
    read_summary(RunDirectory(run))
    copy_evidence(RunDirectory(run), RunDirectory(copy))
    if problems := verify_run(RunDirectory(copy), decode=False, keep_episodes=False).problems:
        warn(f"the bundle will not verify: {problems[0].replace(str(copy), str(run))}")
    return copy
