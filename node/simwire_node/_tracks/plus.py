"""MetaWorld+: one frozen instance of each task, for agents that look and act, or that search with the whole state."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from simwire_node._camera import Camera, Orbit
from simwire_node._track import StateField, Track

if TYPE_CHECKING:
    from simwire_node._simulator import Simulator

_TABLE = (0.0, 0.65, 0.05)
_AZIMUTHS = {"front": 270.0, "left": 0.0, "right": 180.0}
_CAMERAS = (
    *(Camera(name, 320, 240, True, Orbit(_TABLE, 1.5, azimuth, -30.0)) for name, azimuth in _AZIMUTHS.items()),
    Camera("topview", 320, 240, True),
)


def _joints(first: str, count: int, *, velocity: bool = False) -> StateField:
    """Found by name: in the coffee tasks' models, the mug comes before the arm."""

    def read(simulator: "Simulator") -> Any:
        joint = simulator.model.joint(first)
        values, (start,) = (simulator.data.qvel, joint.dofadr) if velocity else (simulator.data.qpos, joint.qposadr)
        return values[start : start + count]

    return StateField((count,), read)


def _contacts(simulator: "Simulator") -> NDArray[np.float64]:
    """A row for each contact: the two geoms' IDs, their distance, the point and the normal, in world metres."""
    contact = simulator.data.contact
    return np.concatenate([contact.geom, contact.dist[:, None], contact.pos, contact.frame[:, :3]], axis=1)


_PUBLIC = {
    "hand_pos": StateField((3,), lambda simulator: simulator.observation[:3]),
    "gripper_opening": StateField((1,), lambda simulator: simulator.observation[3:4]),
    "hand_target": StateField((3,), lambda simulator: simulator.data.mocap_pos[0]),
    "joint_pos": _joints("right_j0", 7),
    "joint_vel": _joints("right_j0", 7, velocity=True),
    "finger_pos": _joints("r_close", 2),
    "last_action": StateField((4,), lambda simulator: simulator.last_action),
    "target_pos": StateField((3,), lambda simulator: simulator.env._target_pos),
}

_WHOLE = {
    "native": StateField((39,), lambda simulator: simulator.observation),
    "hand_target": _PUBLIC["hand_target"],
    "qpos": StateField((-1,), lambda simulator: simulator.data.qpos),
    "qvel": StateField((-1,), lambda simulator: simulator.data.qvel),
    "contacts": StateField((-1, 9), _contacts),
    "success": StateField((1,), lambda simulator: [simulator.success]),
}

STANDARD = Track(
    name="plus",
    protocol_ids={"native": "metaworld-plus-3.1.1/rgbd320x240-4cam/wall3600/standard-v1"},
    label="MetaWorld+ on the frozen instances of {tasks}",
    seed=0,
    builder="simwire_node._frozen:frozen_instance",
    cameras=_CAMERAS,
    frames="delivered",
    state=_PUBLIC,
    verbs=("describe", "reset", "step", "observe", "stop", "abort"),
    action_dtype="float64",
    clip="node",
    horizon=None,
    episode_seconds=3600.0,
    grading="final_state",
)

PRIVILEGED = replace(
    STANDARD,
    name="plus-privileged",
    protocol_ids={"native": "metaworld-plus-3.1.1/state/control500/privileged-v1"},
    label="MetaWorld+ with privileged state on the frozen instances of {tasks}",
    control_only=True,
    frames="on_request",
    state=_WHOLE,
    verbs=("describe", "reset", "step", "observe", "restart", "stop", "abort"),
    horizon=500,
    hand_in=True,
)

TRACKS = (STANDARD, PRIVILEGED)
