"""The live view: a subscriber that shows the newest frame. PUB drops what it is too slow for, so no node waits."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from simwire_bus.errors import SimwireError
from simwire_bus.processes import stop_flag
from simwire_bus.stored.events import EVENT_TOPIC, FRAME_TOPIC
from simwire_bus.wire.codec import decode
from simwire_bus.wire.limits import TOKEN_VARIABLE
from simwire_bus.wire.sockets import Socket, receive, subscribe
from simwire_harness.console import warn
from simwire_harness.windows.window import BAD, GOOD, INK, QUIET, Colour, Scene, Window, asks_to_close, grade_in_words

CAPTION = "simwire view"
_REDRAW_SECONDS = 1 / 30
_PAUSE_SECONDS = 0.01
_MOST_AT_ONCE = 512


@dataclass
class _Episode:
    """What has been heard of one episode. Any event may have been dropped, its start too."""

    id: str = ""
    title: str = "Waiting for the node's next event"
    task: str = ""
    instruction: str = ""
    images: dict[str, Any] = field(default_factory=dict)
    control: int = 0
    calls: int = 0
    reward: float | None = None


class _Board:
    def __init__(self) -> None:
        self.episode = _Episode()
        self._last_result: tuple[str, Colour] = ("", QUIET)

    def hear_event(self, event: dict[str, Any]) -> None:
        if event["episode"] != self.episode.id:
            self.episode = _Episode(event["episode"], title="")
        episode = self.episode
        match event:
            case {"kind": "episode_start", "claim": {"slot": slot}, "task_spec": {"instruction": instruction}}:
                episode.task, episode.instruction = slot["task"], instruction
                episode.title = f"{slot['task']}, episode {slot['episode']}"
                episode.title += f" ({slot['phase']})" if slot["group"] else ""
            case {"kind": "instruction", "instruction": instruction}:
                episode.instruction = instruction
            case {"kind": "decision", "seq": calls}:
                episode.calls = calls
            case {"kind": "native_end", "call": "control", "control": control, "reward": reward}:
                episode.control, episode.reward = control, reward
            case {"kind": "episode_end", "result": result}:
                self._last_result = _in_words(episode.task or "last episode", result)

    def hear_frame(self, frame: dict[str, Any]) -> None:
        episode = self.episode
        if frame["episode"] == episode.id:
            episode.task, episode.instruction, episode.images = frame["task"], frame["instruction"], frame["images"]
            episode.title = episode.title or episode.task

    def scene(self) -> Scene:
        episode = self.episode
        counters = f"control {episode.control:,}      policy calls {episode.calls:,}"
        counters += "" if episode.reward is None else f"      reward {episode.reward:.2f}"
        lines = [(counters if episode.id else "", INK), self._last_result]
        return Scene(episode.title, episode.instruction, episode.images, lines)


def watch(events_endpoint: str, token: str, stopping: threading.Event) -> None:
    """Until the window is closed. Frames have a socket of their own, so that they crowd out no other event."""
    os.nice(10)
    board, stale, redraw_at = _Board(), True, 0.0
    with (
        subscribe(events_endpoint, token, EVENT_TOPIC) as events,
        subscribe(events_endpoint, token, FRAME_TOPIC) as frames,
        closing(Window(CAPTION)) as window,
    ):
        frame = None
        while not stopping.wait(_PAUSE_SECONDS):
            for event in _waiting(events):
                board.hear_event(event)
                stale = True
            for frame in _waiting(frames):  # noqa: B007 - only the newest is shown
                stale = True
            for happening in window.happenings():
                if asks_to_close(happening):
                    return
                stale = True
            if stale and time.monotonic() >= redraw_at:
                if frame:
                    board.hear_frame(frame)
                window.draw(board.scene())
                window.set_caption(" - ".join(filter(None, [CAPTION, board.episode.task])))
                stale, redraw_at = False, time.monotonic() + _REDRAW_SECONDS


def _waiting(socket: Socket) -> Iterator[dict[str, Any]]:
    for _ in range(_MOST_AT_ONCE):
        if (parts := receive(socket)) is None:
            return
        yield decode(parts[1:])


def _in_words(task: str, result: dict[str, Any]) -> tuple[str, Colour]:
    reason, controls = result["end_reason"].replace("_", " "), result["counters"]["controls"]
    if result["success"] is None:
        return f"{task}: {reason} after {controls:,} controls", BAD
    if result["success"]:
        return f"{task}: {grade_in_words(result)} after {controls:,} controls", GOOD
    return f"{task}: {grade_in_words(result)} ({reason}) after {controls:,} controls", QUIET


def main() -> int:
    """The process that `eval --view` starts, with the events endpoint as its argument."""
    try:
        watch(sys.argv[1], os.environ[TOKEN_VARIABLE], stop_flag())
    except SimwireError as error:
        warn(f"the run goes on without a viewer: {error}")
        return 1
    return 0
