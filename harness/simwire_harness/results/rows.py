"""One row of the summary for each scheduled episode, from the ledger's attempts and the evidence's manifests."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from simwire_bus.stored.journal import holds_events
from simwire_bus.stored.layout import EVENTS, RunDirectory
from simwire_bus.stored.records import Attempt, Counters, Result, Slot
from simwire_bus.stored.run import Run
from simwire_bus.stored.sealing import Sealed
from simwire_bus.stored.summary.intervals import split
from simwire_bus.stored.summary.schema import EVIDENCE_LOST, FOLDER_REUSED, Row
from simwire_bus.stored.versioned import Unreadable
from simwire_evidence.manifest import Manifest, file_hash, holds, inside, read_manifest

RUNNING, DUPLICATE, OTHER_BUDGETS = "running", "duplicate", "other_budgets"


def build_rows(
    run: Run, attempts: Sequence[Attempt], retained: Collection[str] | None, recorded_in: Path, summary_in: Path
) -> list[Row]:
    """The rows of a run. `retained` holds the IDs of episodes that earlier commands played, and is None for a merge."""
    by_slot = split(attempts, lambda attempt: attempt.claim.slot.name)
    rows = []
    in_reach = RunDirectory(recorded_in).run_file.exists()  # under `--connect` it may be on another machine
    for slot in run.schedule:
        row, tries = Row(**vars(slot)), by_slot[slot.name]
        if tries:
            claim = tries[-1].claim
            here = claim.run_id == run.run_id or holds(RunDirectory(recorded_in), claim)
            root = recorded_in if here else Path(tries[-1].output_dir or recorded_in)
            row = result_row(claim.slot, tries[-1].result)
            row = _with_evidence(row, tries[-1], RunDirectory(root), summary_in, in_reach=in_reach)
            by_another = retained is not None and (claim.episode_id in retained or claim.run_id != run.run_id)
            row = replace(row, policy=claim.policy, attempts=claim.attempt, breaks=claim.breaks, retained=by_another)
            if claim.budgets != run.budgets_of(slot.task):  # another command at the same time, under one profile
                row = replace(row, success=None, end_reason=OTHER_BUDGETS)
        if any(earlier.result and earlier.result.success is not None for earlier in tries[:-1]):
            row = replace(row, success=None, end_reason=DUPLICATE)
        rows.append(row)
    return rows


def result_row(slot: Slot, result: Result | None) -> Row:
    if result is None:
        return Row(**vars(slot), end_reason=RUNNING)
    fields = dict(vars(result))
    return Row(**vars(slot), **vars(fields.pop("counters")), **fields)


def _with_evidence(row: Row, attempt: Attempt, directory: RunDirectory, summary_in: Path, *, in_reach: bool) -> Row:
    """An outcome stands only while the log of its actions does. A lost video is a problem, and costs no score."""
    folder = directory.episodes / attempt.claim.folder
    row = replace(row, evidence=os.path.relpath(folder, summary_in))
    unstored = holds_events(
        directory.journals / attempt.claim.folder
    )  # asked first: it goes once the manifest is there
    try:
        manifest = read_manifest(directory, folder)
    except Sealed:
        return replace(row, evidence_problem="it is sealed until its node stops")
    except Unreadable:
        if unstored:
            return replace(row, evidence_problem="it is still in the journal: `simwire record DIR` stores it")
        return _lacking(row, "there is no manifest", log_lost=in_reach)
    if manifest.start and manifest.start.claim.episode_id != attempt.claim.episode_id:
        return _lacking(row, FOLDER_REUSED, log_lost=True)
    if attempt.result and attempt.result.counters == Counters():  # a node that died could store no counters
        row = replace(row, **vars(manifest.counters))
    changed = [name for name, digest in manifest.files.items() if not _is_intact(directory, folder / name, digest)]
    video = _first_video(manifest)
    row = replace(row, video=os.path.relpath(folder / video, summary_in) if video else None)
    problems = [*(f"{name} is lost or changed" for name in changed), *manifest.problems]
    log_lost = EVENTS in changed or manifest.start is None or manifest.counters.controls < row.controls
    if log_lost and not problems:
        problems.append(f"{EVENTS} holds {manifest.counters.controls} of its {row.controls} controls")
    return _lacking(row, "; ".join(problems), log_lost=log_lost) if problems else row


def _lacking(row: Row, problem: str, *, log_lost: bool) -> Row:
    if log_lost and row.success is not None:
        row = replace(row, success=None, end_reason=EVIDENCE_LOST)
    return replace(row, evidence_problem=problem)


def _is_intact(directory: RunDirectory, path: Path, digest: str) -> bool:
    try:
        return file_hash(inside(directory, path)) == digest
    except (Unreadable, OSError):
        return False


def _first_video(manifest: Manifest) -> str | None:
    cameras = manifest.start.task_spec["observation"]["cameras"] if manifest.start else {}
    return next((name for name in [*(f"{c}.mp4" for c in cameras), *manifest.videos] if name in manifest.videos), None)
