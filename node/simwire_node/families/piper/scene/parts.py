"""Furniture and objects that several tasks use. Each `more` goes to every solid geom of the part."""

import math
from typing import Any

from simwire_node.families.piper.scene.builder import ORIGIN, Appearance, Point, SceneBuilder, around

STEEL, CHARCOAL = (0.62, 0.64, 0.67), (0.13, 0.13, 0.15)
BALL_RADIUS, BALL_MASS = 0.025, 0.1


def add_table(
    scene: SceneBuilder,
    top: Point,
    half: tuple[float, float],
    name: str = "table",
    thickness: float = 0.04,
    parent: Any = None,
    **more: Any,
) -> Any:
    """A wooden table. The body's origin is `top`, the middle of its surface."""
    table = scene.body(name, top, parent=parent)
    wood = scene.material(name, scene.tint(scene.looks.uniform(0.25, 0.45), 0.82, (0.06, 0.11)), "wood", 0.6)
    scene.box(table, (*half, thickness / 2), (0, 0, -thickness / 2), wood, **more)
    for x, y in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        place = x * (half[0] - 0.05), y * (half[1] - 0.05), -top[2] / 2 - thickness / 2
        scene.box(table, (0.02, 0.02, top[2] / 2 - thickness / 2), place, CHARCOAL, **more)
    return table


def add_post(scene: SceneBuilder, body: Any, height: float, top: Point = ORIGIN, radius: float = 0.02) -> None:
    """A pole with a foot, which reaches `height` down from `top`, a point of the body."""
    x, y, z = top
    scene.capsule(body, radius, (x, y, z - radius), (x, y, z - height + radius), STEEL)
    scene.cylinder(body, 5 * radius, (x, y, z - height), (x, y, z - height + 0.012), CHARCOAL, solid=False)


def add_tray(scene: SceneBuilder, body: Any, inside: Point, wall: float, appearance: Appearance, **more: Any) -> None:
    """An open box of this inner length, width and depth. The body's origin is the middle of its inner floor."""
    x, y, z = (length / 2 for length in inside)
    scene.box(body, (x + wall, y + wall, wall / 2), (0, 0, -wall / 2), appearance, **more)
    for side in (1, -1):
        scene.box(body, (wall / 2, y + wall, z), (side * (x + wall / 2), 0, z), appearance, **more)
        scene.box(body, (x, wall / 2, z), (0, side * (y + wall / 2), z), appearance, **more)


def add_vessel(
    scene: SceneBuilder,
    body: Any,
    radius: float,
    depth: float,
    wall: float,
    appearance: Appearance,
    staves: int = 20,
    **more: Any,
) -> None:
    """A round pot of this inner radius and depth. The body's origin is the middle of its inner floor."""
    scene.cylinder(body, radius + wall, (0, 0, -wall), ORIGIN, appearance, **more)
    half = wall / 2, (radius + wall) * math.tan(math.pi / staves), depth / 2
    for index, place in enumerate(around(staves, radius + wall / 2, depth / 2)):
        scene.box(body, half, place, appearance, euler=(0, 0, math.tau * index / staves), **more)


def add_ring(
    scene: SceneBuilder, body: Any, radius: float, tube: float, appearance: Appearance, links: int = 16, **more: Any
) -> None:
    """A ring about the body's z axis. `radius` is to the middle of the tube."""
    corners = around(links, radius)
    for index, corner in enumerate(corners):
        scene.capsule(body, tube, corners[index - 1], corner, appearance, **more)


def add_ball(scene: SceneBuilder, pos: Point, appearance: Appearance = (0.92, 0.3, 0.1), **more: Any) -> Any:
    """The free body `ball`, with a band that shows it turn. Rolling friction brings it to rest."""
    ball = scene.body("ball", pos, free=True)
    fields = {"mass": BALL_MASS, "condim": 6, "friction": (0.6, 0.005, 0.001), **more}
    scene.sphere(ball, BALL_RADIUS, ORIGIN, appearance, **fields)
    scene.cylinder(ball, BALL_RADIUS + 0.0002, (-0.002, 0, 0), (0.002, 0, 0), (0.97, 0.97, 0.95), solid=False)
    return ball
