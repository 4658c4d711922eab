"""What a viewer may ask of the node: a pause, a view from outside, and the end of an episode."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from simwire_bus.errors import explain
from simwire_bus.stored.records import Failure
from simwire_bus.wire.codec import encode
from simwire_bus.wire.limits import WIRE_VERSION
from simwire_bus.wire.publishing import Publisher
from simwire_bus.wire.viewing import MAX_PAUSE_SECONDS, OUTSIDE_TOPIC, PAUSE_TOPIC, abort_topic
from simwire_node.episode.machine import Episode, Phase
from simwire_node.spec.graphics import FrameRenderer
from simwire_node.spec.plan import Plan

_REDRAW_SECONDS = 1 / 30


class Viewers:
    """The node's side of its viewers' requests. None of them changes an outcome, or what a policy is shown.

    `wait` tends the events socket for a moment, and returns False if the node is stopping.
    """

    def __init__(self, plan: Plan, worker: int, publisher: Publisher, wait: Callable[[], bool]) -> None:
        self._plan, self._worker, self._publisher, self._wait = plan, worker, publisher, wait
        self._asked = publisher.subscriptions
        self._renderer: FrameRenderer | None = None
        self._drawn: tuple[str, int, int] | None = None
        """The episode, the restarts and the step of the last outside view."""
        self._draw_at = 0.0
        self._problem = None if plan.family.outside else f"the {plan.family.name} family has no outside view"

    def tend(self, episode: Episode) -> bool:
        """Do what is asked between requests. True if the outside view was drawn."""
        if episode.phase is Phase.ACTIVE and abort_topic(episode.claim.episode_id) in self._asked:
            episode.fail(Failure("infrastructure", "interrupted", "it was aborted in the viewer"))
        if not self._outside_is_due(episode):
            return False
        if self._plan.measures_delay or self._plan.track.clock_of(episode.claim.slot.task).charges_simulator:
            self._draw_at = time.monotonic() + _REDRAW_SECONDS
            self._tell(OUTSIDE_TOPIC, problem="this run is timed, so the outside view is drawn only in a pause")
            return False
        with episode.clock.working():
            self._draw_outside(episode)
        return True

    def hold(self, episode: Episode) -> None:
        """Keep a policy's call waiting while a viewer asks for a pause.

        The policy has answered by then, so it gains no time to think, and the episode's clock stands still.
        """
        if PAUSE_TOPIC not in self._asked:
            return
        began = last_look = time.monotonic()
        while PAUSE_TOPIC in self._asked and episode.phase is Phase.ACTIVE:
            self._tell(PAUSE_TOPIC, seconds_left=(left := max(began + MAX_PAUSE_SECONDS - last_look, 0.0)))
            if not left:
                self._asked.discard(PAUSE_TOPIC)
            if self._outside_is_due(episode):
                self._draw_outside(episode)
            goes_on, now = self._wait(), time.monotonic()
            episode.clock.leave_out(now - last_look)
            last_look = now
            if not goes_on:
                episode.fail(Failure("infrastructure", "interrupted", "the node was stopped in mid-episode"))
            elif abort_topic(episode.claim.episode_id) in self._asked:
                self.tend(episode)

    def close(self) -> None:
        if renderer := self._renderer:
            self._renderer = None
            with suppress(Exception):  # it drew no evidence
                renderer.close()

    def _outside_is_due(self, episode: Episode) -> bool:
        if OUTSIDE_TOPIC not in self._asked:
            self._drawn = None
            return False
        return episode.phase is Phase.ACTIVE and self._drawn != _moment(episode) and time.monotonic() >= self._draw_at

    def _draw_outside(self, episode: Episode) -> None:
        """Draw with a renderer of its own, for at most half of the node's time."""
        plan, camera, began = self._plan, self._plan.family.outside, time.monotonic()
        earlier, self._drawn = self._drawn, _moment(episode)
        if camera and episode.simulator and not self._problem:
            try:
                if self._renderer is None:
                    self._renderer = plan.family.graphics.new_renderer(plan.settings.renderer, "native", self._worker)
                if earlier is None or earlier[:2] != self._drawn[:2]:
                    self._renderer.begin(episode.simulator, [camera])
                pictures = self._renderer.render(self._renderer.capture(episode.simulator))
                self._tell(OUTSIDE_TOPIC, image=pictures.images[camera.name])
            except Exception as error:  # noqa: BLE001 - a view for a person must not cost an attempt
                self._problem = f"the outside view cannot be drawn: {explain(error)}"
        if self._problem:
            self._tell(OUTSIDE_TOPIC, problem=self._problem)
        self._draw_at = (now := time.monotonic()) + max(now - began, _REDRAW_SECONDS)

    def _tell(self, topic: bytes, **fields: Any) -> None:
        self._publisher.publish(topic, encode({"v": WIRE_VERSION, **fields}))


def _moment(episode: Episode) -> tuple[str, int, int]:
    return episode.claim.episode_id, episode.counters.restarts, episode.step
