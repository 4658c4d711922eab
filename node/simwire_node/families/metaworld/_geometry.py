"""Meta-World's geometry truth. The simulator is only read: nothing here computes into its data, or grades a state."""

import math
from typing import Any

import numpy as np

from simwire_node.mujoco.contact_sensor import ContactSensor
from simwire_node.spec.geometry import Record, body_kinds, geometry_record
from simwire_node.spec.simulator import Subgoal

_ROBOT_ROOT = "base"
_PADS = ("leftpad", "rightpad")
_TIPS = ("leftEndEffector", "rightEndEffector")
_OBJECTS = {"object0": slice(4, 7), "object1": slice(11, 14)}
_WITHOUT_OBJECT = ("reach-v3", "reach-wall-v3")
_NEAR_POINT_M = 0.1
"""On those the goal stands for the object, and counts as reached from twice the distance of a success."""
_GRADED_SITES = {"assembly-v3": "RoundNut", "disassemble-v3": "RoundNut", "peg-insert-side-v3": "pegHead"}
"""Where the part of the object that has to get to the goal is far from the part that is held."""


class SubgoalReader:
    """Reads a task's one subgoal. With a tool, the hand has to reach that, and the second object the goal."""

    def __init__(self, simulator: Any) -> None:
        model, data = simulator.model, simulator.data
        robot = model.body_rootid == model.body(_ROBOT_ROOT).id
        self._touch = ContactSensor(model, data, robot, ~robot & (model.body_weldid > 0) & (model.body_mocapid < 0))
        self._tips = [data.site(tip).xpos for tip in _TIPS]
        self._site = data.site(_GRADED_SITES[simulator.task]).xpos if simulator.task in _GRADED_SITES else None
        self._has_object = simulator.task not in _WITHOUT_OBJECT

    def read(self, simulator: Any) -> Subgoal:
        hand = ((self._tips[0] + self._tips[1]) / 2).tolist()
        goal = np.asarray(simulator.env._target_pos).tolist()
        if not self._has_object:
            return Subgoal(goal, math.dist(hand, goal), None, lambda: math.dist(hand, goal) <= _NEAR_POINT_M)
        held, second = (simulator.observation[columns].tolist() for columns in _OBJECTS.values())
        graded = self._site.tolist() if self._site is not None else second if any(second) else held
        return Subgoal(held, math.dist(hand, held), math.dist(graded, goal), self._touch)


def read_geometry(simulator: Any) -> Record:
    """Read the geometry of every body but the mocap target, which is a command and not a thing."""
    model, stepped = simulator.model, simulator.env.curr_path_length > 0
    kinds = body_kinds(model, robot=model.body_rootid == model.body(_ROBOT_ROOT).id)
    return geometry_record(
        model,
        simulator.current_data,
        kinds=[kind if mocap < 0 else None for kind, mocap in zip(kinds, model.body_mocapid, strict=True)],
        points=_points(simulator),
        pads=[_PADS],
        # Before the first control Meta-World has graded nothing, and asking it to can change later rewards.
        task_state={"task": simulator.task, "success": simulator.success if stepped else None},
    )


def _points(simulator: Any) -> dict[str, list[float] | None]:
    """The places that Meta-World's own rewards speak of. It pads a missing second object with zeros."""
    objects = {name: simulator.observation[columns] for name, columns in _OBJECTS.items()}
    stale = simulator.has_stale_bodies
    return {
        "tcp": np.mean([simulator.current_data.site(tip).xpos for tip in _TIPS], axis=0).tolist(),
        "goal": np.asarray(simulator.env._target_pos, np.float64).tolist(),
        **{name: place.tolist() if place.any() and not stale else None for name, place in objects.items()},
    }
