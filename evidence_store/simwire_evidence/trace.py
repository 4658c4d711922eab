"""The controls of a stored episode, without the rest of its events."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from simwire_bus.stored.event_lines import MAX_EVENT_BYTES
from simwire_bus.stored.events import LoggedValue
from simwire_bus.stored.layout import EVENTS, RunDirectory
from simwire_bus.stored.versioned import Unreadable
from simwire_evidence.manifest import inside


@dataclass
class Trace:
    """An episode's controls, as lists.

    Item i of the first five lists is of the policy's control i + 1. A control that failed is left out.
    """

    actions: list[list[float]] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    successes: list[bool] = field(default_factory=list)
    delayed: list[bool] = field(default_factory=list)
    """Whether it ran while a decision was on its way."""
    distances: list[tuple[float | None, float | None] | None] = field(default_factory=list)
    """As a `NativeEnd` has them."""
    decisions: list[int] = field(default_factory=list)
    """For each of the policy's calls, the number of controls that had run."""
    logs: list[dict[str, LoggedValue]] = field(default_factory=list)
    """What the policy logged with each of those."""
    frames: list[int] = field(default_factory=list)
    """For each frame, the number of controls that had run."""
    restarts: list[int] = field(default_factory=list)
    """For each restart, the number of controls that had run."""
    instructions: list[tuple[int, str]] = field(default_factory=list)
    """For each change of the instruction, the number of controls that had run, and the new one."""

    @property
    def last_start(self) -> int:
        """Where the trajectory begins that the episode ended with."""
        return max(self.restarts, default=0)


class _Line(msgspec.Struct):
    """An event, with only the fields that a trace needs: a report reads up to a million of them."""

    kind: str
    call: str = ""
    verb: str = ""
    control: int = 0
    controls: int = 0
    instruction: str = ""
    action: list[float] | None = None
    reward: float | None = None
    success: bool | None = None
    error: str | None = None
    distances: tuple[float | None, float | None] | None = None
    log: dict[str, LoggedValue] | None = None


def read_trace(directory: RunDirectory, folder: Path) -> Trace:
    trace, decode, action, arrival = Trace(), msgspec.json.Decoder(_Line).decode, None, 0
    with inside(directory, folder / EVENTS).open("rb") as file:
        for number, text in enumerate(iter(lambda: file.readline(MAX_EVENT_BYTES), b""), 1):
            try:
                line = decode(text)
            except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
                raise Unreadable(f"line {number} of {folder / EVENTS} is not an event") from None
            if line.call == "control" and line.kind == "native_start":
                action = line.action
            elif line.call == "control" and action and line.reward is not None and line.error is None:
                trace.actions.append(action)
                trace.rewards.append(line.reward)
                trace.successes.append(bool(line.success))
                trace.delayed.append(line.control <= arrival)
                trace.distances.append(line.distances)
            elif line.kind == "delay":
                arrival = line.control + line.controls
            elif line.kind == "frame":
                trace.frames.append(line.control)
            elif line.kind == "instruction":
                trace.instructions.append((line.control, line.instruction))
            elif line.kind == "decision":
                trace.decisions.append(len(trace.actions))
                trace.logs.append(line.log or {})
                if line.verb == "restart":
                    trace.restarts.append(len(trace.actions))
                    arrival = 0
    return trace
