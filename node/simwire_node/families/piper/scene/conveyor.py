"""A belt that runs past the robot from its left to its right, between two hoods, with a row of bins beyond it."""

from typing import Any

from simwire_node.families.piper.scene.builder import SceneBuilder
from simwire_node.families.piper.scene.parts import CHARCOAL, STEEL, add_table, add_tray

BELT_X, BELT_TOP, BELT_HALF_WIDTH = 0.33, 0.62, 0.11
HOOD_MOUTH, HOOD_END = 0.8, 1.2
"""How far from the middle of the belt each hood begins and ends."""
STRIPES_APART = 0.2
BELT_DAMPING = 1e4
"""In N s/m. It is so large that nothing on the belt changes the speed at which a steady force drives it."""
STORE = (BELT_X, 1.0, 0.3)
"""A point inside the cabinet under the first hood."""
BIN_X, BIN_FLOOR, BIN_INSIDE = 0.715, 0.4, (0.47, 0.27, 0.24)
_BIN_WALL, _BINS_APART, _HOOD_HEIGHT = 0.01, 0.31, 0.14


def add_conveyor(scene: SceneBuilder, friction: float) -> None:
    """The body `belt` slides along -y. Set it back by `STRIPES_APART` whenever it has gone so far, and it loops."""
    frame = scene.body("conveyor", (BELT_X, 0, BELT_TOP))
    scene.box(frame, (BELT_HALF_WIDTH, HOOD_END - 0.01, 0.01), (0, 0, -0.01), (0.2, 0.22, 0.22), solid=False)
    for side in (1, -1):
        scene.box(frame, (0.006, HOOD_MOUTH, 0.04), (side * (BELT_HALF_WIDTH + 0.006), 0, -0.041), STEEL)
    paint = scene.material("hood", scene.tint(0.35, 0.6, (0.45, 0.65)), "plaster")
    for side in (1, -1):
        _add_hood(scene, frame, side, paint)
    belt = scene.body("belt", parent=frame)
    scene.slide(belt, (0, -1, 0), damping=BELT_DAMPING)
    scene.box(belt, (BELT_HALF_WIDTH, 1.08, 0.04), (0, STRIPES_APART / 2, -0.04), None, friction=friction, mass=50)
    for index in range(-4, 6):
        place = 0, index * STRIPES_APART, 0
        scene.box(belt, (BELT_HALF_WIDTH - 0.002, 0.004, 0.0004), place, (0.36, 0.38, 0.38), solid=False)
    scene.spec.add_exclude(bodyname1="conveyor", bodyname2="belt")


def _add_hood(scene: SceneBuilder, frame: Any, side: int, paint: str) -> None:
    """It stands on a cabinet, and things enter and leave it through a curtain of strips."""
    y, half, wide = side * (HOOD_MOUTH + HOOD_END) / 2, (HOOD_END - HOOD_MOUTH) / 2, BELT_HALF_WIDTH + 0.02
    low = BELT_TOP / 2 - 0.001
    scene.box(frame, (wide, half, low), (0, y, low - BELT_TOP), paint, solid=False)
    scene.box(frame, (wide, half, low - 0.04), (0, y, low - 0.04 - BELT_TOP), None)
    scene.box(frame, (wide, half, 0.01), (0, y, _HOOD_HEIGHT + 0.01), paint)
    wall = _HOOD_HEIGHT / 2
    scene.box(frame, (BELT_HALF_WIDTH, 0.005, wall), (0, side * (HOOD_END - 0.005), wall), paint, solid=False)
    for edge in (1, -1):
        scene.box(frame, (0.01, half, wall), (edge * (wide - 0.01), y, wall), paint)
    for strip in range(-2, 3):
        place = strip * 0.044, side * (HOOD_MOUTH + 0.01), wall + 0.002
        scene.box(frame, (0.0215, 0.001, wall), place, CHARCOAL, solid=False)


def bin_places(count: int) -> list[float]:
    """The y of each bin's middle, from the robot's right to its left."""
    return [(index - (count - 1) / 2) * _BINS_APART for index in range(count)]


def add_bins(scene: SceneBuilder, count: int) -> None:
    """The bodies `bin0` and so on, on a low table. Their floors are thick, so that nothing falls through."""
    add_table(scene, (BIN_X, 0, BIN_FLOOR - _BIN_WALL), (0.26, count * _BINS_APART / 2 + 0.02))
    plastic = scene.material("bin", scene.tint(0.08, 0.8), "plaster")
    for index, y in enumerate(bin_places(count)):
        body = scene.body(f"bin{index}", (BIN_X, y, BIN_FLOOR))
        add_tray(scene, body, BIN_INSIDE, _BIN_WALL, plastic)
        body.geoms[0].size[2], body.geoms[0].pos[2] = 0.02, -0.02
