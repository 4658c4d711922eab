"""What one episode's policy sees, and the frames that the evidence keeps."""

import pkgutil
from collections import deque
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simwire_bus._events import Frame, Geometry
from simwire_bus._messages import Array, Observation
from simwire_bus._records import Counters
from simwire_node._event_log import EventLog
from simwire_node._plan import Plan
from simwire_node._simulator import Simulator
from simwire_node._studio import Snapshot, Studio, View


@dataclass
class _Shot:
    """A frame that is not yet in the journal: a snapshot until it is drawn, and then a view."""

    task: str
    counters: Counters
    state: dict[str, Array]
    content: Snapshot | View


class Observer:
    """A policy needs only a chunk's last frame, so the earlier ones wait as snapshots until `flush`."""

    def __init__(self, plan: Plan, studio: Studio, log: EventLog, counters: Counters) -> None:
        self._plan = plan
        self._studio = studio
        self._log = log
        self._counters = counters
        self._pending: deque[_Shot] = deque()
        self._geometry: dict[str, Any] | None = None

    @property
    def pending(self) -> bool:
        return bool(self._pending)

    def after_transition(self, simulator: Simulator) -> None:
        """Keep what the track records of every state: the initial one, and the one after each control."""
        if self._plan.frame_every_control:
            self._shoot(simulator)
        if self._plan.settings.geometry:
            geometry = self._geometry = pkgutil.resolve_name("simwire_node._geometry:read_geometry")(simulator)
            self._log.emit(Geometry(self._counters.controls, geometry))

    def observe(self, simulator: Simulator, *, asked: bool = False) -> Observation:
        """All that the track lets a policy see now. `asked` is for the `observe` verb."""
        plan = self._plan
        if plan.cameras and (asked or plan.track.frames == "delivered"):
            self._shoot(simulator)
        view = self._develop(self._pending[-1]) if self._pending else View({}, {}, {})
        observation: Observation = {"instruction": plan.track.instruction(simulator.task), "images": view.images}
        if view.depth:
            observation["depth"], observation["calibration"] = view.depth, view.calibration
        if plan.track.state:
            observation["state"] = self._pending[-1].state if self._pending else self._state(simulator)
        if plan.settings.oracle:
            truth = {"task": simulator.task, "native": simulator.observation.copy(), "success": simulator.success}
            observation["oracle"] = {**truth, "geometry": self._geometry} if self._geometry else truth
        return observation

    def flush(self) -> None:
        """Draw and record every waiting frame, in order."""
        while self._pending:
            shot = self._pending[0]
            view = self._develop(shot)
            self._pending.popleft()
            index, instruction = self._counters.frames, self._plan.track.instruction(shot.task)
            seen = {"state": shot.state, **view._asdict()}
            try:
                self._log.emit(Frame(index, shot.counters.controls, instruction, shot.task, shot.counters, **seen))
            except BaseException:
                self._pending.clear()
                raise
            self._counters.frames += 1

    def _shoot(self, simulator: Simulator) -> None:
        snapshot = self._studio.snapshot(simulator)
        self._pending.append(_Shot(simulator.task, replace(self._counters), self._state(simulator), snapshot))

    def _develop(self, shot: _Shot) -> View:
        if not isinstance(shot.content, View):
            try:
                with self._log.native("render", shot.counters.controls):
                    shot.content = self._studio.develop(shot.content)
            except BaseException:
                self._pending.clear()  # a renderer that failed once is not asked again
                self._studio.close()
                raise
        return shot.content

    def _state(self, simulator: Simulator) -> dict[str, Array]:
        return {name: np.array(field.read(simulator), np.float64) for name, field in self._plan.track.state.items()}
