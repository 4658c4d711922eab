"""A whole robot: its arms, what carries them, and its head camera.

The body `mount` is on the floor under the robot, and actions and hand poses are in its frame. That is the world's,
unless a task makes it a mocap body and drives it. Beneath it are `stand` and `robot`, and beneath `robot` the arms.
"""

import math
from typing import Any

from simwire_node.families.piper.robot.arm import add_arm
from simwire_node.families.piper.scene.builder import Point, SceneBuilder
from simwire_node.families.piper.scene.parts import CHARCOAL, STEEL
from simwire_node.families.piper.set_ups import MOBILE, SetUp

_APART = 0.6


def add_robot(scene: SceneBuilder, set_up: SetUp, finger_force: float) -> None:
    mount = scene.body("mount")
    stand, robot = scene.body("stand", parent=mount), scene.body("robot", parent=mount)
    sides = (0.0,) if len(set_up.arms) == 1 else (-_APART / 2, _APART / 2)
    for arm, y in zip(set_up.arms, sides, strict=True):
        add_arm(scene, robot, arm, (0, y, set_up.height), finger_force)
    top, half_width = set_up.height, sides[-1] + 0.07
    scene.box(stand, (0.07, half_width, 0.01), (0, 0, top - 0.01), CHARCOAL)
    scene.box(stand, (0.04, 0.04 + sides[-1] / 6, top / 2 - 0.01), (0, 0, top / 2 - 0.01), STEEL)
    if set_up.name == MOBILE.name:
        _add_chassis(scene, stand)
    else:
        scene.box(stand, (0.18, max(half_width, 0.18), 0.01), (0, 0, 0.01), CHARCOAL)
    _add_head(scene, stand, set_up)


def _add_chassis(scene: SceneBuilder, stand: Any) -> None:
    """Two driven wheels and two casters. No action drives them, so the base is parked with its brakes on."""
    scene.box(stand, (0.22, 0.2, 0.07), (-0.04, 0, 0.13), (0.86, 0.87, 0.89))
    scene.box(stand, (0.225, 0.205, 0.012), (-0.04, 0, 0.09), CHARCOAL, solid=False)
    for side in (1, -1):
        scene.cylinder(stand, 0.085, (-0.04, side * 0.21, 0.085), (-0.04, side * 0.255, 0.085), CHARCOAL)
        scene.cylinder(stand, 0.045, (-0.04, side * 0.2, 0.085), (-0.04, side * 0.258, 0.085), STEEL, solid=False)
        scene.sphere(stand, 0.035, (-0.04 + side * 0.17, 0, 0.035), CHARCOAL, solid=False)


def _add_head(scene: SceneBuilder, stand: Any, set_up: SetUp) -> None:
    head = set_up.head
    x, y, z = head.pos[0], head.pos[1], set_up.height + head.pos[2]
    pitch, yaw = math.radians(head.pitch), math.radians(head.yaw)
    level, down = math.cos(pitch), math.sin(pitch)

    def ahead(length: float, height: float) -> Point:
        return x + length * math.cos(yaw), y + length * math.sin(yaw), height

    up = down * math.cos(yaw), down * math.sin(yaw), level
    scene.camera(stand, "head", (x, y, z), ahead(level, z - down), head.fovy, up=up)
    housing, foot = ahead(-0.02 * level, z + 0.02 * down), ahead(-0.2, set_up.height - 0.05)
    axes = level * math.cos(yaw), level * math.sin(yaw), -down, -math.sin(yaw), math.cos(yaw), 0
    scene.box(stand, (0.015, 0.045, 0.015), housing, CHARCOAL, xyaxes=axes, solid=False)
    corner, arm = ahead(-0.2, housing[2] + 0.015), ahead(-0.02 * level - 0.02, housing[2] + 0.015)
    for start, end in (((0, 0, foot[2]), foot), (foot, corner), (corner, arm)):
        scene.capsule(stand, 0.01, start, end, STEEL, solid=False)
