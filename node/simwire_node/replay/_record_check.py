"""Holding a replay against the record, event by event."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from simwire_bus.stored.events import KIND_OF, Delay, Event, Frame, Instruction, NativeEnd, NativeStart
from simwire_bus.stored.records import Result
from simwire_node.replay._calls import MOVING_CALLS, Happening, RecordedCall

_TOLERANCE = 1e-9
"""For rewards and observed values, which pass through NumPy's own maths. The simulator's state must be exact."""
_COUNTERS = ("policy_calls", "action_decisions", "controls", "setup_controls", "physics_ticks", "restarts")


class RecordCheck:
    """Compares a replay's events with the recorded ones.

    Feed `on_event` to a Player. `difference` is the first thing that came out otherwise, if any did.

    Frames are recorded when there is time, so they are compared as a sequence of their own; with no `on_frames`, not at
    all. The record of an attempt with no outcome may stop anywhere, so its replay may go further.
    """

    def __init__(
        self,
        recorded: Result | None,
        moves: Iterable[Happening],
        frames: Iterable[Frame],
        on_frames: Callable[[Frame, Frame], None] | None,
    ) -> None:
        self.difference: str | None = None
        self._outcome = recorded if recorded and recorded.success is not None else None
        self._moves = iter(moves)
        self._frames: Iterator[Frame] | None = iter(frames) if on_frames else None
        self._on_frames = on_frames or (lambda *_: None)
        self._start: NativeStart | None = None

    def on_event(self, event: Event) -> None:
        if self.difference:
            return
        if isinstance(event, NativeStart):
            self._start = event
        elif isinstance(event, NativeEnd) and self._start and event.call in MOVING_CALLS and event.error is None:
            self.difference = self._compare_move(RecordedCall(self._start, event))
        elif isinstance(event, (Instruction, Delay)):
            self.difference = self._compare_move(event)
        elif isinstance(event, Frame) and self._frames:
            self.difference = self._compare_frame(next(self._frames, None), event)

    def conclude(self, replayed: Result) -> str | None:
        if self.difference:
            return self.difference
        if replayed.error:
            blame = (
                "a recorded action is invalid" if replayed.error.source == "policy" else "it cannot be replayed here"
            )
            return f"{blame}: {replayed.error.message}"
        if move := next(self._moves, None):
            return f"the record has {_name(move)}, and the replay ended before it ({replayed.end_reason})"
        if self._frames and (frame := next(self._frames, None)):
            return f"the record has frame {frame.index}, and the replay does not"
        return _first_difference("the result", _facts(self._outcome), _facts(replayed)) if self._outcome else None

    def _compare_move(self, replayed: Happening) -> str | None:
        recorded = next(self._moves, None)
        if recorded is None:
            return f"the replay has {_name(replayed)}, and the record does not" if self._outcome else None
        if not isinstance(recorded, RecordedCall) and type(recorded) is type(replayed):
            return _first_difference(_name(recorded), vars(recorded), vars(replayed))
        if (
            not (isinstance(recorded, RecordedCall) and isinstance(replayed, RecordedCall))
            or recorded.start != replayed.start
        ):
            return f"the record has {_name(recorded, True)} where the track runs {_name(replayed, True)}"
        stated = {name: value for name, value in vars(recorded.end).items() if name != "distances"}  # a diagnosis
        return _first_difference(_name(recorded), stated, vars(replayed.end))

    def _compare_frame(self, recorded: Frame | None, replayed: Frame) -> str | None:
        if recorded is None:
            return f"the replay has frame {replayed.index}, and the record does not" if self._outcome else None
        names = ["control", "task", "instruction", "state", "feedback"] + ["calibration"] * bool(replayed.images)
        seen = {name: getattr(recorded, name) for name in names}
        if difference := _first_difference(f"frame {recorded.index}", seen, vars(replayed)):
            return difference
        self._on_frames(recorded, replayed)
        return None


def _facts(result: Result) -> dict[str, Any]:
    return {
        "success": result.success,
        "points": result.points,
        "reason": result.reason,
        "error": result.error,
        "end_reason": "stop" if result.end_reason == "wall_clock" else result.end_reason,
        **{name: getattr(result.counters, name) for name in _COUNTERS},
        "goal": result.goal,
        "initial_state_sha256": result.initial_state_sha256,
        "final_state_sha256": result.final_state_sha256,
    }


def _first_difference(what: str, recorded: dict[str, Any], replayed: dict[str, Any]) -> str | None:
    for name, value in recorded.items():
        if not _same(value, replayed[name]):
            if isinstance(value, (dict, list)):
                return f"{what} differs from the replay in its {name}"
            return f"{what} states {name} {value!s:.80}, and the replay gives {replayed[name]!s:.80}"
    return None


def _same(recorded: Any, replayed: Any) -> bool:
    """Whether a recorded value equals a replayed one.

    `recorded` went through JSON, where arrays and tuples are lists and a number that is not finite is null.
    """
    if isinstance(replayed, (np.ndarray, np.generic)):
        replayed = replayed.tolist()
    if isinstance(recorded, dict) and isinstance(replayed, dict):
        return recorded.keys() == replayed.keys() and all(_same(recorded[key], replayed[key]) for key in recorded)
    if recorded == replayed:
        return True
    if isinstance(recorded, list) and isinstance(replayed, (list, tuple)):
        return len(recorded) == len(replayed) and all(map(_same, recorded, replayed))
    if isinstance(recorded, float) and isinstance(replayed, float):
        return math.isclose(recorded, replayed, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)
    return recorded is None and isinstance(replayed, float) and not math.isfinite(replayed)


def _name(move: Happening, with_action: bool = False) -> str:
    if not isinstance(move, RecordedCall):
        return f"the {KIND_OF[type(move)]} after {move.control} controls"
    start = move.start
    name = f"control {start.control}" if start.call == "control" else f"the {start.call} after {start.control} controls"
    return f"{name} with the action {start.action!s:.120}" if with_action and start.action else name
