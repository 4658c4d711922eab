"""What one episode's policy sees, and the frames that the evidence keeps."""

from collections import deque
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

from simwire_bus.stored.contracts import RoundParts, TaskSpec
from simwire_bus.stored.events import Frame, Geometry, Instruction
from simwire_bus.stored.records import Claim, Counters
from simwire_bus.wire.messages import Array, Observation
from simwire_node.episode.event_log import EventSink
from simwire_node.spec.camera import Pictures
from simwire_node.spec.graphics import FrameRenderer
from simwire_node.spec.looks import EpisodeLooks
from simwire_node.spec.plan import Plan
from simwire_node.spec.simulator import Round, Simulator
from simwire_node.spec.wording import EpisodeWording


@dataclass
class _PendingFrame:
    """A frame that is not yet in the journal: a snapshot until it is drawn, and then pictures."""

    task: str
    instruction: str
    counters: Counters
    state: dict[str, Array]
    feedback: dict[str, float]
    content: Any


class Observer:
    """Makes an episode's observations, and draws its frames.

    A policy needs only a chunk's last frame, so the earlier ones wait as snapshots until `flush`.
    """

    def __init__(
        self,
        plan: Plan,
        claim: Claim,
        renderer: FrameRenderer | None,
        log: EventSink,
        counters: Counters,
        drawn: Container[int] | None = None,
    ) -> None:
        task, family, draw = claim.slot.task, plan.family, (plan.conditions.levels, claim.seed, claim.slot)
        self._looks = EpisodeLooks(*draw, family.graphics.surface_names)
        self._words = EpisodeWording(*draw, plan.track.schedule.tasks[task].instruction, family.paraphrases)
        self._plan, self._shown, self._cameras = plan, plan.track.observation_of(task), plan.cameras_of(task)
        self._every_control = plan.frame_every_control(task)
        self._asked: tuple[str, Round | None] = (self._words.instruction, None)
        self._renderer, self._drawn = renderer, drawn
        self._log, self._seed = log, claim.seed
        self._counters = counters
        self._pending: deque[_PendingFrame] = deque()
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
        if self._renderer:
            self._renderer.begin(simulator, self._cameras, self._looks)
        self.after_transition(simulator)

    def after_transition(self, simulator: Simulator) -> None:
        """Keep what the track records of every state: the initial one, and the one after each control."""
        if (asked := self._words.told(simulator.instruction, simulator.round)) != self._asked:
            self._asked = asked
            self._log.emit(Instruction(self._counters.controls, asked[0], _parts(asked[1]) if asked[1] else None))
        if self._every_control:
            self._capture(simulator)
        if self._plan.settings.geometry:
            geometry = self._geometry = simulator.geometry()
            self._log.emit(Geometry(self._counters.controls, geometry))

    def observe(self, simulator: Simulator, *, asked: bool = False) -> Observation:
        """All that the track lets a policy see now. `asked` is for the `observe` verb."""
        uncaptured = not self._every_control and self._shown.frames != "on_request"
        if self._cameras and (asked or uncaptured):
            self._capture(simulator)
        view = self._render(self._pending[-1]) if self._pending else Pictures({}, {}, {})
        observation: Observation = {"instruction": self._asked[0], "images": view.images}
        if self._asked[1]:
            observation["round"] = _parts(self._asked[1])
        if view.depth:
            observation["depth"], observation["calibration"] = view.depth, view.calibration
        if self._shown.state:
            observation["state"] = self._pending[-1].state if self._pending else self._state(simulator)
        if self._shown.running_feedback:
            observation["feedback"] = self._feedback(simulator)
        if self._shown.raw:
            observation["raw"] = simulator.raw_observation(view.images, observation.get("state", {}))
        if self._plan.settings.oracle:
            truth = {"task": simulator.task, "native": simulator.observation.copy(), "success": simulator.success}
            if self._plan.track.schedule.fresh:
                truth["seed"] = self._seed
            observation["oracle"] = {**truth, "geometry": self._geometry} if self._geometry else truth
        self._log.write()  # a policy sees nothing that a kill could take from the record
        return observation

    def flush(self) -> None:
        """Draw and record every waiting frame, in order."""
        while self._pending:
            frame = self._pending[0]
            view = self._render(frame)
            self._pending.popleft()
            index, seen = self._counters.frames, {"state": frame.state, "feedback": frame.feedback, **view._asdict()}
            try:
                self._log.emit(
                    Frame(index, frame.counters.controls, frame.instruction, frame.task, frame.counters, **seen)
                )
            except BaseException:
                self._pending.clear()
                raise
            self._counters.frames += 1

    def _capture(self, simulator: Simulator) -> None:
        wanted = self._drawn is None or self._counters.controls in self._drawn
        content = self._renderer.capture(simulator) if self._renderer and wanted else Pictures({}, {}, {})
        counters, state, feedback = replace(self._counters), self._state(simulator), self._feedback(simulator)
        self._pending.append(_PendingFrame(simulator.task, self._asked[0], counters, state, feedback, content))

    def _render(self, frame: _PendingFrame) -> Pictures:
        if not isinstance(frame.content, Pictures):
            assert self._renderer is not None
            try:
                with self._log.native("render", frame.counters.controls):
                    frame.content = self._renderer.render(frame.content, frame.counters.controls)
            except BaseException:
                self._pending.clear()  # a renderer that failed once is not asked again
                self._renderer.close()
                raise
        pictures: Pictures = frame.content
        return pictures

    def _feedback(self, simulator: Simulator) -> dict[str, float]:
        return {name: float(simulator.feedback[name]) for name in self._shown.running_feedback}

    def _state(self, simulator: Simulator) -> dict[str, Array]:
        return self._shown.read_state(simulator)


def _parts(present: Round) -> RoundParts:
    return {"task": present.task, "text": present.text, "index": int(present.index)}
