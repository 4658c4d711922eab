"""Meta-World's geometry truth. The simulator is only read: nothing here computes into its data, or grades a state."""

from typing import Any

import numpy as np

from simwire_node.spec.geometry import Record, body_kinds, geometry_record

_ROBOT_ROOT = "base"
_PADS = ("leftpad", "rightpad")
_TIPS = ("leftEndEffector", "rightEndEffector")
_OBJECTS = {"object0": slice(4, 7), "object1": slice(11, 14)}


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
