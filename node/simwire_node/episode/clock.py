"""An episode's clock: the seconds that count against its limit."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from simwire_bus.stored.records import Break


class EpisodeClock:
    """An episode's wall clock.

    It stands still until `start`, at the seconds that were spent before the episode's last `broke`, if any.

    Unless it `charges_simulator`, it also stands still while the node simulates, draws and records.
    """

    def __init__(self, limit: float, *, charges_simulator: bool, broke: Break | None = None) -> None:
        self.limit = limit
        self._charges_simulator = charges_simulator
        self._earlier_wall = broke.wall_s if broke else 0.0
        self._earlier_charged = self._earlier_wall if broke is None or broke.charged_s is None else broke.charged_s
        self._earlier_unanswered = broke.unanswered_s if broke else 0.0
        self._started: float | None = None
        self._asked: float | None = None
        self._working = 0.0

    def start(self) -> None:
        """The policy is about to get its first observation."""
        if self._started is None:
            self._started = self._asked = time.monotonic()

    @property
    def wall_s(self) -> float:
        return self._earlier_wall + self._elapsed()

    @property
    def charged_s(self) -> float:
        return self._earlier_charged + self._elapsed() - (0.0 if self._charges_simulator else self._working)

    @property
    def has_run_out(self) -> bool:
        return self._started is not None and self.charged_s > self.limit

    @property
    def least_latency_s(self) -> float:
        """How long the policy had already had the present observation when the episode broke."""
        return 0.0 if self._started is None else self._earlier_unanswered

    @property
    def unanswered_s(self) -> float:
        """How long the policy has had the present observation, now or before the break."""
        return max(self._earlier_unanswered, 0.0 if self._asked is None else time.monotonic() - self._asked)

    @contextmanager
    def answered(self) -> Iterator[None]:
        """Around running a decision, which ends with the next observation."""
        if self._started is None:
            yield
            return
        self._earlier_unanswered, self._asked, began = 0.0, None, time.monotonic()
        try:
            yield
        finally:
            self._working += (now := time.monotonic()) - began
        self._asked = now

    @contextmanager
    def working(self) -> Iterator[None]:
        """Around any work of the node's."""
        before = self._elapsed()
        try:
            yield
        finally:
            self._working += self._elapsed() - before

    def leave_out(self, seconds: float) -> None:
        """Count the last seconds for nothing, as if the clock had stood still."""
        self._started = None if self._started is None else self._started + seconds
        self._asked = None if self._asked is None else self._asked + seconds

    def _elapsed(self) -> float:
        return 0.0 if self._started is None else time.monotonic() - self._started
