"""The process that replays, in a family's Python, for `replay`, `grade`, `export` and readers. It sends frames back."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import msgspec

from simwire_bus.stored.contracts import RendererReceipt
from simwire_bus.stored.event_lines import events_in
from simwire_bus.stored.events import EpisodeStart, Event, Frame, NativeEnd, NativeStart
from simwire_bus.stored.records import Result
from simwire_bus.stored.run import Settings
from simwire_bus.wire.calling import Moment
from simwire_bus.wire.channel import answer_jobs
from simwire_bus.wire.messages import Step
from simwire_node.replay._calls import MOVING_CALLS
from simwire_node.replay.replayer import Replayer, filmed, seen_through
from simwire_node.spec.resolve import resolve


class ReplaySetup(msgspec.Struct, frozen=True):
    """How a replay process is to play and draw.

    `frames` are those to draw: none, the recorded ones, all that the settings or the `camera` call for, or those after
    the controls that a job has chosen.
    """

    settings: Settings
    frames: Literal["none", "recorded", "all", "chosen"] = "none"
    camera: str | None = None
    renderer: str | None = None


class ConfirmEpisode(msgspec.Struct, tag=True):
    """Play the episode that is recorded in `folder`, and compare it with that record."""

    setup: ReplaySetup
    folder: Path
    start: EpisodeStart
    result: Result | None
    with_observations: bool = False


class ReadEpisode(msgspec.Struct, tag=True):
    """Confirm an episode, and give the frames after some `controls`. With none, give a Moment for each state."""

    episode: ConfirmEpisode
    controls: list[int]


class PlayActions(msgspec.Struct, tag=True):
    """Play the first episode of the settings, one action at a time, with a fresh player."""

    setup: ReplaySetup
    actions: list[list[float]]


class DrawnFrame(msgspec.Struct, tag=True):
    """A reply with one frame that the replay drew."""

    frame: Frame
    recorded: Frame | None = None


class ReplayEnded(msgspec.Struct, tag=True):
    """The last reply. `problem` is the first difference from the record."""

    result: Result
    problem: str | None = None
    renderer: RendererReceipt | None = None
    observations: list[Any] = []
    """If they were asked for, the simulator's whole observation before each control, across restarts."""


Job = ConfirmEpisode | ReadEpisode | PlayActions
Reply = DrawnFrame | Moment | ReplayEnded


def main() -> int:
    return answer_jobs(Job, _work)


def _new_replayer(setup: ReplaySetup) -> Replayer:
    plan = resolve(setup.settings)
    if setup.camera:
        is_shown = setup.frames == "chosen" and any(camera.name == setup.camera for camera in plan.cameras)
        plan = (seen_through if is_shown else filmed)(plan, setup.camera)
    return Replayer(plan, pixels=setup.frames != "none", renderer=setup.renderer)


_kept_replayer = cache(_new_replayer)


def _work(job: Job, reply: Callable[[Reply], None]) -> None:
    if isinstance(job, ReadEpisode):
        _read(job.episode, set(job.controls), reply)
    else:
        _play(job, reply)


def _read(job: ConfirmEpisode, controls: set[int], reply: Callable[[Reply], None]) -> None:
    replayer = _kept_replayer(job.setup)
    replayer.drawn, shown = controls, replayer.plan.track.observation_of(job.start.claim.slot.task)

    def on_event(event: Event) -> None:
        if isinstance(event, Frame) and event.images:
            reply(DrawnFrame(event))
        elif not controls and isinstance(event, NativeEnd) and event.call in MOVING_CALLS and not event.error:
            simulator = replayer.simulator
            geometry = simulator.geometry() if job.setup.settings.geometry else None
            reply(Moment(event.control, shown.read_state(simulator), geometry))

    problem, result = replayer.confirm(job.start, job.result, partial(events_in, job.folder), None, on_event)
    reply(ReplayEnded(result, problem, replayer.runtime.drawing))


def _play(job: ConfirmEpisode | PlayActions, reply: Callable[[Reply], None]) -> None:
    replayer = _new_replayer(job.setup) if isinstance(job, PlayActions) else _kept_replayer(job.setup)
    observations, observing = [], isinstance(job, ConfirmEpisode) and job.with_observations

    def on_event(event: Event) -> None:
        if isinstance(event, Frame) and job.setup.frames == "all":
            reply(DrawnFrame(event))
        elif observing and isinstance(event, NativeStart) and event.call == "control":
            observations.append(replayer.simulator.observation.copy())

    def on_frames(recorded: Frame, drawn: Frame) -> None:
        if job.setup.frames == "recorded":
            reply(DrawnFrame(drawn, recorded))

    if isinstance(job, PlayActions):
        problem, result = None, replayer.play(None, (Step(episode="", seq=0, actions=a) for a in job.actions), on_event)
        replayer.close()
    else:
        compare = None if observing or job.setup.frames == "all" else on_frames
        problem, result = replayer.confirm(job.start, job.result, partial(events_in, job.folder), compare, on_event)
    reply(ReplayEnded(result, problem, replayer.runtime.drawing, observations))
