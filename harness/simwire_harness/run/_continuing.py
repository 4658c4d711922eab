"""Where a run can honestly go on, in an episode that broke or a group that was left, and why elsewhere it cannot."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from simwire_bus.errors import SimwireError
from simwire_bus.stored.event_lines import events_in, seconds_covered
from simwire_bus.stored.events import Decision, NativeStart
from simwire_bus.stored.journal import holds_events
from simwire_bus.stored.layout import MANIFEST, RunDirectory
from simwire_bus.stored.policy_names import changes
from simwire_bus.stored.records import Attempt, Break, BrokenAttempt, Claim, Failure, PolicyIdentity, Result, Resumption
from simwire_bus.stored.run import Run
from simwire_bus.stored.summary.intervals import split
from simwire_evidence.audit import has_gap
from simwire_evidence.check.episode import changed_files
from simwire_evidence.manifest import Manifest, holds, read_manifest
from simwire_evidence.record.sealed import key_of
from simwire_harness.process.own_env import DOES_NOT_REPEAT


class _NotStoredYet(SimwireError):
    """An episode's record is still in the journal, as on a full disk."""


@dataclass
class ContinuationPlan:
    """The places at which a run can go on. `refused` has the reason why the run cannot go on at a slot, by its name."""

    resumptions: list[Resumption] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    unstored: set[str] = field(default_factory=set)
    """Those of the refused slots that may go on once their record is stored."""

    @property
    def broken(self) -> list[BrokenAttempt]:
        return [each.broken for each in self.resumptions if each.broken]


