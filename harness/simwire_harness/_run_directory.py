"""Choosing a run's directory, and making sure that it holds this run or none."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec

from simwire_bus._errors import SimwireError, UsageError
from simwire_bus._layout import RunDirectory, entries
from simwire_bus._records import Attempt, PolicyIdentity, Run
from simwire_bus._stored import write_record
from simwire_evidence._manifest import read_run
from simwire_harness._conditions import conditions, differences, new_run
from simwire_node._ledger import Ledger
from simwire_node._plan import Plan

_ANOTHER = "Choose another --output-dir."


def default_directory(run: Run) -> Path:
    """A scored command always leads to the same directory, and so goes on where it stopped. Others get a new one."""
    if run.profile is None:
        return Path("simwire-runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{run.track}-{run.run_id[:4]}").resolve()
    digest = hashlib.sha256(msgspec.json.encode(conditions(run))).hexdigest()[:8]
    name = f"{run.track}-seed{run.seed}-{digest}"
    return Path("AgentPolicies", run.profile, "results", "metaworld", "raw", name).resolve()


@contextmanager
def open_run(plan: Plan, root: Path | None, policy: PolicyIdentity | None) -> Iterator[tuple[RunDirectory, Run]]:
    """Begin a run or take it up again, and keep other commands out of its directory meanwhile."""
    run = new_run(plan)
    directory = RunDirectory(root or default_directory(run))
    ledger = Ledger.of(plan, directory)
    attempts = ledger.attempts(plan.slots)
    if plan.settings.profile:
        _check_budgets(run, attempts)
    with _occupied(directory.root):
        if _holds_results(directory):
            run = replace(_same_run(directory, run, attempts, policy), settings=run.settings)
        elif directory.run_file.exists():
            _stored_run(directory)
        write_record(directory.run_file, run)
        yield directory, run
        ledger.tidy()


@contextmanager
def _occupied(root: Path) -> Iterator[None]:
    try:
        root.mkdir(parents=True, exist_ok=True)
        handle = os.open(root, os.O_RDONLY)
    except OSError as error:
        raise SimwireError(f"cannot use {root} for the results ({error.strerror}). {_ANOTHER}") from None
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SimwireError(f"another simwire is running in {root}: wait for it. {_ANOTHER}") from None
        yield
    finally:
        os.close(handle)


def _holds_results(directory: RunDirectory) -> bool:
    """A run that never began an episode does not keep its directory."""
    folders = (directory.episodes, directory.journals, directory.ledger)
    files = (directory.summary_file, directory.root / "report.html", directory.root / "report")
    return any(map(entries, folders)) or any(path.exists() for path in files)


def _stored_run(directory: RunDirectory) -> Run:
    try:
        return read_run(directory)
    except SimwireError as error:
        cause = f" ({error})" * directory.run_file.exists()
        raise UsageError(f"{directory.root} holds files that a run would overwrite{cause}. {_ANOTHER}") from None


def _same_run(directory: RunDirectory, wanted: Run, attempts: list[Attempt], policy: PolicyIdentity | None) -> Run:
    root, stored = directory.root, _stored_run(directory)
    if not stored.schedule:
        raise UsageError(f"{root} holds a development node's episodes, and such a run is never continued. {_ANOTHER}")
    if different := differences(conditions(stored), conditions(wanted)):
        raise UsageError(f"{root} holds another run ({different}). {_ANOTHER}")
    others = {attempt.claim.policy for attempt in attempts} - {policy, None}
    if policy and others and wanted.profile is None:
        raise UsageError(f"{root} holds a run of another policy, or of other code or arguments. {_ANOTHER}")
    known = {attempt.claim.folder for attempt in attempts}
    if any(path.name not in known for folder in (directory.episodes, directory.journals) for path in entries(folder)):
        raise UsageError(f"{root} holds episodes that the ledger does not know: is SIMWIRE_HOME the same? {_ANOTHER}")
    return stored


def _check_budgets(run: Run, attempts: list[Attempt]) -> None:
    for attempt in attempts:
        if different := differences(vars(attempt.claim.budgets), vars(run.budgets)):
            raise UsageError(
                f"the profile {run.profile} played {attempt.claim.slot.task} under other budgets ({different}), and "
                "such results are never merged. Use the same budgets, or another --profile."
            )
