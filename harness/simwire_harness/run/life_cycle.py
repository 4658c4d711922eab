"""The one life cycle of a run: open it, check who plays, let them play, store the evidence, and conclude."""

import shlex
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from simwire_bus.errors import SimwireError, UsageError, explain
from simwire_bus.processes import stop_flag
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.policy_names import policy_names
from simwire_bus.stored.records import Attempt, Slot
from simwire_bus.stored.run import Run
from simwire_bus.stored.summary.file import write_summary
from simwire_bus.stored.summary.intervals import split
from simwire_bus.stored.summary.schema import EVIDENCE_LOST, Row, Summary
from simwire_evidence.manifest import holds
from simwire_evidence.record.adopt import adopt
from simwire_harness.console import note, say, warn
from simwire_harness.policy.same_policy import PolicyHistory, compare_with_earlier
from simwire_harness.policy.spec import PolicySpec
from simwire_harness.process.node_process import WarmNodes
from simwire_harness.process.policy_supervisor import LiveModelFailed, PolicyChanged
from simwire_harness.report.run_page import write_report
from simwire_harness.report.terminal import show_summary
from simwire_harness.results.rows import build_rows
from simwire_harness.results.server_warnings import server_warnings
from simwire_harness.results.summary import summarise
from simwire_harness.run._admission import Admission, may_have_earned
from simwire_harness.run._advice import Again, advice
from simwire_harness.run._continuing import ContinuationPlan, ContinuationPlanner
from simwire_harness.run._hand_in import hand_in
from simwire_harness.run.directory import plan_to_continue, take_directory
from simwire_harness.run.storing import store_after_play, store_if_idle
from simwire_node.attempts.ledger import Ledger
from simwire_node.spec.plan import Plan

Play = Callable[[threading.Event], Sequence[BaseException]]
"""Plays until it is done or the event is set, and returns what went wrong."""


@dataclass(frozen=True)
class Caller:
    """Who asked for the run. A command gives only `again`: a signal stops it, and its terminal shows progress."""

    again: Again
    stopping: threading.Event | None = None
    on_progress: Callable[[int, int, int], None] | None = None
    """Hears how many episodes have ended, how many of them succeeded, and how many there are."""
    warm: WarmNodes | None = None


@dataclass
class OpenRun:
    """A run that may be played: in a directory of ours, or on a node that someone else started.

    `store` returns when the evidence so far is stored. `admission` says who may take up earlier attempts.
    """

    plan: Plan
    run: Run
    recorded_in: Path
    summary_in: Path
    attempts_at: Callable[[Sequence[Slot]], list[Attempt]]
    store: Callable[[], None]
    admission: Admission | None = None
    _today: PolicyHistory | None = None

    def attempts(self) -> list[Attempt]:
        return self.attempts_at(self.run.schedule)

    def ended(self) -> set[str]:
        return {attempt.claim.episode_id for attempt in self.attempts() if attempt.result}

    def survey(self) -> ContinuationPlan:
        """Where the run can go on, for the policy that was admitted."""
        today = (self._today.policy.identity, self._today.model_changes) if self._today else (None, [])
        directory = RunDirectory(self.recorded_in)
        surveyor = ContinuationPlanner(self.run, directory, Ledger.of(self.plan, directory).is_out_of_time, *today)
        return surveyor.survey(self.attempts())

    def admit(self, policy: PolicySpec, *, mending: bool = False) -> PolicySpec:
        """A policy that is not the earlier attempts' is refused, by all that is known of it and of its servers.

        An attempt that broke before its first control says nothing of a policy. `mending` is for a command that will
        play the episodes that have errors.
        """
        blank = {each.claim.episode_id for each in self.survey().broken if not each.latest.controls}
        attempts = [attempt for attempt in self.attempts() if attempt.claim.episode_id not in blank]
        settled = {a.claim.slot.name for a in self.attempts() if not (mending and a.result and a.result.error)}
        self._today = compare_with_earlier(policy, attempts, self.plan, finished=len(settled) == len(self.plan.slots))
        if self.admission and (different := [*self._today.policy_changes, *self._today.model_changes]):
            self.admission.refuse_another_policy(self.recorded_in, attempts, different)
        return self._today.policy

    def conduct(self, play: Play, caller: Caller) -> tuple[int, Sequence[BaseException]]:
        """Returns what went wrong, and the status: 0 if the run is complete and no outcome lacks evidence."""
        retained = self.ended()
        errors = play(caller.stopping or stop_flag())
        self.store()
        if not (attempts := self.attempts()):
            if errors:
                raise errors[0]
            return 1, errors
        status, rows = self.conclude(attempts, retained)
        for message in dict.fromkeys(explain(error) for error in errors if not isinstance(error, LiveModelFailed)):
            note(f"{'Error' if status else 'A worker stopped'}: {message}", "red")
        if any(row.success is None for row in rows):
            if any(isinstance(error, PolicyChanged) for error in errors):
                note("Once the policy is back as it was:", "bold")
            for line in self._advice(rows, caller):
                note(line, "bold")
        elif status and not errors:
            note("No command brings back the evidence of an outcome, and an outcome is never played again.", "bold")
        return status, errors

    def _advice(self, rows: Sequence[Row], caller: Caller) -> Iterable[str]:
        starts_nodes = self._today is not None and not (self.admission and self.admission.connected)
        retries = self.plan.track.schedule.retry_interrupted and starts_nodes
        return advice(rows, self.survey(), partial(caller.again, self.recorded_in), retries=retries)

    def conclude(self, attempts: Sequence[Attempt], retained: Collection[str] | None) -> tuple[int, Sequence[Row]]:
        """Write the summary and the report. `retained` is as for `build_rows`."""
        self.summary_in.mkdir(parents=True, exist_ok=True)
        rows = build_rows(self.run, attempts, retained, self.recorded_in, self.summary_in)
        if self.run.scoring.hand_in:
            rows = hand_in(rows, RunDirectory(self.summary_in), self.run)
        summary = summarise(self.run, rows, list(_warnings(rows, self.run)))
        show_summary(summary)
        write_summary(RunDirectory(self.summary_in), summary)
        say(f"Results: {self.summary_in}")
        _report(summary, self.summary_in)
        ours = {attempt.claim.slot.name for attempt in attempts if attempt.claim.run_id == self.run.run_id}
        lost = self.recorded_in.exists() and any(_lacks_evidence(r) for r in rows if r.name in ours or r.recorded_here)
        return 0 if summary.complete and not lost else 1, rows


