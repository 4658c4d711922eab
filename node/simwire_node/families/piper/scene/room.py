"""The room that every task is in: a floor, four walls and daylight, with looks that are drawn for each instance."""

import math
from typing import NamedTuple

import mujoco

from simwire_node.families.piper.scene.builder import ORIGIN, Point, SceneBuilder
from simwire_node.families.piper.scene.textures import Pattern

_WALL_HEIGHT, _EXTENT = 2.5, 2.0
_CELL = 0.5
"""Half the side of the squares that a plane is drawn in. The depth of a far larger one is out by centimetres."""
_FLOORS: tuple[Pattern, ...] = ("planks", "tiles", "speckle")
_PLANE = mujoco.mjtGeom.mjGEOM_PLANE


class Room(NamedTuple):
    """Where the walls are, in metres. They are only seen, and the floor goes on beyond them.

    Shadows fall within `shadow_reach` of `lit`, and are the sharper the smaller that is. The camera `outside` is at
    `outside_from`, which must be within the walls, and looks at `outside_at`.
    """

    x: tuple[float, float] = (-2.5, 4.0)
    y: tuple[float, float] = (-3.0, 3.0)
    lit: Point = (0.6, 0.0, 0.6)
    shadow_reach: float = 1.5
    outside_from: Point = (1.7, -1.4, 1.6)
    outside_at: Point = (0.35, 0.0, 0.75)


def add_room(scene: SceneBuilder, room: Room) -> None:
    _set_quality(scene, room)
    _add_lights(scene, room)
    (west, east), (south, north) = room.x, room.y
    x, y, half_x, half_y = (west + east) / 2, (south + north) / 2, (east - west) / 2, (north - south) / 2
    pattern = scene.looks.choice(_FLOORS)
    colour = scene.tint(0.38, 0.72, (0.06, 0.11)) if pattern == "planks" else scene.tint(0.08, 0.7)
    boards = scene.material("floor", colour, pattern, 1.2, specular=0)
    scene.geom(scene.body("floor"), _PLANE, boards, size=(half_x, half_y, _CELL), pos=(x, y, 0))
    walls, paint = scene.body("walls"), scene.material("wall", scene.tint(0.08, 0.88), specular=0, emission=0.18)
    sides = (
        (east, y, half_y, (0, -1)),
        (west, y, half_y, (0, 1)),
        (x, north, half_x, (1, 0)),
        (x, south, half_x, (-1, 0)),
    )
    for at_x, at_y, half, along in sides:
        wall = scene.body(f"wall{len(walls.bodies)}", (at_x, at_y, 0), parent=walls, xyaxes=(*along, 0, 0, 0, 1))
        scene.geom(wall, _PLANE, paint, size=(half, _WALL_HEIGHT / 2, _CELL), pos=(0, _WALL_HEIGHT / 2, 0), solid=False)
        scene.geom(wall, _PLANE, (0.95, 0.95, 0.93), size=(half, 0.05, _CELL), pos=(0, 0.05, 0.01), solid=False)
    sky = {"type": mujoco.mjtTexture.mjTEXTURE_SKYBOX, "builtin": mujoco.mjtBuiltin.mjBUILTIN_FLAT}
    scene.spec.add_texture(name="ceiling", rgb1=(0.85,) * 3, rgb2=(0.85,) * 3, width=4, height=4, **sky)
    scene.camera(scene.spec.worldbody, "outside", room.outside_from, room.outside_at, 50)


def _set_quality(scene: SceneBuilder, room: Room) -> None:
    """Few triangles keep a frame cheap. A fixed extent keeps the renderer from being built again for each episode."""
    spec, visual = scene.spec, scene.spec.visual
    spec.stat.extent, spec.stat.center = _EXTENT, ORIGIN
    visual.map.znear, visual.map.zfar, visual.map.shadowclip = 0.005, 15, room.shadow_reach / _EXTENT
    visual.quality.numslices, visual.quality.numstacks, visual.quality.numquads = 20, 8, 1
    visual.quality.shadowsize = 2048


def _add_lights(scene: SceneBuilder, room: Room) -> None:
    """The sun slants along x alone. If it slants along y too, level surfaces are speckled with their own shadow."""
    headlight, looks = scene.spec.visual.headlight, scene.looks
    headlight.ambient, headlight.diffuse, headlight.specular = (0.42,) * 3, (0.28,) * 3, (0.0,) * 3
    slant, warmth, strength = (looks.uniform(0.2, 0.55), 0, -1), looks.uniform(-0.03, 0.05), 0.42
    direction = [part / math.hypot(*slant) for part in slant]
    scene.spec.worldbody.add_light(
        pos=[at - 4 * part for at, part in zip(room.lit, direction, strict=True)],
        dir=direction,
        directional=True,
        diffuse=(strength + warmth, strength, strength - warmth),
        specular=(0.2,) * 3,
    )
