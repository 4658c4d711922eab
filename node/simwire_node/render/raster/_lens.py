"""Projections from world coordinates to pixels, in the form that `_projection` takes.

The arithmetic is in plain Python floats: a matrix library's last bits vary by host.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simwire_node.render.raster._scene import Floats, ShadowLight

Vector = Sequence[float]

_NO_CLIP = (0.0, 0.0, 0.0, 1.0)
_ONE = _NO_CLIP


@dataclass(frozen=True)
class Lens:
    """The projection from the world to a picture."""

    rows: Floats
    eye: Floats
    facing: int = 1
    slope_bias: float = 0.0


@dataclass(frozen=True)
class ShadowLens:
    """A shadow map's two projections. A surface is in shadow where the map exceeds its `lookup` depth plus `lift`."""

    lens: Lens
    lookup: Floats
    lift: float


def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def _unit(a: Vector) -> Vector:
    length = math.sqrt(dot(a, a))
    return a[0] / length, a[1] / length, a[2] / length


def _sum(p: float, a: Vector, q: float, b: Vector) -> Vector:
    return p * a[0] + q * b[0], p * a[1] + q * b[1], p * a[2] + q * b[2], p * a[3] + q * b[3]


def _axes(position: Vector, forward: Vector, up: Vector) -> list[Vector]:
    """Rows that give a world point's distance to the right of, above and ahead of a viewer."""
    ahead = _unit(forward)
    right = _unit(_cross(ahead, up))
    return [(*axis, -dot(axis, position)) for axis in (right, _cross(right, ahead), ahead)]


def _between(ahead: Vector, near: float, far: float) -> list[Vector]:
    return [_sum(1, ahead, -near, _ONE), _sum(-1, ahead, far, _ONE)]


def _flat(rows: Sequence[Vector]) -> Floats:
    return np.array(rows, np.float32).ravel()


def clip_range(camera: Floats) -> tuple[float, float]:
    """The near and far distance of an mjvGLCamera, in metres."""
    return float(camera[13]), float(camera[14])


def camera_lens(camera: Floats, width: int, height: int) -> Lens:
    """The view of an mjvGLCamera. Depth is one over the distance along the optical axis."""
    values = camera.tolist()
    right, up, ahead = _axes(values[0:3], values[3:6], values[6:9])
    centre, half_width, bottom, top, near, far = values[9:15]
    half_width = half_width or (top - bottom) * width / height / 2
    across, upward = width / (2 * half_width), height / (top - bottom)
    x = _sum(near * across, right, (half_width - centre) * across, ahead)
    y = _sum(near * upward, up, -bottom * upward, ahead)
    return Lens(_flat([x, y, ahead, _ONE, *_between(ahead, near, far), _NO_CLIP]), camera[:3].copy())


def mirror_lens(lens: Lens, plane: Vector) -> Lens:
    """What `lens` sees in a mirror. `plane` is a row that gives the height above it."""
    rows = [_sum(1, row, -2 * dot(row, plane), plane) for row in lens.rows.reshape(-1, 4)[:-1].tolist()]
    eye = (*lens.eye.tolist(), 0.0)
    return Lens(_flat([*rows, plane]), _flat([_sum(1, eye, -2 * (dot(eye, plane) + plane[3]), plane)[:3]]), facing=-1)


def sun_lens(sun: ShadowLight, half_extent: float, size: int, near: float, far: float) -> ShadowLens:
    """MuJoCo's shadow map of a directional light: drawn one texel inside its border, but read across all of it."""
    _, position, direction = sun
    sideways = _cross(direction, (-1, 0, 0))
    right, up, ahead = _axes(
        position, direction, sideways if dot(sideways, sideways) > 0.01 else _cross(direction, (0, 1, 0))
    )
    drawn = [_sum((size - 2) / (2 * half_extent), axis, size / 2, _ONE) for axis in (right, up)]
    read = [_sum(size / (2 * half_extent), axis, size / 2, _ONE) for axis in (right, up)]
    rows = _flat([*drawn, _ONE, _sum(-1, ahead, far, _ONE), *_between(ahead, near, far), _NO_CLIP])
    lens = Lens(rows, _flat([position]), facing=0, slope_bias=1.5)
    return ShadowLens(lens, _flat([*read, _sum(-1, ahead, 0, _ONE)]), far * (1 + 4 / 2**24))
