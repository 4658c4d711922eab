"""Small everyday objects that a name tells apart, such as "red mug", and that a gripper can take from above.

Each collides as one primitive, which keeps its contacts cheap, and the rest is only seen. Its body's origin is the
middle of that primitive. It rests with its own z up, and is gripped across its own y.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from simwire_node.families.piper.scene.builder import ORIGIN, Colour, Point, SceneBuilder, around
from simwire_node.families.piper.scene.parts import CHARCOAL, STEEL

COLOURS: dict[str, Colour] = {
    "red": (0.85, 0.1, 0.1),
    "orange": (1.0, 0.52, 0.08),
    "yellow": (0.98, 0.9, 0.15),
    "green": (0.15, 0.65, 0.22),
    "blue": (0.13, 0.36, 0.92),
    "purple": (0.58, 0.22, 0.75),
}
_WHITE, _GLASS, _COFFEE = (0.96, 0.96, 0.93), (0.62, 0.8, 0.9), (0.24, 0.13, 0.07)
_GEOM = mujoco.mjtGeom


class _PartBuilder(NamedTuple):
    """Adds what is only seen. Its lengths are in millimetres, at the usual size."""

    scene: SceneBuilder
    body: Any
    millimetre: float

    def box(self, half: Point, pos: Point, colour: Colour, **more: Any) -> None:
        self.scene.box(self.body, self._metres(half), self._metres(pos), colour, solid=False, **more)

    def ball(self, radius: float, pos: Point, colour: Colour) -> None:
        self.scene.sphere(self.body, radius * self.millimetre, self._metres(pos), colour, solid=False)

    def lathe(self, profile: list[tuple[float, float]], colour: Colour, axis: int = 2, pos: Point = ORIGIN) -> None:
        """A convex solid with a radius at each of some places along an axis. It has fewer triangles than a cylinder."""
        corners = np.roll([corner for radius, at in profile for corner in around(16, radius, at)], axis + 1, axis=1)
        self.scene.hull(self.body, (corners + pos) * self.millimetre, colour, solid=False)

    def _metres(self, lengths: Point) -> Point:
        return [length * self.millimetre for length in lengths]


def _ball(pen: _PartBuilder, colour: Colour) -> None:
    pen.ball(24, ORIGIN, colour)
    pen.lathe([(24.3, -4), (24.3, 4)], _WHITE, axis=0)


def _book(pen: _PartBuilder, colour: Colour) -> None:
    pen.box((34, 24, 8), ORIGIN, _WHITE)
    pen.box((36, 1.5, 8), (0, 24.5, 0), colour)
    pen.box((5, 15, 11.3), (15, 0, 0), _WHITE)
    for z in (9.5, -9.5):
        pen.box((36, 26, 1.5), (0, 0, z), colour)


def _bottle(pen: _PartBuilder, colour: Colour) -> None:
    pen.lathe([(11, -40), (16, -33), (16, 13), (7, 27)], colour, axis=0)
    pen.lathe([(16.4, -20), (16.4, 0)], _WHITE, axis=0)
    pen.lathe([(7, 26), (7, 41)], _WHITE, axis=0)


def _brick(pen: _PartBuilder, colour: Colour) -> None:
    pen.box((30, 20, 12), (0, 0, -3), colour)
    for x in (-20, 0, 20):
        for y in (-10, 10):
            pen.lathe([(6.5, 9), (6.5, 15)], [0.8 * part for part in colour], pos=(x, y, 0))


def _can(pen: _PartBuilder, colour: Colour) -> None:
    pen.lathe([(21, -25), (21, 25)], colour)
    pen.lathe([(19.5, -28), (19.5, 28)], STEEL)
    pen.lathe([(21.3, -5), (21.3, 5)], _WHITE)
    pen.box((7, 3.5, 0.5), (6, 0, 28), CHARCOAL)


def _car(pen: _PartBuilder, colour: Colour) -> None:
    pen.box((37, 16, 7), (0, 0, -3), colour)
    pen.box((18, 14, 5), (-5, 0, 9), _GLASS)
    pen.box((16, 14.5, 1), (-6, 0, 15), colour)
    for x in (-22, 22):
        pen.lathe([(8, -19), (8, 19)], CHARCOAL, axis=1, pos=(x, 0, -8))


def _gift(pen: _PartBuilder, colour: Colour) -> None:
    pen.box((23, 23, 18), ORIGIN, colour)
    pen.box((23.4, 4, 18.3), ORIGIN, _WHITE)
    pen.box((4, 23.4, 18.4), ORIGIN, _WHITE)
    for turn in (1, -1):
        pen.box((13, 3.5, 2), (0, 0, 20), _WHITE, euler=(0, 0, turn * math.pi / 4))


def _mug(pen: _PartBuilder, colour: Colour) -> None:
    pen.lathe([(22, -23), (22, 23)], colour)
    pen.lathe([(18, 22), (18, 23.4)], _COFFEE)
    pen.box((2.5, 4, 14), (34, 0, 0), colour)
    for z in (11.5, -11.5):
        pen.box((6, 4, 2.5), (27, 0, z), colour)


class ObjectKind(NamedTuple):
    """`half` is half of its length, width and height in metres, and `mass` is in kg, both at the usual size."""

    shape: Any
    half: tuple[float, float, float]
    mass: float
    dress: Callable[[_PartBuilder, Colour], None]


KINDS = {
    "ball": ObjectKind(_GEOM.mjGEOM_SPHERE, (0.024, 0.024, 0.024), 0.04, _ball),
    "book": ObjectKind(_GEOM.mjGEOM_BOX, (0.036, 0.026, 0.011), 0.06, _book),
    "bottle": ObjectKind(_GEOM.mjGEOM_CAPSULE, (0.041, 0.016, 0.016), 0.05, _bottle),
    "brick": ObjectKind(_GEOM.mjGEOM_BOX, (0.03, 0.02, 0.015), 0.03, _brick),
    "can": ObjectKind(_GEOM.mjGEOM_CYLINDER, (0.021, 0.021, 0.028), 0.07, _can),
    "car": ObjectKind(_GEOM.mjGEOM_BOX, (0.037, 0.019, 0.016), 0.05, _car),
    "gift": ObjectKind(_GEOM.mjGEOM_BOX, (0.023, 0.023, 0.018), 0.04, _gift),
    "mug": ObjectKind(_GEOM.mjGEOM_CYLINDER, (0.022, 0.022, 0.023), 0.06, _mug),
}
"""MuJoCo finds a cylinder's contacts by iteration, so a can or a mug costs more to simulate than the others."""