def check_scorable(plan: Plan, policy: PolicySpec) -> None:
    """Refuse an expert that the family lacks, and a profile for a way of playing that its rules cannot vouch for."""
    if policy.identity.spec == "expert":
        plan.family.require_expert(plan.tasks)
    if plan.settings.profile is None:
        return
    if policy.live and any(slot.group for slot in plan.slots):
        raise UsageError(
            f"on the {plan.track.name} track each group of episodes needs a policy with no memory of another, and "
            'only a new process proves that: for a scored run, give "module:factory" in place of the live model'
        )
    if policy.pdb and any(plan.budgets_of(task).episode_seconds for task in plan.tasks):
        raise UsageError("a scored run's wall clock does not wait for a debugger: leave out --profile or --pdb")


def holds_earlier_play(plan: Plan, output_dir: Path) -> bool:
    """Whether a run into this folder would take up what an earlier command earned."""
    return any(map(may_have_earned, Ledger.of(plan, RunDirectory(output_dir)).attempts(plan.slots)))


@contextmanager
def open_run(
    plan: Plan, output_dir: Path | None, policy: PolicySpec | None, caller: Caller, *, overwrite: bool, continue_: bool
) -> Iterator[tuple[OpenRun, Ledger]]:
    """Begin a run in a directory or, with `continue_`, take up the one that is there."""
    if continue_ and overwrite:
        raise UsageError("--continue goes on with the run that is there: leave out --overwrite")
    if continue_ and not (output_dir or plan.settings.profile):
        raise UsageError("--continue needs the run to go on with: name it with --output-dir, or by its --profile")
    if continue_:
        plan = plan_to_continue(plan, output_dir)
    admission = Admission(plan.settings.profile, policy.identity if policy else None, continue_, caller.again)
    with take_directory(plan, output_dir, admission.check, overwrite=overwrite) as (directory, run, ledger):
        if options := " and ".join(f"--{name}" for name in plan.settings.overrides(run.settings)):
            warn(f"this run began with other {options}: today's apply only to the episodes that are still to play")

        def store() -> None:
            store_after_play(directory, run)
            _gather(directory, ledger.attempts(run.schedule))

        store()
        try:
            yield OpenRun(plan, run, directory.root, directory.root, ledger.attempts, store, admission), ledger
        except BaseException:
            store_after_play(directory, run)
            raise


def _gather(directory: RunDirectory, attempts: Sequence[Attempt]) -> None:
    """Bring in what the profile has played in other directories, so that this one verifies and can be sent."""
    away = [a for a in attempts if a.result and a.output_dir and Path(a.output_dir) != directory.root]
    for root, played in split([a for a in away if not holds(directory, a.claim)], lambda a: str(a.output_dir)).items():
        source = RunDirectory(Path(root))
        try:
            store_if_idle(source)
            for attempt in played:
                if holds(source, attempt.claim):
                    adopt(source, attempt.claim, directory)
        except (SimwireError, OSError) as error:
            warn(f"the evidence in {root} could not be brought here: {explain(error)}")


def _report(summary: Summary, summary_in: Path) -> None:
    try:
        page = write_report(summary, summary_in)
    except Exception as error:  # noqa: BLE001 - the run's last act, which must not change how the run ended
        again = f"simwire report {shlex.quote(str(summary_in))}"
        warn(f"the summary is written, but the report is not ({explain(error)}). Later: {again}")
    else:
        say(f"Report: {page}")


def _lacks_evidence(row: Row) -> bool:
    return row.end_reason == EVIDENCE_LOST or (row.success is not None and row.evidence_problem is not None)


def _warnings(rows: Sequence[Row], run: Run) -> Iterator[str]:
    if len(names := policy_names(rows)) > 1:
        yield f"these results mix several policies: {'; '.join(names)}"
    yield from server_warnings(rows, run.seed)
    if any(env.success_unseen for env in run.settings.envs) and not any(row.success for row in rows):
        yield (
            f"no episode succeeded, and the env gave no info[{run.settings.success_key!r}] when it was tried. "
            "The rate is true only if it gives that key on success, at the top level of its info."
        )
    if lacking := [row for row in rows if _lacks_evidence(row)]:
        first = lacking[0]
        yield f"outcomes that lack evidence: {len(lacking)}. The first is {first.evidence}: {first.evidence_problem}"
    for row in rows:
        if row.cleanup_error:
            yield f"{row.task} episode {row.episode} was not closed cleanly: {row.cleanup_error}"
