"""MetaWorld+: one frozen instance of each task, for agents that look and act, or that search with the whole state."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simwire_bus.stored.run import Scoring
from simwire_node.families.metaworld.catalog import HAND, TASKS
from simwire_node.spec.camera import Camera, Orbit
from simwire_node.spec.track import ActionRules, Clock, HandIn, ObservationSpec, Schedule, StateField, Track
from simwire_pins.metaworld.frozen import FROZEN

_TABLE = (0.0, 0.65, 0.05)
_AZIMUTHS = {"front": 270.0, "left": 0.0, "right": 180.0}
ORBITS = {name: Orbit(_TABLE, 1.5, azimuth, -30.0) for name, azimuth in _AZIMUTHS.items()}
_CAMERAS = tuple(Camera(name, 320, 240, True, ORBITS.get(name)) for name in (*ORBITS, "topview"))
INSTANCES = {task: sha256 for task, (_, sha256) in FROZEN.items()}


def _joints(first: str, count: int, *, velocity: bool = False) -> StateField:
    """Found by name: in the coffee tasks' models, the mug comes before the arm."""

    def read(simulator: Any) -> Any:
        joint = simulator.model.joint(first)
        values, (start,) = (simulator.data.qvel, joint.dofadr) if velocity else (simulator.data.qpos, joint.qposadr)
        return values[start : start + count]

    return StateField((count,), read)


def _contacts(data: Any) -> NDArray[np.float64]:
    """A row for each contact: the two geoms' IDs, their distance, the point and the normal, in world metres."""
    contact = data.contact
    return np.concatenate([contact.geom, contact.dist[:, None], contact.pos, contact.frame[:, :3]], axis=1)


_PUBLIC = {
    **HAND,
    "hand_target": StateField((3,), lambda simulator: simulator.data.mocap_pos[0]),
    "joint_pos": _joints("right_j0", 7),
    "joint_vel": _joints("right_j0", 7, velocity=True),
    "finger_pos": _joints("r_close", 2),
    "last_action": StateField((4,), lambda simulator: simulator.last_action),
    "target_pos": StateField((3,), lambda simulator: simulator.env._target_pos),
}

_WHOLE = {
    "native": StateField((39,), lambda simulator: simulator.current_observation),
    "hand_target": _PUBLIC["hand_target"],
    "qpos": StateField((-1,), lambda simulator: simulator.data.qpos),
    "qvel": StateField((-1,), lambda simulator: simulator.data.qvel),
    "contacts": StateField((-1, 9), lambda simulator: _contacts(simulator.current_data)),
    "success": StateField((1,), lambda simulator: [simulator.success]),
}
_WHOLE_V1 = {
    **_WHOLE,
    "native": StateField((39,), lambda simulator: simulator.observation),
    "contacts": StateField((-1, 9), lambda simulator: _contacts(simulator.data)),
}

_STANDARD_V1 = Track(
    name="plus",
    protocol_ids={"native": "metaworld-plus-3.1.1/rgbd320x240-4cam/wall3600/standard-v1"},
    builder="simwire_node.families.metaworld.instances:frozen_instance_v1",
    schedule=Schedule(tasks=TASKS),
    observation=ObservationSpec(cameras=_CAMERAS, frames="delivered", state=_PUBLIC),
    actions=ActionRules(verbs=("describe", "reset", "step", "observe", "stop", "abort"), dtype="float64", clip="node"),
    clock=Clock(horizon=None, episode_seconds=3600.0, charges_simulator=True, timeout_is_outcome=True),
    scoring=Scoring(label="MetaWorld+ on the frozen instances of {tasks}", grading="final_state"),
)

_PRIVILEGED_V1 = replace(
    _STANDARD_V1,
    name="plus-privileged",
    protocol_ids={"native": "metaworld-plus-3.1.1/state/control500/privileged-v1"},
    observation=ObservationSpec(cameras=_CAMERAS, frames="on_request", state=_WHOLE_V1, privileged=True),
    actions=replace(_STANDARD_V1.actions, verbs=("describe", "reset", "step", "observe", "restart", "stop", "abort")),
    clock=replace(_STANDARD_V1.clock, horizon=500, waits_at_horizon=True),
    scoring=replace(
        _STANDARD_V1.scoring,
        label="MetaWorld+ with privileged state on the frozen instances of {tasks}",
        control_only=True,
    ),
    hand_in=HandIn(INSTANCES, "corner2"),
)

# Version 2 differs only before the first control, where it shows things where they are.
STANDARD = replace(
    _STANDARD_V1,
    protocol_ids={"native": "metaworld-plus-3.1.1/rgbd320x240-4cam/wall3600/standard-v2"},
    builder="simwire_node.families.metaworld.instances:frozen_instance",
    earlier=(_STANDARD_V1,),
)

PRIVILEGED = replace(
    _PRIVILEGED_V1,
    protocol_ids={"native": "metaworld-plus-3.1.1/state/control500/privileged-v2"},
    builder=STANDARD.builder,
    observation=replace(_PRIVILEGED_V1.observation, state=_WHOLE),
    earlier=(_PRIVILEGED_V1,),
)
