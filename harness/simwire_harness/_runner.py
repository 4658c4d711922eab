"""A whole evaluation: its directory, its workers, and its summary."""

import shlex
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from simwire_bus._errors import UsageError, explain
from simwire_bus._layout import RunDirectory
from simwire_bus._messages import Status
from simwire_bus._records import Attempt, Run, overrides
from simwire_bus._signals import stop_flag
from simwire_harness._conclusion import conclude, store_journals
from simwire_harness._console import note, warn
from simwire_harness._players import policy_name
from simwire_harness._policy_spec import PolicySpec
from simwire_harness._progress import Watcher
from simwire_harness._rows import ended_ids
from simwire_harness._run_directory import OR_OVERWRITE, open_run
from simwire_harness._same_policy import compare_with_earlier
from simwire_harness._session import PolicyChanged
from simwire_harness._space import space_warning
from simwire_harness._worker import Job, work
from simwire_node._launch import NodeConfig
from simwire_node._ledger import Ledger
from simwire_node._plan import Plan

Work = Callable[[Job, threading.Event, Callable[[Status], None]], None]


@dataclass(frozen=True)
class Evaluation:
    """`work` runs one worker to its end, here or on a cluster."""

    plan: Plan
    policy: PolicySpec
    output_dir: Path | None = None
    workers: int = 1
    retry_interrupted: bool = False
    view: bool = False
    overwrite: bool = False
    work: Work = work


def evaluate(evaluation: Evaluation) -> int:
    """Play whatever the ledger still allows, write the summary, and return the exit status."""
    plan = evaluation.plan
    if evaluation.retry_interrupted and not plan.track.retry_interrupted:
        raise UsageError(f"on the {plan.track.name} track an attempt stays spent: leave out --retry-interrupted")
    stopping = stop_flag()
    with open_run(plan, evaluation.output_dir, overwrite=evaluation.overwrite) as (directory, run):
        ledger = Ledger.of(plan, directory)
        policy, warnings = checked_policy(evaluation.policy, ledger.attempts(plan.slots), plan, directory.root)
        evaluation = replace(evaluation, policy=policy)
        if changed := overrides(run.settings, vars(plan.settings)):
            options = " and ".join(f"--{name}" for name in changed)
            warn(f"this run began with other {options}: today's apply only to the episodes that are still to play")
        store_journals(directory)
        retained = ended_ids(ledger.attempts(plan.slots))
        if evaluation.retry_interrupted:
            ledger.reopen_interrupted(plan.slots)
        errors = _play(evaluation, directory, run, ledger, stopping)
        if evaluation.retry_interrupted and not stopping.is_set() and ledger.reopen_interrupted(plan.slots):
            note("Playing once more the episodes that were interrupted just now.")
            errors = _play(evaluation, directory, run, ledger, stopping)
        store_journals(directory)
        return finish(run, ledger.attempts(plan.slots), retained, warnings, errors, directory.root)


def checked_policy(
    policy: PolicySpec, attempts: Sequence[Attempt], plan: Plan, root: Path, advice: str = OR_OVERWRITE
) -> tuple[PolicySpec, list[str]]:
    """A policy that is not the earlier attempts' is refused, unless the run is scored. Then it gets a warning."""
    policy, different = compare_with_earlier(policy, attempts, plan)
    if not different:
        return policy, []
    if plan.settings.profile is None:
        raise UsageError(f"{root} holds a run of another policy: {'; '.join(different)}. {advice}")
    earlier = "; ".join(dict.fromkeys(policy_name(attempt.claim.policy) for attempt in attempts))
    today = f"{policy_name(policy.identity)}: {'; '.join(different)}"
    warn(warning := f"retained results were earned by {earlier}, and today's policy differs: {today}")
    return policy, [warning]


def finish(
    run: Run,
    attempts: Sequence[Attempt],
    retained: Collection[str],
    warnings: Sequence[str],
    errors: Sequence[BaseException],
    recorded_in: Path,
    summary_in: Path | None = None,
) -> int:
    """Summarise the run, unless it failed before its first attempt."""
    if errors and not attempts:
        raise errors[0]
    status = conclude(run, attempts, retained, warnings, recorded_in, summary_in or recorded_in)
    for message in dict.fromkeys(map(explain, errors)):
        note(f"{'Error' if status else 'A worker stopped'}: {message}", "red")
    if errors and status and not any(isinstance(error, PolicyChanged) for error in errors):
        folder = f", with --output-dir {shlex.quote(str(recorded_in))}," * (run.profile is None and not summary_in)
        note(f"The same command{folder} goes on with the episodes that were never attempted.")
    return status


def failures(workers: Collection[Future[Any]]) -> list[BaseException]:
    return [error for worker in workers if (error := worker.exception())]


def _play(
    evaluation: Evaluation, directory: RunDirectory, run: Run, ledger: Ledger, stopping: threading.Event
) -> list[BaseException]:
    plan = evaluation.plan
    begun = {slot.group for slot in plan.slots if slot.group and not ledger.open_attempt(slot)}  # never taken up again
    left = [slot for slot in plan.slots if slot.group not in begun and ledger.open_attempt(slot)]
    if not left:
        return []
    if warning := space_warning(plan, directory, len(left)):
        warn(warning)
    note(f"Playing {len(left)} of {len(plan.slots)} episodes into {directory.root}")
    count = min(evaluation.workers, len({slot.group or slot.name for slot in left}))
    configs = [NodeConfig(run, plan.settings, str(directory.root), index) for index in range(count)]
    jobs = [Job(config, evaluation.policy, evaluation.view and config.worker == 0) for config in configs]
    watcher = Watcher(plan.slots, ledger.attempts, ended_ids(ledger.attempts(plan.slots)))
    with evaluation.policy.files.noting_outputs(), ThreadPoolExecutor(count) as pool:
        workers = [pool.submit(evaluation.work, job, stopping, watcher.on_status) for job in jobs]
        try:
            watcher.follow(workers)
        except BaseException:
            stopping.set()
            raise
    return failures(workers)
