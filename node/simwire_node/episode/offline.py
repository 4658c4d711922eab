"""Playing episodes with no bus: the node's own state machine, driven by calls in this process."""

import math
from collections.abc import Callable, Container, Iterable
from contextlib import suppress

from simwire_bus.errors import Refusal, SimwireError
from simwire_bus.stored.events import Event
from simwire_bus.stored.records import Claim, Result, now
from simwire_bus.wire.messages import Call, Observation
from simwire_node.episode.call_meter import PolicyTime
from simwire_node.episode.event_log import EventSink
from simwire_node.episode.machine import Context, Episode, Turn
from simwire_node.episode.runtime import Runtime
from simwire_node.spec.plan import Plan
from simwire_node.spec.simulator import Simulator

Listener = Callable[[Event], None]


class Player:
    """Drives an episode by plain calls.

    There is no wall clock, and the calls' episode IDs and sequence numbers are not looked at.

    Without `pixels`, frames come at the same moments and with the same state, and nothing is drawn.
    """

    def __init__(self, plan: Plan, *, pixels: bool, renderer: str | None = None) -> None:
        self.runtime = Runtime(plan, renderer)
        self.runtime.import_simulator()
        self.plan, self._run = plan, plan.new_run()
        self._renderer = self.runtime.open_renderer(eager=True) if pixels else None
        self._episode: Episode | None = None
        self.drawn: Container[int] | None = None
        """As in `Context`, for the episodes that begin from now on."""

    @property
    def simulator(self) -> Simulator:
        if self._episode is None or self._episode.simulator is None:
            raise SimwireError("call reset first")
        return self._episode.simulator

    def begin(self, claim: Claim | None = None, on_event: Listener = lambda _: None) -> Observation:
        """Start the claim's episode, or else the plan's first."""
        self._stop()
        if claim is None:
            slot = self.plan.slots[0]
            claim = Claim(slot, 1, self.plan.seed, self.plan.budgets_of(slot.task), "", "", now(), None)
        log = EventSink(on_event)
        context = Context(self.plan, self._run, self.runtime, self._renderer, log, candid=True, drawn=self.drawn)
        self._episode = Episode(context, claim, math.inf, lambda *_: None)
        return self._episode.begin()

    def call(self, call: Call) -> Turn:
        if self._episode is None or self._episode.result:
            raise SimwireError("call reset first")
        return self._episode.play(call, PolicyTime(0.0))

    def play(self, claim: Claim | None, calls: Iterable[Call], on_event: Listener) -> Result:
        """A whole episode: make the calls until it ends, and stop it if they run out first."""
        with suppress(Refusal):  # it has ended the episode, and the result has its cause
            self.begin(claim, on_event)
            for call in calls:
                self.call(call)
                if self._episode and self._episode.result:
                    break
        self._stop()
        assert self._episode is not None and self._episode.result is not None
        return self._episode.result

    def close(self) -> None:
        self._stop()
        if self._renderer:
            self._renderer.close()

    def _stop(self) -> None:
        if self._episode and not self._episode.result:
            self._episode.stop()
