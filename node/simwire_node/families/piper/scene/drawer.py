"""A drawer that slides out towards the robot, with a knob."""

from typing import Any

from simwire_node.families.piper.scene.builder import Appearance, Point, SceneBuilder
from simwire_node.families.piper.scene.parts import STEEL

WALL, FACE = 0.01, 0.016
"""The thickness of a drawer's floor and sides, and of its front."""
_KNOB_RADIUS, _KNOB_OUT = 0.014, 0.038
_STOPS = {"solref_limit": (0.01, 1), "solimp_limit": (0.99, 0.999, 0.001, 0.5, 2)}
_RUNNERS = {"frictionloss": 3.0, "damping": 4.0, "solimp_friction": (0.99, 0.999, 0.001, 0.5, 2)}


def add_drawer(
    scene: SceneBuilder,
    name: str,
    case: Any,
    pos: Point,
    inside: Point,
    travel: float,
    face: Appearance,
    lining: Appearance,
    **more: Any,
) -> Any:
    """A body and a joint, whose value is how far it is open. It takes 3 N to move, and never touches its `case`.

    `inside` is its depth, width and height. Its origin, at `pos` in the case, is the middle of its inner floor's front
    edge. `more` goes to each of its boards.
    """
    drawer, (x, y, z) = scene.body(name, pos, parent=case), (length / 2 for length in inside)
    scene.slide(drawer, (-1, 0, 0), range=(0, travel), **_STOPS, **_RUNNERS)
    scene.spec.add_exclude(bodyname1=case.name, bodyname2=name)
    board = {"density": 400, **more}
    scene.box(drawer, (x + WALL / 2, y + WALL, WALL / 2), (x + WALL / 2, 0, -WALL / 2), lining, **board)
    scene.box(drawer, (WALL / 2, y + WALL, z), (2 * x + WALL / 2, 0, z), lining, **board)
    for side in (1, -1):
        scene.box(drawer, (x, WALL / 2, z), (x, side * (y + WALL / 2), z), lining, **board)
    standing = (0, 1, 0, 0, 0, 1)  # so that a pattern lies on its face
    front = y + 2 * WALL, z + WALL / 2, FACE / 2
    scene.box(drawer, front, (-FACE / 2, 0, z - WALL / 2), face, xyaxes=standing, **board)
    knob = knob_of(inside)
    scene.capsule(drawer, 0.005, (-FACE + 0.005, 0, knob[2]), knob, STEEL, **board)
    scene.sphere(drawer, _KNOB_RADIUS, knob, STEEL, **board)
    return drawer


def knob_of(inside: Point) -> Point:
    """The middle of the knob, in the drawer's frame."""
    return -FACE - _KNOB_OUT, 0.0, inside[2] / 2
