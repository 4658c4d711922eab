"""Running workers, and showing how they do: a line for each episode that ends and, on a terminal, a bar."""

import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from simwire_bus.stored.records import Counters, Result, Slot
from simwire_bus.stored.run import Scoring
from simwire_bus.wire.messages import Status
from simwire_harness.console import counted, messages, note
from simwire_harness.policy.spec import PolicySpec
from simwire_harness.run.life_cycle import Caller, OpenRun

_REFRESH_SECONDS = 0.5


Worker = Callable[[threading.Event, Callable[[Status], None]], None]
"""Plays until it is done or the event is set, and tells the function how it is going."""


def run_workers(
    workers: Sequence[Worker], opened: OpenRun, policy: PolicySpec, caller: Caller, stopping: threading.Event
) -> list[BaseException]:
    """Run each worker in a thread of its own. Returns what they raised."""
    watcher = _Watcher(opened, caller)
    with ThreadPoolExecutor(len(workers)) as pool:
        running = [pool.submit(worker, stopping, watcher.on_status) for worker in workers]
        try:
            watcher.follow(running, bar=messages.is_terminal and not policy.attended)
        except BaseException:
            stopping.set()
            raise
    return [error for worker in running if (error := worker.exception())]


class _Watcher:
    def __init__(self, opened: OpenRun, caller: Caller) -> None:
        self._on_progress, self._successes = caller.on_progress, 0
        self._scoring = opened.run.scoring
        self._attempts_at, self._slots = opened.attempts_at, opened.run.schedule
        self._known = opened.ended()
        self._playing = ""

    def on_status(self, status: Status) -> None:
        """Called by workers, from their threads."""
        if playing := status["playing"]:
            self._playing = f"{playing['task']} episode {playing['index']}, control {playing['controls']}"

    def follow(self, workers: Collection[Future[Any]], *, bar: bool) -> None:
        """Return when every worker has."""
        columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
        with Progress(*columns, console=messages, transient=True, disable=not bar) as progress:
            task = progress.add_task("starting", total=len(self._slots))
            waiting, running = list(self._slots), True
            while running:
                running = bool(wait(workers, _REFRESH_SECONDS).not_done)
                waiting = self._report_ended(waiting)
                ended = len(self._slots) - len(waiting)
                progress.update(task, completed=ended, description=self._playing or "starting")
                if self._on_progress:
                    self._on_progress(ended, self._successes, len(self._slots))

    def _report_ended(self, waiting: list[Slot]) -> list[Slot]:
        settled = set()
        for attempt in self._attempts_at(waiting):
            claim, result = attempt.claim, attempt.result
            if result and result.end_reason != "infrastructure_error":
                settled.add(claim.slot.name)
                self._successes += bool(result.success)
            if result and claim.episode_id not in self._known and not self._on_progress:
                self._known.add(claim.episode_id)
                note(f"{claim.slot.task} episode {claim.slot.episode}: {_ending(result, self._scoring)}")
        return [slot for slot in waiting if slot.name not in settled]


def _ending(result: Result, scoring: Scoring) -> str:
    reason = result.end_reason.replace("_", " ")
    verdict = {True: "success", False: f"not solved ({reason})", None: reason}[result.success]
    if result.success is False and not scoring.has_success:
        verdict = f"return {result.total_reward:,.2f} ({reason})"
    if result.counters == Counters():  # a node that died could store no counters
        return verdict
    return f"{verdict} after {counted(result.counters.controls, 'control')}"
