"""The keyboard as a policy. The simulator moves only while a key asks it to, so thinking costs no controls."""

import os
import signal
import threading
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simwire_client.policy import OBSERVE
from simwire_harness.live.window import GOOD, INK, QUIET, Scene, Window, asks_to_close

# isort: split
import pygame  # after _window, which silences its greeting

CAPTION = "simwire teleop"
FINE, NORMAL, FAST = 0.1, 0.4, 1.0
"""Sizes of an action. At 1, a control moves the hand's target by 1 cm."""
GRIP_CONTROLS = 15
"""The controls that a press of Space gives the fingers to open or close."""
_CONTROLS_A_SECOND = 30
_REPEAT_AFTER_SECONDS = 0.2
_DIRECTIONS = {
    pygame.K_RIGHT: (1, 0, 0),
    pygame.K_LEFT: (-1, 0, 0),
    pygame.K_UP: (0, 1, 0),
    pygame.K_DOWN: (0, -1, 0),
    pygame.K_w: (0, 0, 1),
    pygame.K_s: (0, 0, -1),
    pygame.K_d: (0, 0, 0),
}
_HELP = (
    "Left, Right: x      Down, Up: y      S, W: z      Space: gripper      D: wait",
    "hold Shift: fast      hold F: fine      Enter: end the episode      Esc: quit",
)


class Keyboard:
    """Keys are read in the order in which they were pressed, so a quick tap is always one control."""

    def __init__(self) -> None:
        self._harness = os.getppid()
        self._window = Window(CAPTION, lines=1 + len(_HELP))
        self._clock = pygame.time.Clock()
        self._held: set[int] = set()
        self._repeat_from = 0.0
        self._episodes = 0

    def reset(self, *, seed: int, task_spec: dict[str, Any]) -> None:
        self._has_cameras = bool(task_spec["observation"]["cameras"])
        self._grip, self._gripping = -1.0, 0
        self._episodes += 1
        self._held -= set(_DIRECTIONS)  # a key that is still down from the last episode must not start this one
        for happening in self._window.happenings():
            if happening.type != pygame.KEYDOWN or asks_to_close(happening):
                self._note(happening)

    def act(self, observation: dict[str, Any], info: dict[str, Any]) -> NDArray[Any] | str | None:
        if self._has_cameras and not observation["images"]:
            return OBSERVE
        while True:
            self._show(observation["images"], info)
            self._clock.tick(_CONTROLS_A_SECOND)
            at_rest, pressed = not self._held & set(_DIRECTIONS), self._next_press()
            if at_rest and pressed in _DIRECTIONS:
                self._repeat_from = time.monotonic() + _REPEAT_AFTER_SECONDS
            repeating = self._held & set(_DIRECTIONS) and time.monotonic() >= self._repeat_from
            if pressed in (pygame.K_RETURN, pygame.K_KP_ENTER):
                return None
            if pressed == pygame.K_SPACE:
                self._grip, self._gripping = -self._grip, GRIP_CONTROLS
            if self._gripping or pressed in _DIRECTIONS or repeating:
                self._gripping = max(self._gripping - 1, 0)
                direction = sum((np.array(_DIRECTIONS.get(key, 0)) for key in self._held), np.zeros(3))
                return np.append(self._speed * direction, self._grip)

    @property
    def _speed(self) -> float:
        if pygame.K_f in self._held:
            return FINE
        return FAST if self._held & {pygame.K_LSHIFT, pygame.K_RSHIFT} else NORMAL

    def _next_press(self) -> int | None:
        """Take in what happened, up to the first key that does something."""
        while (happening := pygame.event.poll()).type != pygame.NOEVENT:
            self._note(happening)
            acting = (*_DIRECTIONS, pygame.K_SPACE, pygame.K_RETURN, pygame.K_KP_ENTER)
            if happening.type == pygame.KEYDOWN and happening.key in acting:
                return int(happening.key)
        return None

    def _note(self, happening: pygame.event.Event) -> None:
        if asks_to_close(happening):
            self._quit()
        elif happening.type == pygame.KEYDOWN:
            self._held.add(happening.key)
        elif happening.type == pygame.KEYUP:
            self._held.discard(happening.key)

    def _quit(self) -> None:
        """As Ctrl-C in the terminal. A policy that only exited would be started again for the next episode."""
        self._window.close()
        if os.getppid() == self._harness:
            os.kill(self._harness, signal.SIGINT)
            threading.Event().wait()
        raise SystemExit(1)

    def _show(self, images: dict[str, Any], info: dict[str, Any]) -> None:
        speed = {FINE: "fine", NORMAL: "normal", FAST: "fast"}[self._speed]
        state = f"control {info['step']:,}      gripper {'closed' if self._grip > 0 else 'open'}      speed {speed}"
        lines = [(state, GOOD if self._grip > 0 else INK), *((line, QUIET) for line in _HELP)]
        self._window.draw(Scene(f"Episode {self._episodes}, unscored", info["language_prompt"], images, lines))
        self._window.set_caption(f"{CAPTION} - episode {self._episodes}, control {info['step']}")
