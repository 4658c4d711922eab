"""Digests that guard a bank's episodes, and are the same on every processor."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

# The last bits of computed numbers vary with the CPU and its maths library, so digests are of numbers on a grid.
MODEL_GRID, STATE_GRID = 2.0**-20, 2.0**-12
_MESH = 7  # mjGEOM_MESH
_MODEL_FIELDS = {
    "body": "parentid pos quat ipos mass inertia gravcomp",
    "jnt": "type bodyid pos axis limited range stiffness solref solimp margin",
    "dof": "armature damping frictionloss",
    "geom": "type bodyid contype conaffinity condim priority friction solmix solref solimp margin gap",
    "mesh": "vertnum facenum",
    "site": "bodyid pos",
    "cam": "mode bodyid pos quat fovy",
    "eq": "type obj1id obj2id data solref solimp",
    "actuator": "trnid gear gainprm biasprm ctrlrange forcerange",
}
_OPTIONS = "timestep gravity impratio tolerance iterations integrator cone solver disableflags enableflags"


def model_numbers(model: Any) -> list[Any]:
    """What decides a compiled MuJoCo model's physics and cameras. It holds no path.

    A mesh's frame is left out, as rounding picks the principal axes of a symmetric one.
    """
    arrays = [getattr(model, f"{part}_{name}") for part, names in _MODEL_FIELDS.items() for name in names.split()]
    shapes = [array[model.geom_type != _MESH] for array in (model.geom_size, model.geom_pos, model.geom_quat)]
    return [*arrays, *shapes, model.qpos0, *(getattr(model.opt, name) for name in _OPTIONS.split())]


def digest(arrays: Iterable[Any], grid: float) -> str:
    cells = [np.rint(np.asarray(array, np.float64).ravel() / grid).astype("<i8") for array in arrays]
    return hashlib.sha256(np.concatenate(cells).tobytes()).hexdigest()


def json_sha256(data: object) -> str:
    """Of the data, so that a file's spacing and line ends do not matter."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
