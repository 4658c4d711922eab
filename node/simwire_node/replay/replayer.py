"""Playing recorded episodes again, and filming them. This is how the harness replays, grades and exports."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import tee

from simwire_bus.errors import UsageError
from simwire_bus.stored.events import EpisodeStart, Event, Frame
from simwire_bus.stored.records import Result
from simwire_node.episode.offline import Listener, Player
from simwire_node.replay._calls import Happening, late_calls, recorded_calls, with_moves
from simwire_node.replay._record_check import RecordCheck
from simwire_node.spec.plan import Plan
from simwire_node.spec.track import ObservationSpec

Events = Callable[[], Iterator[Event]]
"""Reads an episode's events from their beginning."""


class Replayer(Player):
    def confirm(
        self,
        start: EpisodeStart,
        result: Result | None,
        events: Events,
        on_frames: Callable[[Frame, Frame], None] | None = None,
        on_event: Listener = lambda _: None,
    ) -> tuple[str | None, Result]:
        """The first difference from the record, if any, and the result. Frames are compared only for `on_frames`."""

        def hear(event: Event) -> None:
            check.on_event(event)
            on_event(event)

        if on_frames:  # which frames are drawn depends on the evidence that the episode kept
            self.plan = replace(self.plan, settings=replace(self.plan.settings, evidence=start.evidence))
        # Frames get a reader of their own. They can be far apart, and `tee` would hold all that lies between.
        for_calls, for_moves = tee(with_moves(event for event in events() if not isinstance(event, Frame)))
        frames: Iterable[Frame] = (event for event in events() if isinstance(event, Frame))
        moves = (move for move in for_moves if isinstance(move, Happening))
        check = RecordCheck(result, moves, frames, on_frames)
        whole = result is not None and result.success is not None
        filler = list(self.plan.actions_of(start.claim.slot.task).hold) if whole else None
        calls = late_calls(for_calls) if self.plan.conditions.delay else recorded_calls(for_calls, filler)
        replayed = self.play(start.claim, calls, hear)
        problem = check.conclude(replayed)
        if problem and (notice := self.plan.change_notice(start.claim.slot.task)):
            problem = f"{problem}. {notice}"
        return problem, replayed


def seen_through(plan: Plan, name: str) -> Plan:
    """The same conditions, with a frame after every control from a camera that its policy is shown.

    The other cameras are left out, unless the simulator's own observation holds their pictures.
    """

    def narrowed(shown: ObservationSpec) -> ObservationSpec:
        cameras = tuple(camera for camera in shown.cameras if camera.name == name or shown.raw)
        return replace(shown, cameras=cameras, frames="every_control")

    observations = {task: narrowed(plan.track.observation_of(task)) for task in plan.track.schedule.tasks}
    return replace(plan, track=replace(plan.track, observations=observations))


def filmed(plan: Plan, name: str) -> Plan:
    """The same conditions, with an upright frame from the named camera after every control."""
    views = plan.family.views
    camera = next((camera for camera in views if camera.name.lower() == name.strip().lower()), None)
    if camera is None:
        raise UsageError(f"unknown camera {name[:80]!r}: choose one of {', '.join(camera.name for camera in views)}")
    tasks = plan.track.schedule.tasks
    observations = {
        task: replace(plan.track.observation_of(task), cameras=(camera,), frames="every_control") for task in tasks
    }
    track = replace(plan.track, observations=observations, protocol_ids={views[camera]: plan.protocol_id})
    return replace(
        plan,
        settings=replace(plan.settings, state_only_smoke=False, evidence="frames"),
        track=track,
        orientation=views[camera],
    )
