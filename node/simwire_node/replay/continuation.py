"""Bringing a continued episode back to where it broke: the state machine runs its recorded calls, and records them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from simwire_bus.errors import Refusal, SimwireError, explain
from simwire_bus.stored.event_lines import events_in
from simwire_bus.stored.events import Event
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import REPLAY_DIFFERS, Continuation, Failure
from simwire_bus.wire.messages import Observation
from simwire_node.episode.machine import Context, Episode, Phase, ReplayDiffers
from simwire_node.replay._calls import Happening, calls_to_continue, with_moves
from simwire_node.replay._record_check import RecordCheck

_DIFFERS = "its record does not repeat on this machine"


def repeat_record(
    episode: Episode, context: Context, taken: Continuation, directory: RunDirectory
) -> Observation | None:
    """Begin the episode, and return what the policy sees at the end of the record. None if the episode is over."""
    record: Callable[[], Iterator[Event]] = partial(iter, ())
    if taken.record:
        record = partial(events_in, directory.broken_part(taken.claim.folder, taken.record))
    observation = None
    try:
        with suppress(Refusal):  # it has ended the episode, and the result has its cause
            observation = _repeat(episode, context, taken, record)
    except (SimwireError, OSError) as error:
        episode.fail(Failure("infrastructure", "interrupted", f"its record cannot be read: {explain(error)}"))
    if episode.phase is Phase.ENDED:
        return None
    assert episode.simulator is not None
    at_the_break = taken.state_sha256 and episode.counters.controls == taken.latest.controls
    if observation is None or (at_the_break and episode.simulator.state_sha256() != taken.state_sha256):
        episode.fail(Failure("infrastructure", REPLAY_DIFFERS, f"{_DIFFERS}: it leads to another state"))
        return None
    return observation


def _repeat(
    episode: Episode, context: Context, taken: Continuation, record: Callable[[], Iterator[Event]]
) -> Observation | None:
    check = RecordCheck(None, (move for move in with_moves(record()) if isinstance(move, Happening)), (), None)

    def compare(event: Event) -> None:
        if not check.difference:
            check.on_event(event)
            if check.difference:  # raised within the control, so that it can lead to no outcome
                raise ReplayDiffers(f"{_DIFFERS}: {check.difference}")

    task = episode.claim.slot.task
    hold, most = list(context.plan.actions_of(task).hold), context.plan.budgets_of(task).replan_interval
    with context.log.overheard(compare):
        observation: Observation | None = episode.begin()
        episode.set_clock(taken.latest.wall_s)
        for call, wait in calls_to_continue(with_moves(record()), hold, most):
            observation = episode.play(replace(call, seq=episode.next_seq, provider=taken.provider), wait).observation
            if episode.phase is Phase.ENDED:
                break
            episode.set_clock(taken.latest.wall_s)
    return observation
