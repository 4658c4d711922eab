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
    window: Floats  # left, bottom, right and top of the pixels that matter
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
    rows = _flat([x, y, ahead, _ONE, *_between(ahead, near, far), _NO_CLIP])
    return Lens(rows, camera[:3].copy(), _flat([(0, 0, width, height)]))


def pixel_directions(camera: Floats, width: int, height: int) -> list[Vector]:
    """Three vectors a, b and c: through pixel (x, y), an mjvGLCamera looks along `a * x + b * y + c`."""
    x, y, w = camera_lens(camera, width, height).rows.reshape(-1, 4)[:3].tolist()
    columns = _cross(y, w), _cross(w, x), _cross(x, y)
    return [[value / dot(x, columns[0]) for value in column] for column in columns]


def mirror_lens(lens: Lens, plane: Vector, corners: Sequence[Vector]) -> Lens:
    """What `lens` sees in a mirror with these corners. `plane` is a row that gives the height above it."""
    rows = [_sum(1, row, -2 * dot(row, plane), plane) for row in lens.rows.reshape(-1, 4)[:-1].tolist()]
    eye = (*lens.eye.tolist(), 0.0)
    mirrored_eye = _sum(1, eye, -2 * (dot(eye, plane) + plane[3]), plane)[:3]
    return Lens(_flat([*rows, plane]), _flat([mirrored_eye]), _window_around(lens, corners), facing=-1)


def _window_around(lens: Lens, points: Sequence[Vector]) -> Floats:
    """The part of a lens's window that holds these points, with a pixel to spare. All of it, if one is behind."""
    rows = lens.rows[:12].reshape(3, 4).tolist()
    projected = np.array([[dot(row, point) + row[3] for row in rows] for point in points])
    if not (projected[:, 2] > 1e-3).all():
        return lens.window
    pixels, low, high = projected[:, :2] / projected[:, 2:], lens.window[:2], lens.window[2:]
    return _flat([np.clip(edge, low, high).tolist() for edge in (pixels.min(axis=0) - 1, pixels.max(axis=0) + 1)])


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
    lens = Lens(rows, _flat([position]), _flat([(0, 0, size, size)]), facing=0, slope_bias=1.5)
    return ShadowLens(lens, _flat([*read, _sum(-1, ahead, 0, _ONE)]), far * (1 + 4 / 2**24))
