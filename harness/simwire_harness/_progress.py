"""Showing a run as it goes: a line for each episode that ends and, on a terminal, a bar."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, wait
from typing import Any

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from simwire_bus._messages import Status
from simwire_bus._records import Attempt, Counters, Result, Slot
from simwire_harness._console import counted, messages, note

_REFRESH_SECONDS = 0.5


class Watcher:
    """`attempts_at` looks up the attempts at some slots. `known` are the IDs of episodes that had ended before."""

    def __init__(
        self, slots: Sequence[Slot], attempts_at: Callable[[Sequence[Slot]], list[Attempt]], known: Collection[str]
    ) -> None:
        self._attempts_at = attempts_at
        self._slots = slots
        self._known = set(known)
        self._playing = ""

    def on_status(self, status: Status) -> None:
        """Called by workers, from their threads."""
        if playing := status["playing"]:
            self._playing = f"{playing['task']} episode {playing['index']}, control {playing['controls']}"

    def follow(self, workers: Collection[Future[Any]]) -> None:
        """Return when every worker has."""
        columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
        with Progress(*columns, console=messages, transient=True, disable=not messages.is_terminal) as progress:
            bar = progress.add_task("starting", total=len(self._slots))
            waiting, running = list(self._slots), True
            while running:
                running = bool(wait(workers, _REFRESH_SECONDS).not_done)
                waiting = self._report_ended(waiting)
                progress.update(bar, completed=len(self._slots) - len(waiting), description=self._playing or "starting")

    def _report_ended(self, waiting: list[Slot]) -> list[Slot]:
        settled = set()
        for attempt in self._attempts_at(waiting):
            claim, result = attempt.claim, attempt.result
            if result and result.end_reason != "infrastructure_error":
                settled.add(claim.slot.name)
            if result and claim.episode_id not in self._known:
                self._known.add(claim.episode_id)
                note(f"{claim.slot.task} episode {claim.slot.episode}: {_ending(result)}")
        return [slot for slot in waiting if slot.name not in settled]


def _ending(result: Result) -> str:
    reason = result.end_reason.replace("_", " ")
    verdict = {True: "success", False: f"not solved ({reason})", None: reason}[result.success]
    if result.counters == Counters():  # a node that died could store no counters
        return verdict
    return f"{verdict} after {counted(result.counters.controls, 'control')}"
