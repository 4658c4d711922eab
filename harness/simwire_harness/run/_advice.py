"""The last words of an incomplete run: the command that finishes it, or why there is none."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from simwire_bus.stored.records import POLICY_DIFFERS, REPLAY_DIFFERS
from simwire_bus.stored.summary.intervals import split
from simwire_bus.stored.summary.schema import NOT_ATTEMPTED, Row
from simwire_harness.console import counted, some_of
from simwire_harness.results.rows import RUNNING
from simwire_harness.run._continuing import ContinuationPlan

Again = Callable[[Path, Sequence[str]], str]
"""How to go on with the run in a folder, with these options switched on."""
_MOST_NAMED = 5


def advice(
    rows: Sequence[Row], survey: ContinuationPlan, again: Callable[[Sequence[str]], str], *, retries: bool
) -> Iterator[str]:
    """Say how to finish an incomplete run, or why it cannot be finished.

    `retries` says whether the track lets an episode that the infrastructure spoiled be played anew.
    """
    unfinished = [row for row in rows if row.success is None]
    reasons = {row.name: reason for row in unfinished if (reason := _dead_end(row, rows, survey))}
    retried = {row.name for row in unfinished if row.name in reasons and row.end_reason == "infrastructure_error"}
    retried = retried if retries else set()
    stuck = {name: reason for name, reason in reasons.items() if name not in retried}
    for reason, names in split(stuck, stuck.__getitem__).items():
        yield f"Cannot be continued: {some_of(names, _MOST_NAMED)}: {reason}."
    hopeful = [row for row in unfinished if row.name not in stuck]
    continued = any(row.error and row.name not in retried for row in hopeful)
    command = again(["continue_"] * continued + ["retry_interrupted"] * bool(retried))
    if not stuck:
        yield f"To finish the run: {command}"
        return
    yield "So no command finishes this run. A score takes a new run, under another --profile if this has one."
    if hopeful:
        yield f"To play the other {counted(len(hopeful), 'episode')}: {command}"


def _dead_end(row: Row, rows: Sequence[Row], survey: ContinuationPlan) -> str | None:
    """Why an episode can get no outcome. A group goes on from its first episode that has none, or not at all."""
    if row.group and row.end_reason == NOT_ATTEMPTED:
        row = next(each for each in rows if each.group == row.group and each.success is None)
    if row.error and row.error.code == REPLAY_DIFFERS:
        return "its record does not repeat here, so only --continue on a machine like the first can take it up"
    if row.error and row.error.code == POLICY_DIFFERS:
        return f"{row.error.message}. Only a policy that repeats its actions, as under --seed-policy, can go on"
    if row.error or row.end_reason in (NOT_ATTEMPTED, RUNNING):
        return survey.refused.get(row.name)
    return f"it has no sound outcome ({row.end_reason.replace('_', ' ')})"
