"""Choosing a run's directory, and making sure that it holds this run or none."""

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.files import check_writable
from simwire_bus.stored.layout import RESULTS, RunDirectory, entries
from simwire_bus.stored.presence import Heartbeat, hosts_at_work
from simwire_bus.stored.records import Attempt, fields_of
from simwire_bus.stored.run import Run, differences
from simwire_bus.stored.versioned import write_record
from simwire_evidence.manifest import read_run
from simwire_harness.console import note
from simwire_node.attempts.ledger import Ledger
from simwire_node.spec.plan import Plan
from simwire_node.spec.resolve import with_earlier_versions

_ANOTHER = "Choose another --output-dir."
_OR_OVERWRITE = "Choose another --output-dir, or discard that run with --overwrite."


class Occupied(SimwireError):
    """Another command is running in a directory."""


def default_directory(run: Run, plan: Plan) -> Path:
    """A scored command always leads to the same directory, where --continue goes on. Others get a new one."""
    if run.profile is None:
        return Path("simwire-runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{run.track}-{run.run_id[:4]}").resolve()
    digest = hashlib.sha256(msgspec.json.encode(run.conditions())).hexdigest()[:8]
    name = f"{run.track}-seed{run.seed}-{digest}"
    return Path("AgentPolicies", run.profile, "results", plan.family.name, "raw", name).resolve()


def plan_to_continue(plan: Plan, root: Path | None) -> Plan:
    """The plan on that version of its track under which the stored run began."""
    for version in with_earlier_versions(plan) if plan.track.earlier else ():
        with suppress(SimwireError):
            stored = read_run(RunDirectory(root or default_directory(version.new_run(), version)))
            if stored.protocol_id == version.protocol_id:
                return version
    return plan


@contextmanager
def take_directory(
    plan: Plan, root: Path | None, check: Callable[[Path, list[Attempt]], None], *, overwrite: bool
) -> Iterator[tuple[RunDirectory, Run, Ledger]]:
    """Begin a run or take it up again, and keep other commands out of its directory meanwhile.

    `check` is given the directory and the earlier attempts before anything is written, and raises to refuse them. Once
    a run has a result, its run.json is never written again.
    """
    if overwrite and plan.settings.profile:
        raise UsageError("a scored attempt is never played again: leave out --overwrite, or choose another --profile")
    if notice := next(filter(None, map(plan.change_notice, plan.tasks)), None):
        advice = f"For a new run, give --track {plan.track.name} with no --continue or --manifest."
        raise UsageError(f"{notice}. {advice}")
    run = plan.new_run()
    directory = RunDirectory(root or default_directory(run, plan))
    ledger = Ledger.of(plan, directory)
    attempts = ledger.attempts(plan.slots)
    if plan.settings.profile:
        _check_budgets(run, attempts)
        if not _holds_results(directory):
            check(directory.root, attempts)
    with occupied(directory.root):
        if overwrite and _holds_results(directory):
            _discard(directory)
        if _holds_results(directory):
            attempts = ledger.attempts(plan.slots)  # a command may have ended since they were read
            run = _same_run(directory, run, attempts)
            check(directory.root, attempts)
        else:
            if directory.run_file.exists():
                _stored_run(directory)
            else:
                _refuse_foreign_files(directory)
            write_record(directory.run_file, run)
        yield directory, run, ledger
        ledger.tidy()


def discard_run(directory: RunDirectory) -> None:
    if directory.run_file.exists():
        with occupied(directory.root):
            _discard(directory)


@contextmanager
def take_merged_directory(plan: Plan, directory: RunDirectory) -> Iterator[Run]:
    """For a run that plays nothing, and so has no use for this machine's ledger. Any run there has its conditions."""
    with occupied(directory.root):
        if not _holds_results(directory) and not directory.run_file.exists():
            _refuse_foreign_files(directory)
            write_record(directory.run_file, plan.new_run())
        yield _stored_run(directory)


@contextmanager
def occupied(root: Path) -> Iterator[None]:
    """Keep other commands out of a directory meanwhile."""
    try:
        root.mkdir(parents=True, exist_ok=True)
        check_writable(root)
        handle = os.open(root, os.O_RDONLY)
    except OSError as error:
        raise SimwireError(f"cannot use {root} for the results ({error.strerror}). {_ANOTHER}") from None
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Occupied(f"another simwire is running in {root}: wait for it. {_ANOTHER}") from None
        with closing(Heartbeat(root / "run.lock")):  # on NFS, a folder's lock never reaches another host
            if hosts := hosts_at_work([root], note):
                raise Occupied(f"another simwire is running in {root}, on {hosts[0]}: wait for it. {_ANOTHER}")
            yield
    finally:
        os.close(handle)


def _holds_results(directory: RunDirectory) -> bool:
    """A run that never began an episode does not keep its directory."""
    folders = (directory.episodes, directory.journals, directory.ledger)
    files = (directory.summary_file, directory.root / "report.html", directory.root / "report")
    return any(map(entries, folders)) or any(path.exists() for path in files)


def _refuse_foreign_files(directory: RunDirectory) -> None:
    """What has a name that a run uses would be sent in its bundle, and deleted by --overwrite."""
    for path in (directory.root / name for name in RESULTS):
        if path.is_file() or entries(path):
            raise UsageError(f"{path} is not from a run, and a run needs that name. {_ANOTHER}")


def _stored_run(directory: RunDirectory) -> Run:
    try:
        return read_run(directory)
    except SimwireError as error:
        cause = f" ({error})" if directory.run_file.exists() else ""
        raise UsageError(f"{directory.root} holds files that a run would overwrite{cause}. {_ANOTHER}") from None


def _discard(directory: RunDirectory) -> None:
    """Only what a run writes. Its run.json stays until it is replaced, so that a second try can finish the job."""
    if profile := _stored_run(directory).profile:
        raise UsageError(f"{directory.root} holds the scored run of {profile}, which is never overwritten. {_ANOTHER}")
    for path in (directory.root / name for name in RESULTS):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _same_run(directory: RunDirectory, wanted: Run, attempts: list[Attempt]) -> Run:
    root, stored = directory.root, _stored_run(directory)
    advice = _ANOTHER if stored.profile or wanted.profile else _OR_OVERWRITE
    if not stored.schedule:
        raise UsageError(f"{root} holds a development node's episodes, and such a run is never continued. {advice}")
    old, new = (run.conditions() | {"geometry for the policy": run.settings.shows_geometry} for run in (stored, wanted))
    if different := differences(old, new):
        raise UsageError(f"{root} holds another run ({different}). {advice}")
    known = {attempt.claim.folder for attempt in attempts}
    if any(path.name not in known for folder in (directory.episodes, directory.journals) for path in entries(folder)):
        raise UsageError(f"{root} holds episodes that the ledger does not know: is SIMWIRE_HOME the same? {_ANOTHER}")
    return stored


def _check_budgets(run: Run, attempts: list[Attempt]) -> None:
    for attempt in attempts:
        if different := differences(
            fields_of(attempt.claim.budgets), fields_of(run.budgets_of(attempt.claim.slot.task))
        ):
            raise UsageError(
                f"the profile {run.profile} played {attempt.claim.slot.task} under other budgets ({different}), and "
                "such results are never merged. Use the same budgets, or another --profile."
            )
