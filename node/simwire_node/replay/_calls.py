"""Reading a recorded episode's events as the calls that made them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from simwire_bus.stored.events import Decision, Delay, Event, Instruction, NativeEnd, NativeStart
from simwire_bus.wire.limits import MAX_CHUNK
from simwire_bus.wire.log import as_sent
from simwire_bus.wire.messages import Call, Observe, Restart, Step, Stop
from simwire_node.episode.call_meter import PolicyTime

MOVING_CALLS = ("reset", "setup", "control")


class RecordedCall(NamedTuple):
    """A native call that moved the simulator and came back."""

    start: NativeStart
    end: NativeEnd


Happening = RecordedCall | Instruction | Delay
"""What a replay has to repeat, in the same order."""


def with_moves(events: Iterable[Event]) -> Iterator[Event | RecordedCall]:
    """The events, with a Move for each pair of native events that makes one, and without the other native events."""
    start = None
    for event in events:
        if isinstance(event, NativeStart):
            start = event
        elif not isinstance(event, NativeEnd):
            yield event
        elif start and event.call in MOVING_CALLS and event.error is None:
            yield RecordedCall(start, event)


def recorded_calls(events: Iterable[Event | RecordedCall], filler: list[float] | None) -> Iterator[Call]:
    """The policy's calls. With no `filler`, only as much of each as is known to have run.

    Actions of a chunk that never ran were not recorded. In a whole record they become `filler`, so that the state
    machine again has to be the one that cuts the chunk short.
    """
    for decision, moves in _turns(events):
        if decision.verb == "step":
            actions = [move.start.action for move in moves]
            if filler:
                actions += [filler] * (min(decision.proposed, MAX_CHUNK) - len(actions))
            if actions:
                yield Step(episode="", seq=decision.seq, actions=actions)
        elif kind := {"observe": Observe, "stop": Stop, "restart": Restart if moves else None}.get(decision.verb):
            yield kind(episode="", seq=decision.seq)


def late_calls(events: Iterable[Event | RecordedCall]) -> Iterator[Call]:
    """The policy's calls under a delay. Their chunks were recorded whole, and their latencies may decide the delay."""
    for decision, moves in _turns(events):
        stated: dict[str, Any] = {"episode": "", "seq": decision.seq, "latency_s": decision.latency_s}
        if decision.actions:
            yield Step(**stated, actions=decision.actions)
        elif kind := {"observe": Observe, "stop": Stop, "restart": Restart if moves else None}.get(decision.verb):
            yield kind(**stated)


def calls_to_continue(
    events: Iterable[Event | RecordedCall], hold: list[float], most: int | None
) -> Iterator[tuple[Call, PolicyTime]]:
    """The calls of an episode that broke, with what the policy reported of them. The one that broke it is left out.

    A chunk is whole even if the episode broke within it. `most` is the replan interval, past which no action runs.
    """
    for decision, moves in _turns(events):
        wait = PolicyTime(decision.latency_s, decision.latency_known)
        stated: dict[str, Any] = {"episode": "", "seq": decision.seq, "usage": decision.usage}
        stated["log"] = as_sent(decision.log) if decision.log else None
        ran = [move.start.action or [] for move in moves if decision.verb == "step"]
        if actions := decision.actions or ran:
            unrun = [hold] * (decision.proposed - len(actions)) * (len(actions) == most)
            yield Step(**stated, actions=[*actions, *unrun], clipped=decision.clipped), wait
        elif kind := {"observe": Observe, "stop": Stop, "restart": Restart}.get(decision.verb):
            yield kind(**stated), wait


def _turns(events: Iterable[Event | RecordedCall]) -> Iterator[tuple[Decision, list[RecordedCall]]]:
    decision, moves = None, list[RecordedCall]()
    for event in events:
        if isinstance(event, Decision):
            if decision:
                yield decision, moves
            decision, moves = event, []
        elif isinstance(event, RecordedCall):
            moves.append(event)
    if decision:
        yield decision, moves
