"""One row of the summary for each scheduled episode, from the ledger's attempts and the evidence's manifests."""

import os
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from simwire_bus._layout import RunDirectory
from simwire_bus._records import Attempt, Counters, Failure, Latency, PolicyIdentity, Result, Run, Slot
from simwire_bus._stored import Unreadable
from simwire_evidence._manifest import Manifest, read_manifest

NOT_ATTEMPTED, RUNNING, DUPLICATE, OTHER_BUDGETS = "not_attempted", "running", "duplicate", "other_budgets"


@dataclass(frozen=True, kw_only=True)
class Row:
    """A scheduled episode and its last attempt. Paths are from the summary's directory."""

    task: str
    episode: int
    bucket: str
    group: str | None = None
    phase: str = "evaluation"
    phase_index: int = 0
    notes: dict[str, Any] = field(default_factory=dict)

    success: bool | None = None
    end_reason: str = NOT_ATTEMPTED
    error: Failure | None = None
    cleanup_error: str | None = None

    policy_calls: int = 0
    action_decisions: int = 0
    controls: int = 0
    setup_controls: int = 0
    physics_ticks: int = 0
    frames: int = 0
    clipped_actions: int = 0
    restarts: int = 0

    goal: list[float] | None = None
    initial_state_sha256: str | None = None
    final_state_sha256: str | None = None
    wall_s: float | None = None
    latency: Latency | None = None
    usage: dict[str, float] | None = None
    provider: str | None = None

    policy: PolicyIdentity | None = None
    attempts: int = 0
    retained: bool = False
    """Whether another command played it."""
    evidence: str | None = None
    evidence_problem: str | None = None
    video: str | None = None

    @property
    def name(self) -> str:
        return f"{self.task}-{self.episode}"

    @property
    def cluster(self) -> Hashable:
        """Episodes that share this are not independent samples."""
        return self.group or (self.task, *(self.goal or ()))

    @property
    def recorded_here(self) -> bool:
        return self.evidence is not None and Path(self.evidence).parent == Path("episodes")


def ended_ids(attempts: Iterable[Attempt]) -> set[str]:
    return {attempt.claim.episode_id for attempt in attempts if attempt.result}


def build_rows(
    run: Run, attempts: Sequence[Attempt], retained: Collection[str], recorded_in: Path, summary_in: Path
) -> list[Row]:
    """`retained` holds the IDs of episodes that earlier commands played."""
    by_slot = defaultdict(list)
    for attempt in attempts:
        by_slot[attempt.claim.slot.name].append(attempt)
    rows = []
    for slot in run.schedule:
        row, tries = Row(**vars(slot)), by_slot[slot.name]
        if tries:
            claim = tries[-1].claim
            root = recorded_in if claim.run_id == run.run_id else Path(tries[-1].output_dir or recorded_in)
            row = _with_evidence(result_row(slot, tries[-1].result), tries[-1], RunDirectory(root), summary_in)
            by_another = claim.episode_id in retained or claim.run_id != run.run_id
            row = replace(row, policy=claim.policy, attempts=len(tries), retained=by_another)
            if claim.budgets != run.budgets:  # a command that ran at the same time, under the same profile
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


def _with_evidence(row: Row, attempt: Attempt, directory: RunDirectory, summary_in: Path) -> Row:
    folder = directory.episodes / attempt.claim.folder
    row = replace(row, evidence=os.path.relpath(folder, summary_in))
    try:
        manifest = read_manifest(directory, folder)
    except Unreadable:
        return replace(row, evidence_problem="there is no manifest")
    if manifest.start and manifest.start.claim.episode_id != attempt.claim.episode_id:
        return replace(row, evidence_problem="the folder now holds another episode")
    if attempt.result and attempt.result.counters == Counters():  # a node that died could store no counters
        row = replace(row, **vars(manifest.counters))
    video = _first_video(manifest)
    return replace(
        row,
        evidence_problem="; ".join(manifest.problems) or None,
        video=os.path.relpath(folder / video, summary_in) if video else None,
    )


def _first_video(manifest: Manifest) -> str | None:
    cameras = manifest.start.task_spec["observation"]["cameras"] if manifest.start else {}
    return next((name for name in [*(f"{c}.mp4" for c in cameras), *manifest.videos] if name in manifest.videos), None)
