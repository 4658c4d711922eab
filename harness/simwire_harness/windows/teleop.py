"""The keyboard as a policy. The simulator moves only while a key asks it to, so thinking costs no controls."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simwire_bus.stored.contracts import TaskSpec
from simwire_client.client import Client
from simwire_client.policy import OBSERVE
from simwire_harness.windows._keymap import MOVING_KEYS, Arm, Axis, Commands, arms_of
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
from simwire_node.spec.family import find_track

# isort: split
import pygame  # after _window, which silences its greeting

CAPTION = "simwire teleop"
FINE, NORMAL, FAST = 0.1, 0.4, 1.0
"""Sizes of an action, as shares of the largest."""
GRIP_CONTROLS = 15
"""The controls that a press of Space gives the fingers to open or close."""
_MOST_HALVINGS = 6
_MOST_CONTROLS_A_SECOND = 30
_REPEAT_AFTER_SECONDS = 0.2
_STEPPING = MOVING_KEYS | {"d"}
_ENDING = frozenset(("return", "enter", "n"))
CHOOSING = frozenset(("p", "i", "o", "backspace", "page up", "page down"))
"""The keys that choose another episode than the next."""
_ACTING = {*_STEPPING, *_ENDING, *CHOOSING, "space"}
_GAP = "      "


class Keyboard:
    """The policy of `simwire teleop`. Keys are read in the order of their presses, so a tap is always one control."""

    _ending_keys = _ENDING
    last_key: str | None = None
    """The key that `act` last answered to."""

    def __init__(self, facing: str | None = None) -> None:
        if facing is None:
            with Client() as client:
                facing = find_track(client.describe()["track"])[0].facing
        self._facing = facing
        self._harness = os.getppid()
        self._window = Window(CAPTION)
        self._clock = pygame.time.Clock()
        self._held: set[str] = set()
        self._repeat_from = 0.0
        self._episodes = self._halvings = 0
        self._last_result = ""

    def reset(self, *, seed: int, task_spec: TaskSpec) -> None:
        self._has_cameras, self._contract = bool(task_spec["observation"]["cameras"]), task_spec["action"]
        self._arms = arms_of(self._contract["columns"], self._facing)
        self._commands = Commands(self._contract)
        self._closed = {arm.gripper: False for arm in self._arms if arm.gripper is not None}
        self._chosen = self._gripping = 0
        self._episodes += 1
        self._name, self.last_key = f"episode {self._episodes}", None
        self._held -= _STEPPING  # a key that is still down from the last episode must not start this one
        for happening in self._window.happenings():
            if happening.type != pygame.KEYDOWN or pressed_key(happening) == "escape":
                self._note(happening)

    def act(self, observation: dict[str, Any], info: dict[str, Any]) -> NDArray[Any] | str | None:
        if self._has_cameras and not observation["images"]:
            return OBSERVE
        while True:
            self._show(observation["images"], info)
            self._clock.tick(min(self._contract["control_hz"], _MOST_CONTROLS_A_SECOND))
            at_rest, pressed = not self._held & _STEPPING, self._next_press()
            if at_rest and pressed in _STEPPING:
                self._repeat_from = time.monotonic() + _REPEAT_AFTER_SECONDS
            repeating = self._held & _STEPPING and time.monotonic() >= self._repeat_from
            self.last_key = pressed or self.last_key
            if pressed in self._ending_keys:
                return None
            if pressed == "space" and (gripper := self._arm.gripper) is not None:
                self._closed[gripper], self._gripping = not self._closed[gripper], GRIP_CONTROLS
            if self._gripping or pressed in _STEPPING or repeating:
                self._gripping = max(self._gripping - 1, 0)
                return self._action()

    def end_episode(self, **feedback: Any) -> None:
        self._last_result = f"{_GAP}last: {grade_in_words(feedback)}" if grade_in_words(feedback) else ""

    @property
    def _arm(self) -> Arm:
        return self._arms[self._chosen]

    @property
    def _speed(self) -> tuple[str, float]:
        if "f" in self._held:
            return "fine", FINE / 2**self._halvings
        return ("fast", FAST) if self._held & {"left shift", "right shift"} else ("normal", NORMAL / 2**self._halvings)

    def _action(self) -> NDArray[np.float64]:
        """An arm that is not chosen stands still, and keeps its grip."""
        motion = self._speed[1] * self._arm.direction(self._held, self._contract["size"])
        return self._commands.next(motion, self._closed)

    def _next_press(self) -> str | None:
        """Take in what happened, up to the first key that makes a control or ends the episode."""
        for happening in self._window.happenings():
            self._note(happening)
            if (key := pressed_key(happening)) in _ACTING:
                return key
        return None

    def _note(self, happening: pygame.event.Event) -> None:
        if happening.type == pygame.QUIT or pressed_key(happening) == "escape":
            self._quit()
        elif happening.type == pygame.KEYDOWN:
            self._held.add(key := pygame.key.name(happening.key))
            self._chosen = (self._chosen + (key == "tab")) % len(self._arms)
            self._halvings = min(max(self._halvings + (key == "z") - (key == "x"), 0), _MOST_HALVINGS)
        elif happening.type == pygame.KEYUP:
            self._held.discard(pygame.key.name(happening.key))

    def _quit(self) -> None:
        """As Ctrl-C in the terminal. A policy that only exited would be started again for the next episode."""
        self._window.close()
        if os.getppid() == self._harness:
            os.kill(self._harness, signal.SIGINT)
            threading.Event().wait()
        raise SystemExit(1)

    def _show(self, images: dict[str, Any], info: dict[str, Any]) -> None:
        lines = [self._state(info), *((_GAP.join(line), QUIET) for line in self._help() if line), self._episode_keys()]
        title = f"{self._name}, unscored{self._last_result}"
        self._window.draw(Scene(title, info["language_prompt"], images, lines))
        self._window.set_caption(f"{CAPTION} - {self._name}, control {info['step']}")

    def _state(self, info: dict[str, Any]) -> tuple[str, Colour]:
        arm, (speed, size) = self._arm, self._speed
        closed = arm.gripper is not None and self._closed[arm.gripper]
        parts = [f"control {info['step']:,}", *[f"{arm.name.upper()} arm"] * bool(arm.name)]
        parts += [f"gripper {'closed' if closed else 'open'}"] * (arm.gripper is not None)
        parts += [f"speed {speed} ({size:.2g})", *feedback_in_words(info.get("feedback", {}))]
        return _GAP.join(parts), GOOD if closed else INK

    def _episode_keys(self) -> tuple[str, Colour]:
        if self.last_key in CHOOSING:
            return "This run follows its schedule. To choose episodes and to reset, start teleop with --dev.", BAD
        return _GAP.join(["Enter or N: the next episode", "Esc: quit"]), QUIET

    def _help(self) -> Iterator[list[str]]:
        arm = self._arm
        yield [*map(_legend, arm.axes[:3]), *["Space: gripper"] * (arm.gripper is not None), "D: wait"]
        yield [*map(_legend, arm.axes[3:]), *["Tab: the other arm"] * (len(self._arms) > 1)]
        yield ["hold Shift: fast", "hold F: fine", "Z, X: slower, faster", "1-9: one camera"]


def _legend(axis: Axis) -> str:
    return f"{', '.join(key.capitalize() for key in axis.keys)}: {axis.name}"
