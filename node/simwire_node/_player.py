"""Playing an episode with no bus: the node's own state machine, driven by a list of calls in this process."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress

from simwire_bus._errors import Refusal
from simwire_bus._events import Event
from simwire_bus._messages import Call
from simwire_bus._records import Claim, Result
from simwire_node._episode import Episode, Stage
from simwire_node._event_log import EventLog
from simwire_node._plan import Plan
from simwire_node._runtime import Runtime
from simwire_node._simulator import Simulator
from simwire_node._studio import Snapshot, Studio, View
from simwire_node._tally import Wait


class Player:
    """Without `pixels`, frames come at the same moments and with the same state, and nothing is drawn."""

    def __init__(self, plan: Plan, runtime: Runtime, *, pixels: bool) -> None:
        self._plan, self._runtime = plan, runtime
        self._studio = (Studio if pixels else _DarkStudio)(plan.cameras, plan.orientation, runtime.new_renderer)

    def play(self, claim: Claim, calls: Iterable[Call], on_event: Callable[[Event], None]) -> Result:
        """Make the calls until the episode ends, and stop it if they run out first.

        There is no wall clock, and the calls' episode IDs and sequence numbers are not looked at.
        """
        stage = Stage(self._plan, self._runtime, self._studio, _Listener(on_event))
        episode = Episode(stage, claim, math.inf, lambda *_: None)
        with suppress(Refusal):  # it has ended the episode, and the result has its cause
            episode.begin()
            for call in calls:
                episode.play(call, Wait(0.0))
                if episode.result:
                    break
        if not episode.result:
            episode.stop()
        assert episode.result is not None
        return episode.result

    def close(self) -> None:
        self._studio.close()


class _Listener(EventLog):
    """Has no journal and no socket."""

    def __init__(self, on_event: Callable[[Event], None]) -> None:
        self._on_event = on_event

    def begin(self, claim: Claim) -> None:
        pass

    def emit(self, event: Event) -> None:
        self._on_event(event)

    def end(self) -> None:
        pass


class _DarkStudio(Studio):
    def snapshot(self, simulator: Simulator) -> Snapshot:
        return []

    def develop(self, snapshot: Snapshot) -> View:
        return View({}, {}, {})
