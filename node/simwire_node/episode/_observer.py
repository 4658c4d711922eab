"""What one episode's policy sees, and the frames that the evidence keeps."""

from collections import deque
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from simwire_bus.stored.contracts import RoundParts, TaskSpec
from simwire_bus.stored.events import Frame, Geometry, Instruction
from simwire_bus.stored.records import Claim, Counters
from simwire_bus.wire.messages import Array, Observation
from simwire_node.episode.event_log import EventSink
from simwire_node.spec.camera import Pictures
from simwire_node.spec.looks import EpisodeLooks
from simwire_node.spec.plan import Plan
from simwire_node.spec.simulator import Round, Simulator
from simwire_node.spec.words import EpisodeWords

if TYPE_CHECKING:
    from simwire_node.render.photographer import Photographer


@dataclass
class _Shot:
    """A frame that is not yet in the journal: a snapshot until it is drawn, and then pictures."""

    task: str
    instruction: str
    counters: Counters
    state: dict[str, Array]
    content: list[Any] | Pictures


class Observer:
    """A policy needs only a chunk's last frame, so the earlier ones wait as snapshots until `flush`."""

    def __init__(
        self, plan: Plan, claim: Claim, photographer: "Photographer | None", log: EventSink, counters: Counters
    ) -> None:
        task, staging, draw = claim.slot.task, plan.family.staging, (plan.conditions.levels, claim.seed, claim.slot)
        self._looks = EpisodeLooks(*draw, staging.surfaces)
        self._words = EpisodeWords(*draw, plan.track.schedule.tasks[task].instruction, staging.paraphrases)
        self._plan, self._sight, self._cameras = plan, plan.track.sight_of(task), plan.cameras_of(task)
        self._every_control = plan.frame_every_control(task)
        self._asked: tuple[str, Round | None] = (self._words.instruction, None)
        if photographer:
            photographer.aim(self._cameras)
        self._photographer = photographer
        self._log = log
        self._counters = counters
        self._pending: deque[_Shot] = deque()
        self._geometry: dict[str, Any] | None = None
        self.task_spec: TaskSpec = {**plan.task_spec(task), "instruction": self._words.instruction}

    @property
    def pending(self) -> int:
        return len(self._pending)

    @property
    def perturbations(self) -> dict[str, dict[str, Any]]:
        """What each kind drew."""
        return self._looks.stated(camera.name for camera in self._cameras) | self._words.stated()

    def begin(self, simulator: Simulator) -> None:
        """The simulator is in its initial state."""
        if self._photographer and self._cameras and self._looks.levels:
            self._photographer.perturb(simulator, self._looks, self._plan.family.staging)
        self.after_transition(simulator)

    def after_transition(self, simulator: Simulator) -> None:
        """Keep what the track records of every state: the initial one, and the one after each control."""
        if (asked := self._words.told(simulator.instruction, simulator.round)) != self._asked:
            self._asked = asked
            self._log.emit(Instruction(self._counters.controls, asked[0], _parts(asked[1]) if asked[1] else None))
        if self._every_control:
            self._shoot(simulator)
        if self._plan.settings.geometry:
            geometry = self._geometry = simulator.geometry()
            self._log.emit(Geometry(self._counters.controls, geometry))

    def observe(self, simulator: Simulator, *, asked: bool = False) -> Observation:
        """All that the track lets a policy see now. `asked` is for the `observe` verb."""
        unshot = not self._every_control and self._sight.frames != "on_request"
        if self._cameras and (asked or unshot):
            self._shoot(simulator)
        view = self._develop(self._pending[-1]) if self._pending else Pictures({}, {}, {})
        observation: Observation = {"instruction": self._asked[0], "images": view.images}
        if self._asked[1]:
            observation["round"] = _parts(self._asked[1])
        if view.depth:
            observation["depth"], observation["calibration"] = view.depth, view.calibration
        if self._sight.state:
            observation["state"] = self._pending[-1].state if self._pending else self._state(simulator)
        if self._plan.settings.oracle:
            truth = {"task": simulator.task, "native": simulator.observation.copy(), "success": simulator.success}
            observation["oracle"] = {**truth, "geometry": self._geometry} if self._geometry else truth
        self._log.write()  # a policy sees nothing that a kill could take from the record
        return observation

    def flush(self) -> None:
        """Draw and record every waiting frame, in order."""
        while self._pending:
            shot = self._pending[0]
            view = self._develop(shot)
            self._pending.popleft()
            index, seen = self._counters.frames, {"state": shot.state, **view._asdict()}
            try:
                self._log.emit(Frame(index, shot.counters.controls, shot.instruction, shot.task, shot.counters, **seen))
            except BaseException:
                self._pending.clear()
                raise
            self._counters.frames += 1

    def _shoot(self, simulator: Simulator) -> None:
        content = self._photographer.snapshot(simulator) if self._photographer else Pictures({}, {}, {})
        counters, state = replace(self._counters), self._state(simulator)
        self._pending.append(_Shot(simulator.task, self._asked[0], counters, state, content))

    def _develop(self, shot: _Shot) -> Pictures:
        if not isinstance(shot.content, Pictures):
            assert self._photographer is not None
            try:
                with self._log.native("render", shot.counters.controls):
                    shot.content = self._photographer.develop(shot.content, shot.counters.controls)
            except BaseException:
                self._pending.clear()  # a renderer that failed once is not asked again
                self._photographer.close()
                raise
        return shot.content

    def _state(self, simulator: Simulator) -> dict[str, Array]:
        return {name: np.array(field.read(simulator), np.float64) for name, field in self._sight.state.items()}


def _parts(present: Round) -> RoundParts:
    return {"task": present.task, "text": present.text, "index": int(present.index)}