def add_everyday(
    scene: SceneBuilder,
    name: str,
    kind: str,
    colour: str,
    on: Point,
    *,
    yaw: float = 0.0,
    size: float = 1.0,
    **more: Any,
) -> Any:
    """A free body that rests on the point `on`. `size` scales its lengths, and `more` goes to its solid geom."""
    shape, half, mass, dress = KINDS[kind]
    x, y, z = (size * length for length in half)
    body = scene.body(name, (on[0], on[1], on[2] + z), free=True, euler=(0, 0, yaw))
    rolls = {"condim": 6, "friction": (0.6, 0.005, 0.002)}
    forms: dict[Any, dict[str, Any]] = {
        _GEOM.mjGEOM_BOX: {"size": (x, y, z)},
        _GEOM.mjGEOM_CYLINDER: {"size": (x, z, 0)},
        _GEOM.mjGEOM_SPHERE: {"size": (x, 0, 0), **rolls},
        _GEOM.mjGEOM_CAPSULE: {"size": (y, 0, 0), "fromto": (y - x, 0, 0, x - y, 0, 0), **rolls},
    }
    scene.geom(body, shape, None, **{"mass": mass * size**3, **forms[shape], **more})
    dress(_PartBuilder(scene, body, size / 1000), COLOURS[colour])
    return body


def half_extents(kind: str, axes: NDArray[np.float64]) -> NDArray[np.float64]:
    """How far one of the usual size reaches along the world's axes, when its own are the columns of `axes`.

    A can or a mug is taken for the box around it.
    """
    shape, (x, y, z) = KINDS[kind].shape, KINDS[kind].half
    rounded = y if shape in (_GEOM.mjGEOM_SPHERE, _GEOM.mjGEOM_CAPSULE) else 0.0
    extents: NDArray[np.float64] = (np.abs(axes) * np.subtract((x, y, z), rounded)).sum(axis=1) + rounded
    return extents
