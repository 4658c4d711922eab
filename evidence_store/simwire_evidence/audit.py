"""Checks an episode's events against each other and against its counters. The recorder and `verify` both do so."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from simwire_bus.stored.events import Decision, EpisodeEnd, EpisodeStart, Event, Frame, NativeEnd, NativeStart
from simwire_bus.stored.records import Counters, Result

_MAX_PROBLEMS = 20
_GAP = "follows where"


@dataclass
class Audit:
    """Takes an episode's events in order, and collects the ways in which they disagree."""

    start: EpisodeStart | None = None
    result: Result | None = None
    counters: Counters = field(default_factory=Counters)
    problems: list[str] = field(default_factory=list)
    _open_call: NativeStart | None = None
    _success: bool | None = None

    def _note(self, problem: str) -> None:
        if len(self.problems) < _MAX_PROBLEMS:
            self.problems.append(problem)

    def _feed(self, event: Event) -> None:
        if self.result:
            self._note("there are events after the end")
        match event:
            case EpisodeStart():
                self.start = event
            case Decision():
                self.counters.policy_calls += 1
                self.counters.action_decisions += event.proposed > 0
                self.counters.clipped_actions += event.clipped
                self.counters.restarts += event.verb == "restart"
            case NativeStart():
                self._note_uncertain()
                self._open_call = event
            case NativeEnd():
                self._close_call(event)
            case Frame():
                every_control = self.start and self.start.frame_every_control
                if event.index != self.counters.frames or (
                    every_control and event.control + event.counters.restarts != event.index
                ):
                    self._note(f"frame {event.index}, of control {event.control}, is out of order")
                self.counters.frames += 1
            case EpisodeEnd():
                self.result = event.result

    def _close_call(self, end: NativeEnd) -> None:
        start, self._open_call = self._open_call, None
        if start is None or (start.call, start.control) != (end.call, end.control):
            self._note(f"native {end.call} {end.control} has an end and no start")
        if end.error is not None:
            return
        if end.call == "control":
            self.counters.controls += 1
            self.counters.physics_ticks += end.ticks
            if end.control != self.counters.controls:
                self._note(f"control {end.control} is out of order")
        self.counters.setup_controls += end.call == "setup"
        if end.call in ("reset", "control"):
            self._success = end.success

    def _note_uncertain(self) -> None:
        if call := self._open_call:
            self._note(f"native {call.call} {call.control} is uncertain: it has a start and no end")

    def _conclude(self) -> None:
        self._note_uncertain()
        if self.start is None:
            self._note("the episode has no start event")
        if self.result is None:
            self._note("the episode has no end event: the node died, or could not write")
            return
        for name, counted in vars(self.counters).items():
            if counted != (stated := getattr(self.result.counters, name)):
                self._note(f"the result states {stated} {name}, and the events hold {counted}")
        expected = self.counters.controls + self.counters.restarts + 1 if self.result.initial_state_sha256 else 0
        if self.start and self.start.frame_every_control and self.counters.frames != expected:
            self._note(f"there are {self.counters.frames} frames, not {expected}")
        if self.result.success is not None and self._success not in (None, self.result.success):
            self._note(f"the result states success {self.result.success}, and the last control says otherwise")


def audit_events(events: Iterable[tuple[int, Event]]) -> Audit:
    audit, expected = Audit(), 0
    for number, event in events:
        if number != expected:
            audit._note(f"event {number} {_GAP} {expected} should be")
        expected = number + 1
        audit._feed(event)
    audit._conclude()
    return audit


def lost_frames(indices: Sequence[int]) -> str:
    """The problem of frames whose pixels a kill took, and that a replay did not give back."""
    which = f"frame {indices[0]}" if len(indices) == 1 else f"{len(indices)} frames from {indices[0]} on"
    return f"the pictures of {which} are lost, and were not drawn again with the same hashes"


def has_gap(problems: Iterable[str]) -> bool:
    """Whether events are missing from the middle of a record, by the problems that its manifest lists."""
    return any(_GAP in problem for problem in problems)
