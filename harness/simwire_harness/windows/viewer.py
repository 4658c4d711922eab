"""The viewer: a subscriber that shows the newest frame. A node waits for it only in a pause."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from simwire_bus.errors import SimwireError
from simwire_bus.processes import stop_flag
from simwire_bus.stored.events import EVENT_TOPIC, FRAME_TOPIC
from simwire_bus.wire.codec import decode
from simwire_bus.wire.limits import TOKEN_VARIABLE
from simwire_bus.wire.sockets import Socket, receive, subscribe
from simwire_bus.wire.viewing import OUTSIDE_TOPIC, PAUSE_TOPIC, abort_topic
from simwire_harness.console import warn
from simwire_harness.windows.window import (
    BAD,
    GOOD,
    INK,
    QUIET,
    Colour,
    Scene,
    Window,
    feedback_in_words,
    grade_in_words,
    pressed_key,
)

# isort: split
import pygame  # after the window's module, which silences its greeting

CAPTION = "simwire view"
_REDRAW_SECONDS = 1 / 30
_PAUSE_SECONDS = 0.01
_MOST_AT_ONCE = 512
_GAP = "      "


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
    feedback: dict[str, float] = field(default_factory=dict)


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
            episode.title, episode.feedback = episode.title or episode.task, frame.get("feedback", {})

    def scene(self) -> Scene:
        episode = self.episode
        counters = [f"control {episode.control:,}", f"policy calls {episode.calls:,}"]
        counters += [] if episode.reward is None else [f"reward {episode.reward:.2f}"]
        counters += feedback_in_words(episode.feedback)
        lines = [(_GAP.join(counters) if episode.id else "", INK), self._last_result]
        return Scene(episode.title, episode.instruction, episode.images, lines)


class _Requests:
    """The keys that ask something of the node, and its answers. `end_run` is None if the run is not ours to end."""

    def __init__(self, socket: Socket, may_pause: bool, end_run: Callable[[], None] | None) -> None:
        self._socket, self._may_pause, self._end_run = socket, may_pause, end_run
        self._asked: set[bytes] = set()
        self._pause_left: float | None = None
        self._outside: dict[str, Any] = {}
        self._last_key = ""

    def granted(self) -> list[str]:
        """What the node has been heard to do."""
        paused = PAUSE_TOPIC in self._asked and self._pause_left is not None
        outside = OUTSIDE_TOPIC in self._asked and "image" in self._outside
        return [name for name, does in (("outside", outside), ("paused", paused)) if does]

    def press(self, key: str, episode: str) -> None:
        confirmed, self._last_key = key == self._last_key, key
        if key == "space" and self._may_pause:
            self._toggle(PAUSE_TOPIC)
            self._pause_left = None
        elif key == "tab":
            self._toggle(OUTSIDE_TOPIC)
            self._outside = {}
        elif key == "escape" and confirmed:
            self._last_key = ""
            if self._end_run:
                self._end_run()
            else:
                self._socket.subscribe(abort_topic(episode))

    def hear(self) -> bool:
        """Take in the node's answers. True if there was any."""
        answers = list(_waiting(self._socket))
        for answer in answers:
            if "seconds_left" not in answer:
                self._outside = answer
            elif PAUSE_TOPIC in self._asked:
                self._pause_left = answer["seconds_left"]
                if not self._pause_left:
                    self._toggle(PAUSE_TOPIC)
        return bool(answers)

    def add_to(self, scene: Scene) -> Scene:
        if "outside" in self.granted():
            scene.images = {"outside": self._outside["image"]}
        keys = ["Space: pause"] if self._may_pause else []
        keys += ["Tab: outside view", "1-9: one camera", "Up, Down: scroll", "Esc: abort", "Q: close"]
        scene.lines = [*scene.lines, self._state(), ("    ".join(keys), QUIET)]
        return scene

    def _state(self) -> tuple[str, Colour]:
        if self._last_key == "escape":
            return f"Esc again aborts the {'run' if self._end_run else 'episode'}. Q only closes this window.", BAD
        if self._last_key == "space" and not self._may_pause:
            return "A batch cannot be paused: leave out --batch.", BAD
        states = []
        if PAUSE_TOPIC in self._asked:
            left = self._pause_left
            states.append("pausing at the policy's next call" if left is None else f"PAUSED, for up to {left:.0f} s")
        if OUTSIDE_TOPIC in self._asked:
            shown = "outside view, which the policy never gets" if self._outside else "waiting for the outside view"
            states.append(self._outside.get("problem", shown))
        return _GAP.join(states), GOOD

    def _toggle(self, topic: bytes) -> None:
        (self._socket.unsubscribe if topic in self._asked else self._socket.subscribe)(topic)
        self._asked ^= {topic}


def watch(
    events_endpoint: str,
    token: str,
    stopping: threading.Event,
    *,
    may_pause: bool = True,
    end_run: Callable[[], None] | None = None,
) -> None:
    """Show a node until the window is closed. Frames have a socket of their own, so that they crowd out no event."""
    os.nice(10)
    board, stale, redraw_at = _Board(), True, 0.0
    with (
        subscribe(events_endpoint, token, EVENT_TOPIC) as events,
        subscribe(events_endpoint, token, FRAME_TOPIC) as frames,
        subscribe(events_endpoint, token) as answers,
        closing(Window(CAPTION)) as window,
    ):
        frame, requests = None, _Requests(answers, may_pause, end_run)
        while not stopping.wait(_PAUSE_SECONDS):
            for event in _waiting(events):
                board.hear_event(event)
                stale = True
            for frame in _waiting(frames):  # noqa: B007 - only the newest is shown
                stale = True
            stale |= requests.hear()
            for happening in window.happenings():
                if happening.type == pygame.QUIT or (key := pressed_key(happening)) == "q":
                    return
                if key:
                    window.scroll((key == "down") - (key == "up"))
                    requests.press(key, board.episode.id)
                stale = True
            if stale and time.monotonic() >= redraw_at:
                if frame:
                    board.hear_frame(frame)
                window.draw(requests.add_to(board.scene()))
                window.set_caption(" - ".join(filter(None, [CAPTION, board.episode.task, *requests.granted()])))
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
    """The process that `eval --view` starts. Its arguments are the events endpoint, and whether it may pause."""
    harness = os.getppid()

    def end_run() -> None:
        if os.getppid() == harness:
            os.kill(harness, signal.SIGINT)

    try:
        watch(sys.argv[1], os.environ[TOKEN_VARIABLE], stop_flag(), may_pause=sys.argv[2] == "pause", end_run=end_run)
    except SimwireError as error:
        warn(f"the run goes on without a viewer: {error}")
        return 1
    return 0
