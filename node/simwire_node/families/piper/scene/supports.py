"""Ten kinds of household object that a phone might lean on. A body's origin is the middle of its foot."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simwire_node.families.piper.scene.builder import Colour, Point, SceneBuilder, around
from simwire_node.families.piper.scene.parts import CHARCOAL, STEEL

_WHITE = (0.96, 0.96, 0.93)
_BEAD, _CLEARANCE = 0.002, 0.0004
_Profile = list[tuple[float, float]]


class _PartBuilder(NamedTuple):
    """Its lengths are in millimetres, at the usual size. A part with no `share` of the mass is only seen."""

    scene: SceneBuilder
    body: Any
    millimetre: float
    mass: float
    friction: float

    def box(self, half: Point, pos: Point, colour: Colour | None, share: float = 0) -> None:
        half, pos = ([length * self.millimetre for length in lengths] for lengths in (half, pos))
        self.scene.box(self.body, half, pos, colour, **self._physics(share))

    def hull(self, corners: ArrayLike, colour: Colour, share: float = 0) -> None:
        self.scene.hull(self.body, np.multiply(corners, self.millimetre), colour, **self._physics(share))

    def lathe(self, profile: _Profile, colour: Colour, share: float = 0, sides: int = 20) -> None:
        """An upright convex solid with a radius at each of some heights."""
        self.hull([corner for radius, z in profile for corner in around(sides, radius, z)], colour, share)

    def drum(
        self, radius: float, xs: tuple[float, float], z: float, colour: Colour, share: float = 0, sides: int = 20
    ) -> None:
        """A prism that lies along x, on one of its sides if it has six."""
        self.hull([(x, y, z + up) for x in xs for y, up, _ in around(sides, radius)], colour, share)

    def vessel(self, foot: float, rim: float, height: float, colour: Colour, staves: int = 14) -> None:
        """It is hollow, with a wall 4 mm thick."""
        self.lathe([(foot, 0), (foot, 5)], colour, 0.3, staves)
        self.feet(around(6, foot - 2))
        rings = [around(staves, radius - inset, z) for radius, z in ((foot, 5), (rim, height)) for inset in (0, 4)]
        for index in range(staves):
            self.hull([ring[at] for ring in rings for at in (index - 1, index)], colour, 0.7 / staves)

    def feet(self, places: Sequence[Point]) -> None:
        """Beads that hold a hull just off the table. On its own face it would tremble, as its contacts come and go."""
        for x, y, _ in places:
            pos = x * self.millimetre, y * self.millimetre, _BEAD - _CLEARANCE
            self.scene.sphere(self.body, _BEAD, pos, None, mass=0, friction=self.friction)

    def _physics(self, share: float) -> dict[str, Any]:
        return {"mass": share * self.mass, "friction": self.friction} if share else {"solid": False}


def _book(make: _PartBuilder, colour: Colour) -> None:
    make.box((65, 25, 90), (0, 0, 90), None, 1)
    make.box((61, 22, 88), (0, 0, 89), _WHITE)
    make.box((2, 22, 90), (-63, 0, 90), colour)
    make.box((38, 25.3, 12), (0, 0, 130), _WHITE)
    for y in (23.5, -23.5):
        make.box((65, 1.5, 90), (0, y, 90), colour)


def _bottle(make: _PartBuilder, colour: Colour) -> None:
    make.lathe([(35, 0), (35, 140), (13, 180)], colour, 0.95)
    make.feet(around(6, 33))
    make.lathe([(13, 180), (13, 210)], _WHITE, 0.05)
    make.lathe([(35.3, 50), (35.3, 105)], _WHITE)


def _bowl(make: _PartBuilder, colour: Colour) -> None:
    make.vessel(52, 85, 80, colour)


def _clock(make: _PartBuilder, colour: Colour) -> None:
    """It has a face on each side."""
    make.box((32, 60, 62), (0, 0, 62), colour, 1)
    make.drum(50, (-32.4, 32.4), 64, _WHITE)
    make.box((32.8, 2, 20), (0, 0, 82), CHARCOAL)
    make.box((32.8, 14, 2.5), (0, -12, 64), CHARCOAL)
    for y, z, _ in around(12, 44):
        make.box((32.8, 1.5, 1.5), (0, y, 64 + z), CHARCOAL)


def _vase(make: _PartBuilder, colour: Colour) -> None:
    make.lathe([(44, 0), (58, 45), (56, 85), (28, 135)], colour, 0.9)
    make.feet(around(6, 42))
    make.lathe([(27, 135), (38, 175)], colour, 0.1)
    make.lathe([(33, 174), (33, 175.3)], CHARCOAL)
    make.lathe([(57.9, 55), (56.9, 75)], _WHITE)


def _can(make: _PartBuilder, colour: Colour) -> None:
    make.lathe([(29, 0), (29, 88)], colour, 1)
    make.feet(around(6, 27))
    make.lathe([(27, 87), (27, 88.5)], STEEL)
    make.lathe([(29.3, 34), (29.3, 54)], _WHITE)
    make.box((8, 4, 0.5), (9, 0, 88.5), CHARCOAL)


def _cone(make: _PartBuilder, colour: Colour) -> None:
    make.lathe([(38, 0), (3, 100)], colour, 1)
    make.feet(around(6, 36))
    make.lathe([(24.3, 40), (17.3, 60)], _WHITE)


def _cup(make: _PartBuilder, colour: Colour) -> None:
    make.vessel(27, 35, 72, colour, staves=12)
    make.box((3, 5, 20), (50, 0, 40), colour)
    for z, x in ((57, 39.5), (23, 38)):
        make.box((47 - x, 5, 3), (x, 0, z), colour)


def _dumbbell(make: _PartBuilder, colour: Colour) -> None:
    axle = 26 * math.sin(math.pi / 3)
    make.drum(8, (-35, 35), axle, STEEL, 0.1)
    make.feet([(x, y, 0) for x in (60, -60) for y in (12, -12)])
    for side in (1, -1):
        make.drum(26, (side * 35, side * 62), axle, colour, 0.45, sides=6)


def _pyramid(make: _PartBuilder, colour: Colour) -> None:
    make.hull([(0, 0, 78), *((x, y, 0) for x in (40, -40) for y in (40, -40))], colour, 1)
    make.feet([(x, y, 0) for x in (38, -38) for y in (38, -38)])


class Support(NamedTuple):
    """`masses` in kg and `frictions` are the ranges that an instance draws from. `shrink` scales what `make` makes."""

    masses: tuple[float, float]
    frictions: tuple[float, float]
    make: Callable[[_PartBuilder, Colour], None]
    shrink: float = 1.0


_SLICK, _GRIPPY = (0.1, 0.2), (0.8, 0.8)
LARGE = {
    "book": Support((0.25, 0.4), _SLICK, _book),
    "bottle": Support((0.2, 0.4), _GRIPPY, _bottle),
    "bowl": Support((0.15, 0.3), _GRIPPY, _bowl),
    "clock": Support((0.25, 0.4), _SLICK, _clock),
    "vase": Support((0.25, 0.4), _SLICK, _vase),
}
SMALL = {
    "can": Support((0.015, 0.04), _SLICK, _can, 0.44),
    "cone": Support((0.015, 0.03), _GRIPPY, _cone, 0.39),
    "cup": Support((0.015, 0.03), _SLICK, _cup, 0.44),
    "dumbbell": Support((0.02, 0.04), _SLICK, _dumbbell, 0.30),
    "pyramid": Support((0.02, 0.05), _SLICK, _pyramid, 0.45),
}
"""At the usual size, each is 36 to 40 mm at its largest."""
SUPPORTS = LARGE | SMALL


def add_support(
    scene: SceneBuilder, kind: str, on: Point, yaw: float, *, scale: float, mass: float, friction: float
) -> None:
    """A free body that is named as its kind is."""
    body = scene.body(kind, (on[0], on[1], on[2] + _CLEARANCE), free=True, euler=(0, 0, yaw))
    support = SUPPORTS[kind]
    support.make(_PartBuilder(scene, body, scale * support.shrink / 1000, mass, friction), scene.tint(0.7, 0.75))
