"""The true geometry of the present state, in world metres and (w, x, y, z) quaternions.

The simulator is only read: nothing here computes into its data, or has it grade a state.
"""

import copy
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

SCHEMA_VERSION = "geometry.v1"
_ROBOT_ROOT = "base"
_PADS = ("leftpad", "rightpad")
_TIPS = ("leftEndEffector", "rightEndEffector")
_STALE_M = 0.001
_JOINT_KINDS = {int(mujoco.mjtJoint.mjJNT_HINGE): "hinge", int(mujoco.mjtJoint.mjJNT_SLIDE): "slide"}
_KEYPOINTS = {"point:object0": slice(4, 7), "point:object1": slice(11, 14)}
Record = dict[str, Any]


class _Entity(NamedTuple):
    id: str
    kind: str
    parent: str | None = None
    position: list[float] | None = None
    quaternion: list[float] | None = None
    bounds: list[list[float]] | None = None


def read_geometry(simulator: Any) -> Record:
    """Plain lists and numbers, detached from the simulator. What is unknown is None, and false in the mask."""
    model, data, stepped = simulator.model, simulator.data, simulator.env.curr_path_length > 0
    if not stepped:  # a reset may move a body in the model, and only a control brings the data up to date
        data = copy.copy(data)
        mujoco.mj_forward(model, data)
    ids = [model.body(body).name or f"body:{body}" for body in range(model.nbody)]
    robot = model.body_rootid == model.body(_ROBOT_ROOT).id
    entities = [*_bodies(model, data, ids, robot), *_points(simulator, data)]
    contacts = _contacts(model, data, ids)
    # Before the first control Meta-World has graded nothing, and asking it to can change later rewards.
    task_state = {"task": simulator.task, "success": simulator.success if stepped else None}
    return {
        "schema_version": SCHEMA_VERSION,
        "entities": [entity._asdict() for entity in entities],
        "relations": [*_joints(model, data, ids), *contacts, *_pinches(contacts)],
        "task_state": task_state,
        "validity_mask": {
            "entities": {
                entity.id: _known(entity._asdict(), "position", "quaternion", "bounds") for entity in entities
            },
            "task_state": _known(task_state, "success"),
        },
    }


def _bodies(model: Any, data: Any, ids: list[str], robot: NDArray[np.bool_]) -> Iterator[_Entity]:
    """Every body but the mocap target, which is a command and not a thing."""
    positions, quaternions, bounds = data.xpos.tolist(), data.xquat.tolist(), _bounds(model, data)
    for body in np.flatnonzero(model.body_mocapid < 0).tolist():
        kind = "robot" if robot[body] else "object" if model.body_weldid[body] else "fixture"
        parent = ids[model.body_parentid[body]] if body else None
        yield _Entity(ids[body], kind, parent, positions[body], quaternions[body], bounds[body])


def _bounds(model: Any, data: Any) -> list[list[list[float]] | None]:
    """For each body, the low and high corners of a box along the world's axes that holds its geoms, planes apart."""
    finite = model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE
    rotations, boxes = data.geom_xmat.reshape(-1, 3, 3)[finite], model.geom_aabb[finite]
    centres = data.geom_xpos[finite] + np.einsum("gij,gj->gi", rotations, boxes[:, :3])
    halves = np.einsum("gij,gj->gi", np.abs(rotations), boxes[:, 3:])
    low, high = np.full((model.nbody, 3), np.inf), np.full((model.nbody, 3), -np.inf)
    np.minimum.at(low, model.geom_bodyid[finite], centres - halves)
    np.maximum.at(high, model.geom_bodyid[finite], centres + halves)
    return [[a, b] if a[0] <= b[0] else None for a, b in zip(low.tolist(), high.tolist(), strict=True)]


def _points(simulator: Any, data: Any) -> Iterator[_Entity]:
    """The places that Meta-World's own rewards speak of. It pads a missing second object with zeros."""
    yield _Entity("point:tcp", "point", position=np.mean([data.site(tip).xpos for tip in _TIPS], axis=0).tolist())
    yield _Entity("point:goal", "point", position=np.asarray(simulator.env._target_pos, np.float64).tolist())
    up_to_date = np.abs(data.xpos - simulator.data.xpos).max() < _STALE_M
    for name, columns in _KEYPOINTS.items():
        position = simulator.observation[columns]
        yield _Entity(name, "point", position=position.tolist() if up_to_date and position.any() else None)


def _joints(model: Any, data: Any, ids: list[str]) -> Iterator[Record]:
    for joint, kind in enumerate(model.jnt_type.tolist()):
        if kind in _JOINT_KINDS:
            body = model.jnt_bodyid[joint]
            yield {
                "type": _JOINT_KINDS[kind],
                "entities": [ids[model.body_parentid[body]], ids[body]],
                "value": float(data.qpos[model.jnt_qposadr[joint]]),
                "anchor": data.xanchor[joint].tolist(),
                "axis": data.xaxis[joint].tolist(),
            }


def _contacts(model: Any, data: Any, ids: list[str]) -> list[Record]:
    """One for each pair of bodies between which the solver has a contact."""
    contact, points = data.contact, defaultdict(list)
    for index in np.flatnonzero(contact.efc_address >= 0).tolist():
        points[tuple(sorted(model.geom_bodyid[contact.geom[index]].tolist()))].append(index)
    return [
        {
            "type": "contact",
            "entities": [ids[body] for body in pair],
            "points": contact.pos[indices].tolist(),
            "distance": float(contact.dist[indices].min()),
        }
        for pair, indices in sorted(points.items())
    ]


def _pinches(contacts: list[Record]) -> Iterator[Record]:
    pairs = [set(contact["entities"]) for contact in contacts]
    left, right = ({name for pair in pairs if pad in pair for name in pair - {pad}} for pad in _PADS)
    for name in sorted(left & right):
        yield {"type": "pinch", "entities": [*_PADS, name]}


def _known(record: Record, *names: str) -> dict[str, bool]:
    return {name: record[name] is not None for name in names}
