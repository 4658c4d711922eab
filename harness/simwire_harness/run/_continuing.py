"""Which of the attempts that ended in an error can honestly be continued, and why the others cannot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from simwire_bus.errors import SimwireError
from simwire_bus.stored.event_lines import seconds_covered
from simwire_bus.stored.journal import holds_events
from simwire_bus.stored.layout import MANIFEST, RunDirectory
from simwire_bus.stored.records import Attempt, Break, Claim, Continuation, Failure, PolicyIdentity, Result
from simwire_bus.stored.run import Run
from simwire_evidence.audit import has_gap
from simwire_evidence.check.episode import changed_files
from simwire_evidence.manifest import Manifest, holds, read_manifest
from simwire_harness.results.players import changes


@dataclass
class Survey:
    """`refused` has the reason for each other attempt, by the name of its slot."""

    continuations: list[Continuation] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Surveyor:
    """`policy` is today's, if the evaluator knows it. `model_changes` say how its servers differ from before."""

    run: Run
    directory: RunDirectory
    policy: PolicyIdentity | None
    model_changes: Sequence[str] = ()

    def survey(self, attempts: Sequence[Attempt]) -> Survey:
        found = Survey()
        for name, attempt in {attempt.claim.slot.name: attempt for attempt in attempts}.items():
            if attempt.result and attempt.result.error:
                try:
                    found.continuations.append(self._continuation(attempt, attempt.result, attempt.result.error))
                except (SimwireError, OSError) as reason:
                    found.refused[name] = str(reason)
        return found

    def _continuation(self, attempt: Attempt, result: Result, error: Failure) -> Continuation:
        claim = attempt.claim
        if error.code == "timeout":
            raise SimwireError("its wall clock ran out, and no budget is renewed")
        self._check_evidence_is_here(attempt)
        parts = list(self._parts(claim))
        furthest = max(parts, key=lambda part: _progress(part[2]), default=None)
        controls = furthest[2].counters.controls if furthest else 0
        if controls < (known := max([result.counters.controls, *(each.controls for each in claim.breaks)])):
            raise SimwireError(f"{known} controls ran and only {controls} are on record, so it would undo actions")
        self._check_player(claim, controls)
        latest = Break(claim.episode_id, controls, self._seconds_spent(claim, result), error)
        policy = self.policy or claim.policy
        if furthest is None:
            return Continuation(claim, latest, policy)
        episode_id, _, manifest = furthest
        ended = manifest.result
        settled = ended and ended.error and ended.error.code in ("aborted", "interrupted", "invalid_action")
        state, provider = (ended.final_state_sha256, ended.provider) if ended and settled else (None, None)
        return Continuation(claim, latest, policy, episode_id, state, provider if controls else None)

    def _check_evidence_is_here(self, attempt: Attempt) -> None:
        journal = self.directory.journals / attempt.claim.folder
        if journal.is_dir() and holds_events(journal):
            raise SimwireError(f"its record is still in the journal: `simwire record {self.directory.root}` stores it")
        if attempt.claim.run_id != self.run.run_id and not holds(self.directory, attempt.claim):
            raise SimwireError(f"its record is not to be found in {attempt.output_dir}, where it was played")

    def _parts(self, claim: Claim) -> Iterator[tuple[str, Path, Manifest]]:
        """The earliest first. A node that was killed as it took the attempt up may have set the last one aside."""
        ids = [*(each.episode_id for each in claim.breaks), claim.episode_id]
        folders = [(each, self.directory.broken_part(claim.folder, each)) for each in ids]
        for episode_id, folder in [*folders, (claim.episode_id, self.directory.episodes / claim.folder)]:
            if (folder / MANIFEST).exists():
                manifest = read_manifest(self.directory, folder)
                if changed := next(changed_files(self.directory, folder, manifest), None):
                    raise SimwireError(changed)
                if manifest.start and manifest.start.claim.episode_id != episode_id:
                    raise SimwireError(f"{folder} holds another episode")
                if has_gap(manifest.problems):
                    raise SimwireError("its record has a gap")
                yield episode_id, folder, manifest

    def _check_player(self, claim: Claim, controls: int) -> None:
        group = [slot for slot in self.run.schedule if slot.group and slot.group == claim.slot.group]
        if group and (controls or claim.slot != group[0]):
            raise SimwireError("its group's policy has lost what it had learned")
        different = [*changes(claim.policy, self.policy), *self.model_changes] if self.policy else []
        if controls and different:
            raise SimwireError(f"another policy ran its first {controls} controls ({'; '.join(different)})")

    def _seconds_spent(self, claim: Claim, result: Result) -> float:
        """A node that died left no figure, so the time that its events cover is added to that of the last break."""
        before = claim.breaks[-1].wall_s if claim.breaks else 0.0
        if result.wall_s is not None:
            return max(result.wall_s, before)
        folder = self.directory.episodes / claim.folder
        return before + (seconds_covered(folder) if (folder / MANIFEST).exists() else 0.0)


def _progress(manifest: Manifest) -> tuple[int, int, int]:
    counters = manifest.counters
    return counters.controls, counters.action_decisions, counters.policy_calls
