"""Geometry truth from any MuJoCo model, in world metres and (w, x, y, z) quaternions. The model is only read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SCHEMA_VERSION = "geometry.v1"
_PLANE, _JOINT_KINDS = 0, {2: "slide", 3: "hinge"}  # values of mjtGeom and mjtJoint
Record = dict[str, Any]


class _Entity(NamedTuple):
    id: str
    kind: str
    parent: str | None = None
    position: list[float] | None = None
    quaternion: list[float] | None = None
    bounds: list[list[float]] | None = None


def geometry_record(
    model: Any,
    data: Any,
    *,
    kinds: Iterable[str | None],
    points: Mapping[str, list[float] | None],
    pads: Iterable[tuple[str, str]],
    task_state: Record,
) -> Record:
    """Plain lists and numbers, detached from the simulator. What is unknown is None, and false in the mask.

    `kinds` has each body's kind, or None to leave it out. `pads` has the two bodies with which each gripper pinches.
    """
    ids = [model.body(body).name or f"body:{body}" for body in range(model.nbody)]
    places = (_Entity(f"point:{name}", "point", position=position) for name, position in points.items())
    entities, contacts = [*_bodies(model, data, ids, kinds), *places], _contacts(model, data, ids)
    pinches = (pinch for pair in pads for pinch in _pinches(contacts, pair))
    return {
        "schema_version": SCHEMA_VERSION,
        "entities": [entity._asdict() for entity in entities],
        "relations": [*_joints(model, data, ids), *contacts, *pinches],
        "task_state": task_state,
        "validity_mask": {
            "entities": {
                entity.id: _known(entity._asdict(), "position", "quaternion", "bounds") for entity in entities
            },
            "task_state": _known(task_state, "success"),
        },
    }


def body_kinds(model: Any, robot: NDArray[np.bool_]) -> list[str]:
    """Given which bodies are the robot's. Of the others, an object is one that a joint can move."""
    return [
        "robot" if own else "object" if weld else "fixture" for own, weld in zip(robot, model.body_weldid, strict=True)
    ]


def _bodies(model: Any, data: Any, ids: list[str], kinds: Iterable[str | None]) -> Iterator[_Entity]:
    positions, quaternions, bounds = data.xpos.tolist(), data.xquat.tolist(), _bounds(model, data)
    for body, kind in enumerate(kinds):
        if kind:
            parent = ids[model.body_parentid[body]] if body else None
            yield _Entity(ids[body], kind, parent, positions[body], quaternions[body], bounds[body])


def _bounds(model: Any, data: Any) -> list[list[list[float]] | None]:
    """The low and high corners, for each body, of a box along the world's axes that holds its geoms, planes apart."""
    finite = model.geom_type != _PLANE
    rotations, boxes = data.geom_xmat.reshape(-1, 3, 3)[finite], model.geom_aabb[finite]
    centres = data.geom_xpos[finite] + np.einsum("gij,gj->gi", rotations, boxes[:, :3])
    halves = np.einsum("gij,gj->gi", np.abs(rotations), boxes[:, 3:])
    low, high = np.full((model.nbody, 3), np.inf), np.full((model.nbody, 3), -np.inf)
    np.minimum.at(low, model.geom_bodyid[finite], centres - halves)
    np.maximum.at(high, model.geom_bodyid[finite], centres + halves)
    return [[a, b] if a[0] <= b[0] else None for a, b in zip(low.tolist(), high.tolist(), strict=True)]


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


def _pinches(contacts: list[Record], pads: tuple[str, str]) -> Iterator[Record]:
    pairs = [set(contact["entities"]) for contact in contacts]
    left, right = ({name for pair in pairs if pad in pair for name in pair - {pad}} for pad in pads)
    for name in sorted(left & right):
        yield {"type": "pinch", "entities": [*pads, name]}


def _known(record: Record, *names: str) -> dict[str, bool]:
    return {name: record[name] is not None for name in names}