@dataclass(frozen=True)
class ContinuationPlanner:
    """Makes a run's ContinuationPlan from its attempts.

    `policy` is today's, if the harness knows it. `model_changes` say how its servers differ from before.
    """

    run: Run
    directory: RunDirectory
    is_out_of_time: Callable[[str], bool]
    policy: PolicyIdentity | None
    model_changes: Sequence[str] = ()

    @cached_property
    def _key(self) -> bytes | None:
        """The key to the run's sealed files.

        Under `--connect`, the node's command has already sealed what is in play.
        """
        return key_of(self.run)

    def survey(self, attempts: Sequence[Attempt]) -> ContinuationPlan:
        """Find where the run can go on.

        Each group is looked at where its outcomes end. A single episode is a group of one.
        """
        found, latest = ContinuationPlan(), {attempt.claim.slot.name: attempt for attempt in attempts}
        for slots in split(self.run.schedule, lambda slot: slot.group or slot.name).values():
            earlier: list[Attempt] = []
            for slot in slots:
                attempt = latest.get(slot.name)
                if attempt and attempt.result and not attempt.result.error:
                    earlier.append(attempt)
                    continue
                try:
                    if slot.group and not attempt and self.is_out_of_time(slot.task):
                        raise SimwireError("its task's clock ran out, and no budget is renewed")
                    if attempt.result if attempt else earlier:
                        found.resumptions.append(self._resumption(slot.name, attempt, earlier))
                except (SimwireError, OSError) as reason:
                    found.refused[slot.name] = str(reason)
                    if isinstance(reason, _NotStoredYet):
                        found.unstored.add(slot.name)
                break
        return found

    def _resumption(self, slot: str, attempt: Attempt | None, earlier: Sequence[Attempt]) -> Resumption:
        for each in earlier:
            self._check_evidence_is_here(each)
            folder = self.directory.episodes / each.claim.folder
            manifest = read_manifest(self.directory, folder, self._key)
            if changed := next(changed_files(self.directory, folder, manifest, self._key), None):
                raise SimwireError(changed)
            self._check_same_policy(each.claim, manifest.counters.controls)
        result = attempt.result if attempt else None
        broken = self._broken(attempt, result, result.error) if attempt and result and result.error else None
        return Resumption(slot, broken, tuple(earlier))

    def _broken(self, attempt: Attempt, result: Result, error: Failure) -> BrokenAttempt:
        claim = attempt.claim
        if error.code == "timeout":
            raise SimwireError("its clock ran out, and no budget is renewed")
        self._check_evidence_is_here(attempt)
        furthest = max(self._parts(claim), key=lambda part: _progress(part[2]), default=None)
        controls = furthest[2].counters.controls if furthest else 0
        known = max([result.counters.controls, *(each.controls for each in claim.breaks)])
        if controls < known and not (furthest and _actions_in(furthest[1], self._key) >= known):
            raise SimwireError(f"{known} controls ran and only {controls} are on record, so it would undo actions")
        if controls and not self.run.protocol.repeats:
            raise SimwireError(f"its env {DOES_NOT_REPEAT}")
        self._check_same_policy(claim, controls)
        latest = Break(claim.episode_id, controls, error=error, **self._seconds_spent(claim, result))
        policy = self.policy or claim.policy
        if furthest is None or not self.run.protocol.repeats:
            return BrokenAttempt(claim, latest, policy)
        episode_id, _, manifest = furthest
        ended = manifest.result
        settled = ended and ended.error and ended.error.code in ("aborted", "interrupted", "invalid_action")
        state, provider = (ended.final_state_sha256, ended.provider) if ended and settled else (None, None)
        return BrokenAttempt(claim, latest, policy, episode_id, state, provider if controls else None)

    def _check_evidence_is_here(self, attempt: Attempt) -> None:
        journal = self.directory.journals / attempt.claim.folder
        if journal.is_dir() and holds_events(journal):
            raise _NotStoredYet(f"its record is still in the journal: `simwire record {self.directory.root}` stores it")
        if attempt.claim.run_id != self.run.run_id and not holds(self.directory, attempt.claim, self._key):
            raise SimwireError(f"its record is not to be found in {attempt.output_dir}, where it was played")

    def _parts(self, claim: Claim) -> Iterator[tuple[str, Path, Manifest]]:
        """The earliest first. A node that was killed as it took the attempt up may have set the last one aside."""
        ids = [*(each.episode_id for each in claim.breaks), claim.episode_id]
        folders = [(each, self.directory.broken_part(claim.folder, each)) for each in ids]
        for episode_id, folder in [*folders, (claim.episode_id, self.directory.episodes / claim.folder)]:
            if (folder / MANIFEST).exists():
                manifest = read_manifest(self.directory, folder, self._key)
                if changed := next(changed_files(self.directory, folder, manifest, self._key), None):
                    raise SimwireError(changed)
                if manifest.start and manifest.start.claim.episode_id != episode_id:
                    raise SimwireError(f"{folder} holds another episode")
                if has_gap(manifest.problems):
                    raise SimwireError("its record has a gap")
                yield episode_id, folder, manifest

    def _check_same_policy(self, claim: Claim, controls: int) -> None:
        different = [*changes(claim.policy, self.policy), *self.model_changes] if self.policy else []
        if controls and different:
            raise SimwireError(f"another policy ran its first {controls} controls ({'; '.join(different)})")

    def _seconds_spent(self, claim: Claim, result: Result) -> dict[str, float]:
        """A node that died left no figures, so what its events show stands in for them."""
        if result.wall_s is not None:
            charged = result.wall_s if result.charged_s is None else result.charged_s
            return {"wall_s": result.wall_s, "charged_s": charged, "unanswered_s": result.unanswered_s or 0.0}
        folder = self.directory.episodes / claim.folder
        stored = (folder / MANIFEST).exists()
        before = claim.breaks[-1] if claim.breaks else Break("", 0, 0.0, Failure("infrastructure", "", ""))
        events = events_in(folder, self._key) if stored else ()
        thinking = sum((event.latency_s for event in events if isinstance(event, Decision)), 0.0)
        return {
            "wall_s": before.wall_s + (seconds_covered(folder, self._key) if stored else 0.0),
            "charged_s": max(before.wall_s if before.charged_s is None else before.charged_s, thinking),
        }


def _actions_in(folder: Path, key: bytes | None) -> int:
    """An action is on record once its control has begun, even if the disk had no room for the control's end."""
    return sum(isinstance(event, NativeStart) and event.call == "control" for event in events_in(folder, key))


def _progress(manifest: Manifest) -> tuple[int, int, int]:
    counters = manifest.counters
    return counters.controls, counters.action_decisions, counters.policy_calls
