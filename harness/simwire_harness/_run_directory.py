"""Choosing a run's directory, and making sure that it holds this run or none."""

import fcntl
import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from simwire_bus._errors import SimwireError, UsageError
from simwire_bus._layout import RunDirectory
from simwire_bus._records import FORMAT_VERSION, Attempt, PolicyIdentity, Run, now
from simwire_bus._stored import write_record
from simwire_evidence._manifest import read_run
from simwire_node._ledger import Ledger
from simwire_node._plan import Plan, Settings, resolve

_BYTES_A_PIXEL = {"png": 0.85, "depth": 2.0, "video": 0.05}
_EVENT_BYTES_A_CONTROL = 1500
_UNLIMITED_CONTROLS = 2000
_ANOTHER = "Choose another --output-dir."


def new_run(plan: Plan) -> Run:
    return Run(
        format_version=FORMAT_VERSION,
        run_id=secrets.token_hex(8),
        created=now(),
        track=plan.track.name,
        protocol_id=plan.protocol_id,
        profile=plan.settings.profile,
        seed=plan.seed,
        budgets=plan.budgets,
        schedule=plan.slots,
        settings=msgspec.to_builtins(plan.settings),
    )


def plan_of(run: Run, **changes: Any) -> Plan:
    """The conditions of a stored run, set up again. Refused if this installation would make them differently."""
    try:
        settings = msgspec.convert(run.settings, Settings)
    except msgspec.ValidationError as error:
        raise SimwireError(f"the settings in run.json are damaged: {error}") from None
    plan = resolve(settings)
    if different := differences(conditions(run), conditions(new_run(plan))):
        raise SimwireError(f"this simwire cannot set up the run's conditions again: it states {different}")
    if plan.slots != run.schedule:
        raise SimwireError("this simwire cannot set up the run's conditions again: the episodes' conditions differ")
    return resolve(replace(settings, **changes)) if changes else plan


def default_directory(run: Run) -> Path:
    """A scored command always leads to the same directory, and so goes on where it stopped. Others get a new one."""
    if run.profile is None:
        return Path("simwire-runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{run.track}-{run.run_id[:4]}").resolve()
    digest = hashlib.sha256(msgspec.json.encode(conditions(run))).hexdigest()[:8]
    name = f"{run.track}-seed{run.seed}-{digest}"
    return Path("AgentPolicies", run.profile, "results", "metaworld", "raw", name).resolve()


def conditions(run: Run) -> dict[str, object]:
    """What two runs must share for their results to be merged."""
    return {
        "protocol": run.protocol_id,
        "profile": run.profile and run.profile.casefold(),
        "seed": run.seed,
        **vars(run.budgets),
        "schedule": [slot.name for slot in run.schedule],
    }


def differences(first: dict[str, object], second: dict[str, object]) -> str:
    """The keys on which two sets of conditions differ, with both values where they are short."""
    return "; ".join(
        f"{key} differs" if isinstance(first[key], list) else f"{key} {first[key]}, not {second[key]}"
        for key in first
        if first[key] != second[key]
    )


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
            run = _same_run(directory, run, attempts, policy)
        else:
            write_record(directory.run_file, run)
        yield directory, run
        ledger.tidy()


def space_warning(plan: Plan, directory: RunDirectory, episodes: int) -> str | None:
    """Says so if this many episodes, none of them ending early, may not fit on the disk."""
    keeps_images = plan.settings.evidence == "frames"
    frame_bytes = _EVENT_BYTES_A_CONTROL + sum(
        camera.width * camera.height * _BYTES_A_PIXEL[kind]
        for camera in plan.cameras * (plan.track.frames != "on_request")
        for kind, kept in (("video", True), ("png", keeps_images), ("depth", keeps_images and camera.depth))
        if kept
    )
    needed = episodes * ((plan.budgets.max_steps or _UNLIMITED_CONTROLS) + 1) * frame_bytes
    free = shutil.disk_usage(directory.root).free
    if needed <= free:
        return None
    advice = ", or pass --evidence video, which keeps no PNGs" if keeps_images else ""
    return (
        f"if no episode ends early, this run needs about {needed / 1e9:.1f} GB, and {directory.root} has "
        f"{free / 1e9:.1f} GB free. Make room{advice}."
    )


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
    return any(any(folder.glob("*")) for folder in folders) or directory.summary_file.exists()


def _same_run(directory: RunDirectory, wanted: Run, attempts: list[Attempt], policy: PolicyIdentity | None) -> Run:
    root = directory.root
    if not directory.run_file.exists():
        raise UsageError(f"{root} holds files that a run would overwrite. {_ANOTHER}")
    stored = read_run(directory)
    if different := differences(conditions(stored), conditions(wanted)):
        raise UsageError(f"{root} holds another run ({different}). {_ANOTHER}")
    others = {attempt.claim.policy for attempt in attempts} - {policy, None}
    if policy and others and wanted.profile is None:
        raise UsageError(f"{root} holds a run of another policy, or of other code or arguments. {_ANOTHER}")
    known = {attempt.claim.folder for attempt in attempts}
    if any(path.name not in known for folder in (directory.episodes, directory.journals) for path in folder.glob("*")):
        raise UsageError(f"{root} holds episodes that the ledger does not know: is SIMWIRE_HOME the same? {_ANOTHER}")
    return stored


def _check_budgets(run: Run, attempts: list[Attempt]) -> None:
    for attempt in attempts:
        if different := differences(vars(attempt.claim.budgets), vars(run.budgets)):
            raise UsageError(
                f"the profile {run.profile} played {attempt.claim.slot.task} under other budgets ({different}), and "
                "such results are never merged. Use the same budgets, or another --profile."
            )
