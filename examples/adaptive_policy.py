"""A small policy that learns where the drawer's handle is, from nothing but whether its attempts succeeded.

    simwire eval --track adapt --tasks drawer-open-v3 --renderer raster --policy examples.adaptive_policy:Policy

Add --policy-args '{"wipe_memory": true}' for the same policy with no memory between episodes. It looks at no image.
It steers by the hand's measured position, which makes up for the hidden gain within an episode.
"""

import numpy as np

GUESSES = (-0.12, -0.08, -0.04, 0.0, 0.04, 0.08, 0.12)
"""Where along x the handle may be, in metres."""
ARRIVED_M = 0.015
STEERING_PER_M = 12.0


class Policy:
    def __init__(self, wipe_memory: bool = False) -> None:
        self._wipe_memory = wipe_memory
        self._outcomes: dict[float, list[bool]] = {}

    def begin_episode(self, *, phase: str, episode_index: int, seed: int, task_spec: dict) -> None:
        """Take the guess that has done best, and choose at random among equals."""
        if self._wipe_memory:
            self._outcomes.clear()
        self.guess = x = max(np.random.default_rng(seed).permutation(GUESSES).tolist(), key=self._promise)
        self._route = [np.array([x, 0.725, 0.22]), np.array([x, 0.725, 0.11]), np.array([x, 0.48, 0.11])]

    def act(self, observation: dict, info: dict) -> np.ndarray | None:
        """Go above the guess, down behind the handle, and pull."""
        hand = observation["state"]["hand_pos"]
        if np.linalg.norm(self._route[0] - hand) < ARRIVED_M:
            self._route.pop(0)
        if not self._route:
            return None
        return np.append(np.clip(STEERING_PER_M * (self._route[0] - hand), -1, 1), -1)

    def end_episode(self, *, success: bool, controls: int) -> None:
        self._outcomes.setdefault(self.guess, []).append(success)

    def _promise(self, guess: float) -> float:
        """Laplace's estimate of the chance of success, which is one half for a guess that was never tried."""
        outcomes = self._outcomes.get(guess, [])
        return (sum(outcomes) + 1) / (len(outcomes) + 2)
