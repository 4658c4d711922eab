"""Noticing that the harness has died, so that its episode is not left to run out as the policy's failure."""

import math
import time

_LONGEST_LOOK_SECONDS = 0.5


class Lease:
    """How long a client may stay silent in an episode.

    Counts only the silence that the node was listening to: time in which it was busy or suspended is left out.
    """

    def __init__(self, seconds: float | None) -> None:
        self._seconds = seconds or math.inf
        self.renew()

    def renew(self) -> None:
        self._silence, self._last_look = 0.0, time.monotonic()

    def has_lapsed(self) -> bool:
        now = time.monotonic()
        self._silence += min(now - self._last_look, _LONGEST_LOOK_SECONDS)
        self._last_look = now
        return self._silence > self._seconds
