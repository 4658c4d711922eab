"""A small policy that learns how hard to push a curling stone, from nothing but how its attempts ended.

    simwire eval --track piper --tasks curling_push --renderer raster --policy examples.curling_policy:Policy

Add --policy-args '{"wipe_memory": true}' for the same policy with no memory between episodes. It looks at no image, and
is never told the stone's mass or where the circle is.
"""

import math

import numpy as np

MOVE, TURN = 0.15, 0.25
"""The metres and radians of a full action on this task."""
ROUTE = ((0.38, 0.0, 0.76), (0.395, 0.0, 0.68))
"""Of the fingertips: above the place behind the stone, and down to it."""
PITCH, HZ, SLOWING = 0.7, 50, 0.06  # rad, controls a second, m/s^2
GLIDES = np.arange(0.6, 4.5, 0.38).tolist()
"""How far the stone may have to go, in metres. The circle leaves 0.21 m to spare either way."""


class Policy:
    def __init__(self, wipe_memory: bool = False) -> None:
        self._wipe_memory = wipe_memory
        self._outcomes: dict[float, bool] = {}

    def begin_episode(self, *, seed: int) -> None:
        """Repeat a glide that worked, or else try a new one."""
        if self._wipe_memory:
            self._outcomes.clear()
        glides = np.random.default_rng(seed).permutation(GLIDES).tolist()
        self._glide = max(glides, key=lambda glide: self._outcomes.get(glide, 0.5))
        self._route, self._effort, self._last_x, self._pushed = list(ROUTE), 0.0, math.inf, False

    def act(self, observation: dict) -> np.ndarray:
        """Go behind the stone, push ever harder until the hand is fast enough, and draw back."""
        hand, (w, _, y, _) = observation["state"]["hand_pos"], observation["state"]["hand_quat"]
        speed, self._last_x = (hand[0] - self._last_x) * HZ, hand[0]
        if self._route and math.dist(self._route[0], hand) < 0.003:
            self._route.pop(0)
        move = np.subtract(self._route[0] if self._route else ROUTE[1], hand) / MOVE
        if not self._route:
            self._pushed |= speed > math.sqrt(2 * SLOWING * self._glide)
            self._effort += 0.03
            move[0] = move[0] if self._pushed else self._effort
        pitch = math.remainder(2 * math.atan2(y, w) - math.pi / 2, math.tau)
        return np.clip([*move, 0, (PITCH - pitch) / TURN, 0, 0], -1, 1)

    def end_episode(self, *, success: bool) -> None:
        self._outcomes[self._glide] = success
