"""Reading a recorded episode's events as the calls that made them. Importing this loads no simulator."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simwire_bus._errors import SimwireError
from simwire_bus._events import Decision, EpisodeEnd, EpisodeStart, Event, NativeEnd, NativeStart
from simwire_bus._limits import MAX_CHUNK
from simwire_bus._messages import Call, Observe, Restart, Step, Stop
from simwire_node._plan import Plan
from simwire_node._runtime import Runtime
from simwire_node._track import ACTION_SIZE

MOVING_CALLS = ("reset", "setup", "control")


class Move(NamedTuple):
    """A native call that moved the simulator and came back."""

    start: NativeStart
    end: NativeEnd


def with_moves(events: Iterable[Event]) -> Iterator[Event | Move]:
    """The events, with a Move for each pair of native events that makes one, and without the other native events."""
    start = None
    for event in events:
        if isinstance(event, NativeStart):
            start = event
        elif not isinstance(event, NativeEnd):
            yield event
        elif start and event.call in MOVING_CALLS and event.error is None:
            yield Move(start, event)


def recorded_calls(events: Iterable[Event | Move], *, whole: bool) -> Iterator[Call]:
    """The policy's calls. Unless the record is `whole`, only as much of each as is known to have run.

    Actions of a chunk that never ran were not recorded. In a whole record they become zeros, so that the state machine
    again has to be the one that cuts the chunk short.
    """
    for decision, moves in _turns(events):
        if decision.verb == "step":
            actions = [move.start.action for move in moves]
            if whole:
                actions += [[0.0] * ACTION_SIZE] * (min(decision.proposed, MAX_CHUNK) - len(actions))
            if actions:
                yield Step(episode="", seq=decision.seq, actions=actions)
        elif kind := {"observe": Observe, "stop": Stop, "restart": Restart if moves else None}.get(decision.verb):
            yield kind(episode="", seq=decision.seq)


def last_trajectory(events: Iterable[Event]) -> NDArray[np.float64]:
    """The (T, 4) actions that ran after the last restart."""
    actions: list[list[float] | None] = []
    for move in with_moves(events):
        if isinstance(move, Move) and move.start.call == "reset":
            actions.clear()
        elif isinstance(move, Move) and move.start.call == "control":
            actions.append(move.start.action)
    return np.array(actions, np.float64).reshape(-1, ACTION_SIZE)


def native_observations(plan: Plan, events: Iterable[Event]) -> Iterator[NDArray[np.float64]]:
    """Meta-World's 39 values before each recorded control of one episode, in order and across restarts.

    Run it to its end: only there does it raise if the simulator did not arrive at the recorded final state.
    """
    Runtime(plan.settings.renderer)
    from simwire_node._simulator import Placement, Simulator  # only now: the runtime had to check the pins first

    with ExitStack() as built:
        for record in with_moves(events):
            match record:
                case EpisodeStart(claim):
                    placement = Placement(claim.slot, claim.seed)
                case Move(NativeStart("reset")):
                    built.close()
                    simulator = built.enter_context(closing(Simulator(plan.track, placement)))
                    simulator.reset()
                case Move(NativeStart(call, action=list(action))):
                    if call == "control":
                        yield simulator.observation.copy()
                    simulator.step(action)
                case EpisodeEnd(result) if result.success is not None:
                    if simulator.state_sha256() != result.final_state_sha256:
                        raise SimwireError(f"{placement.slot.name} does not replay here: `simwire replay` says why")


def _turns(events: Iterable[Event | Move]) -> Iterator[tuple[Decision, list[Move]]]:
    decision, moves = None, list[Move]()
    for event in events:
        if isinstance(event, Decision):
            if decision:
                yield decision, moves
            decision, moves = event, []
        elif isinstance(event, Move):
            moves.append(event)
    if decision:
        yield decision, moves
