"""The process that replays, in a family's Python, for `replay`, `grade` and `export`. It sends frames back."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

import msgspec

from simwire_bus.stored.contracts import RendererReceipt
from simwire_bus.stored.event_lines import events_in
from simwire_bus.stored.events import EpisodeStart, Event, Frame, NativeStart
from simwire_bus.stored.records import Result
from simwire_bus.stored.run import Settings
from simwire_bus.wire.channel import answer_jobs
from simwire_bus.wire.messages import Step
from simwire_node.replay.replayer import Replayer, filmed
from simwire_node.spec.resolve import resolve


class ReplaySetup(msgspec.Struct, frozen=True):
    """How a replay process is to play and draw.

    `frames` are those to draw: none, the recorded ones, or all that the settings or the `camera` call for.
    """

    settings: Settings
    frames: Literal["none", "recorded", "all"] = "none"
    camera: str | None = None
    renderer: str | None = None


class ConfirmEpisode(msgspec.Struct, tag=True):
    """Play the episode that is recorded in `folder`, and compare it with that record."""

    setup: ReplaySetup
    folder: Path
    start: EpisodeStart
    result: Result | None
    with_observations: bool = False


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


Job = ConfirmEpisode | PlayActions
Reply = DrawnFrame | ReplayEnded


def main() -> int:
    return answer_jobs(Job, _work)


def _new_replayer(setup: ReplaySetup) -> Replayer:
    plan = resolve(setup.settings)
    plan = filmed(plan, setup.camera) if setup.camera else plan
    return Replayer(plan, pixels=setup.frames != "none", renderer=setup.renderer)


_kept_replayer = cache(_new_replayer)


def _work(job: Job, reply: Callable[[Reply], None]) -> None:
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
