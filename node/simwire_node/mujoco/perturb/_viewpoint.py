"""Moving a camera, and keeping the objects in its view."""

import math
from typing import Any

import mujoco
import numpy as np

from simwire_node.mujoco.perturb._rotation import Numbers, product, rotation
from simwire_node.spec.camera import Camera
from simwire_node.spec.looks import Viewpoint

_MOUNT_METRES = 0.04
"""A camera on a moving part shifts as if the objects were this near, since it can only slip on its mount."""
_INNER = 0.8
"""An object may come this far from the image's centre to its edge, or stay as far out as it was."""
_NO_OBJECTS_METRES = 1.0


class MovedCamera:
    """A change of pose in the camera's own axes (right, up, ahead), and of its field of view.

    It is fitted to the episode's first scene. Where an object would leave the image, the field of view grows.
    """

    def __init__(self, drawn: Viewpoint, scene: Any, camera: Camera, objects: Numbers, *, rides: bool) -> None:
        eye = mujoco.mjv_averageCamera(*scene.camera)
        half = (eye.frustum_top - eye.frustum_bottom) / (2 * eye.frustum_near)
        edges = half * np.array([camera.width / camera.height, 1])
        points = product(objects - eye.pos, _axes(eye).T)
        points = points[_outness(points, edges) <= 1]
        distance = _MOUNT_METRES if rides else np.median(points[:, 2]) if len(points) else _NO_OBJECTS_METRES
        orbit = rotation("yxz", [drawn.around, drawn.over, 0])
        aim = rotation("yxz", [drawn.pan, drawn.tilt, drawn.roll])
        turn = aim if rides else product(orbit, aim)
        shift = distance * (np.array([0, 0, 1]) - orbit[:, 2])
        allowed = np.maximum(_outness(points, edges), _INNER)
        needed = _outness(product(points - shift, turn), edges) / allowed
        self._zoom = max(drawn.zoom, math.ceil(1000 * needed[np.isfinite(needed)].max(initial=0)) / 1000)
        self._change = np.array([shift, turn[:, 1], turn[:, 2]])

    def apply(self, scene: Any) -> None:
        """A scene holds two eyes, and the picture is taken between them."""
        middle = mujoco.mjv_averageCamera(*scene.camera)
        shift, up, ahead = product(self._change, _axes(middle))
        for eye in scene.camera:
            eye.pos, eye.up, eye.forward = middle.pos + shift, up, ahead
            eye.frustum_top *= self._zoom
            eye.frustum_bottom *= self._zoom
            eye.frustum_width *= self._zoom


def _axes(eye: Any) -> Numbers:
    (a, b, c), (x, y, z) = ahead, up = eye.forward.tolist(), eye.up.tolist()
    return np.array([[b * z - c * y, c * x - a * z, a * y - b * x], up, ahead])


def _outness(points: Numbers, edges: Numbers) -> Numbers:
    """How far off centre each point lies: 0 at the image's centre, 1 at its edge, and infinite behind the camera."""
    aside, ahead = np.abs(points[:, :2] / edges).max(axis=1), points[:, 2]
    outness: Numbers = np.divide(aside, ahead, out=np.full(len(points), np.inf), where=ahead > 0)
    return outness
