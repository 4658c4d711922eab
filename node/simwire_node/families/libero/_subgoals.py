"""The conditions of a LIBERO goal as subgoals: a thing to put somewhere, or a joint to move. They are only read."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simwire_node.mujoco.contact_sensor import ContactSensor
from simwire_node.spec.simulator import Subgoal

_HINGE = 3  # a value of mjtJoint


def subgoal_readers(env: Any, robot: NDArray[np.bool_], hand: NDArray[np.float64]) -> list[Callable[[], Subgoal]]:
    """A function for each condition. `robot` flags the robot's bodies, and `hand` is a view of the hand's place."""
    conditions = env.parsed_problem["goal_state"]
    return [(_carrying if len(each) == 3 else _turning)(env, each, robot, hand) for each in conditions]


def _carrying(env: Any, condition: Sequence[str], robot: NDArray[np.bool_], hand: Any) -> Callable[[], Subgoal]:
    (_, thing, target), model, data = condition, env.sim.model._model, env.sim.data._data
    body = env.obj_body_id[thing]
    goal = data.site(target).xpos if target in env.object_sites_dict else data.xpos[env.obj_body_id[target]]
    origin, touch = data.xpos[body], ContactSensor(model, data, robot, model.body_rootid == body)
    geoms = (model.body_rootid == body)[model.geom_bodyid]

    def read() -> Subgoal:
        place, is_met = origin.tolist(), bool(env._eval_predicate(condition))
        return Subgoal(place, _nearest(data, geoms, hand), math.dist(place, goal.tolist()), touch, is_met)

    return read


def _turning(env: Any, condition: Sequence[str], robot: NDArray[np.bool_], hand: Any) -> Callable[[], Subgoal]:
    """A drawer, a door or a knob. A hinge's angle counts as the path of the part's outer edge."""
    (verb, name), model, data = condition, env.sim.model._model, env.sim.data._data
    site = env.object_sites_dict.get(name)
    owner = env.get_object(site.parent_name if site else name)
    joint = model.joint((site or owner).joints[0])
    low, high = sorted(owner.object_properties["articulation"][f"default_{verb.lower()}_ranges"])
    moving = model.body_weldid == joint.bodyid[0]
    geoms = moving[model.geom_bodyid]
    lever = _radius(model, data, joint.id, geoms) if joint.type[0] == _HINGE else 1.0
    value, touch = data.joint(joint.id).qpos, ContactSensor(model, data, robot, moving)

    def read() -> Subgoal:
        now, from_hand = float(value[0]), _nearest(data, geoms, hand)
        left = max(low - now, now - high, 0.0)
        return Subgoal([lever * now], from_hand, lever * left, touch, bool(env._eval_predicate(condition)))

    return read


def _nearest(data: Any, geoms: NDArray[np.bool_], hand: NDArray[np.float64]) -> float:
    """To the centre of the nearest geom. A thing is made of many, and a bowl is held far from its origin."""
    offsets = data.geom_xpos[geoms] - hand
    return math.sqrt((offsets * offsets).sum(axis=1).min())


def _radius(model: Any, data: Any, hinge: int, geoms: NDArray[np.bool_]) -> float:
    """Of the circle on which the geoms' furthest centre turns, or of the largest geom if they all lie on the axis."""
    arms = np.cross(data.geom_xpos[geoms] - data.xanchor[hinge], data.xaxis[hinge])
    return float(max(np.linalg.norm(arms, axis=1).max(), model.geom_rbound[geoms].max()))
