"""Pan flip: turn a rigid pie over in a frying pan that is fixed in the hand."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.robot.arm import REACH_OF_FINGERS
from simwire_node.families.piper.rules import DwellTimer
from simwire_node.families.piper.scene.builder import ORIGIN, Point, SceneBuilder, around
from simwire_node.families.piper.scene.parts import CHARCOAL, STEEL, add_table
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import Gains
from simwire_node.families.piper.task import PiperTask

RIM, BOTTOM, DEPTH = 0.15, 0.13, 0.035
"""The pan's inner radius at the rim and at the bottom, and the height between them."""
LEVEL, AT_REST = math.cos(math.radians(20)), (0.08, 0.5)  # m/s and rad/s
READY = (0.0, 1.5, -0.8, -0.613, 0.0, 0.0)
"""The joint angles at the start. The pan is level."""

_FRICTION, _STAVES, _WALL = 0.45, 20, 0.006
_HANDLE_SLOPE, _HANDLE_WIDTH = 0.5, 0.024
_TABLE = (0.72, 0.0, 0.62)


class PanFlip(PiperTask):
    INSTRUCTION = (
        "Turn the pie over in the frying pan, which is fixed in the gripper. It must come to rest on the bottom of the "
        "pan with its pale side down, and the pan within 20 degrees of level. The pie may touch nothing but the pan, "
        "and neither the arm nor the pan may hit anything."
    )
    HZ, SECONDS = 50, 10
    GAINS = Gains(move=0.15, turn=1.0, stiffness=350, damping_ratio=1)
    ROOM = Room(
        x=(-3.5, 4), lit=(0.55, 0, 0.7), shadow_reach=2.2, outside_from=(1.15, -1.25, 1.5), outside_at=(0.48, 0, 1.05)
    )

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        return {
            "pie_radius": draw.uniform(0.05, 0.07),
            "pie_thickness": draw.uniform(0.014, 0.022),
            "pie_mass": draw.uniform(0.05, 0.12),
            "gradient": draw.uniform(0.2, 0.8),  # the share by which the density rises from the middle to the edge
            "gradient_yaw": draw.uniform(-math.pi, math.pi),
            "gradient_rise": draw.uniform(-1, 1),  # the sine of its elevation
            "pan_mass": draw.uniform(0.25, 0.45),
            "handle_length": draw.uniform(0.14, 0.20),
            "held_at": draw.uniform(0.5, 0.75),  # of the handle, from the pan
        }

    def build(self, scene: SceneBuilder) -> None:
        table = add_table(scene, _TABLE, (0.24, 0.26))
        scene.box(table, (0.19, 0.19, 0.015), (0, 0, 0.015), scene.material("hob", STEEL, specular=0.5))
        for radius, top, colour in ((0.14, 0.033, CHARCOAL), (0.1, 0.035, (0.6, 0.13, 0.08)), (0.04, 0.037, CHARCOAL)):
            scene.cylinder(table, radius, (0, 0, 0.03), (0, 0, top), colour, solid=False)
        _add_pan(scene, self.drawn)
        _add_pie(scene, self.drawn)
        for finger in ("right_finger1", "right_finger2"):  # they stay on the handle, whatever an action asks
            scene.spec.actuator(finger).ctrlrange = _HANDLE_WIDTH / 2, _HANDLE_WIDTH / 2 + 1e-6

    def arrange(self) -> None:
        self.right.place(READY, opening=_HANDLE_WIDTH)
        self.pan, self.pie = self.body("pan"), self.body("pie")
        self.pie.place(self.pan.to_world((0, 0, self.drawn["pie_thickness"] / 2)), self.pan.quat)

    def start(self) -> None:
        self.rests = DwellTimer(self, 0.5)

    def grade(self) -> None:
        if self.touch("pie", but="pan").ever:
            self.lose("the pie touched something other than the pan")
        elif self.touch("robot", but="pie").ever:
            self.lose("the arm or the pan hit something")
        elif self.rests.update(self._turned_over() and self._on_the_bottom() and self._still_in_the_pan()):
            self.win("the pie is turned over")

    def task_state(self) -> dict[str, Any]:
        return {
            "turned_over": self._turned_over(),
            "on_the_bottom": self._on_the_bottom(),
            "still": self._still_in_the_pan(),
        }

    def landmarks(self) -> Mapping[str, Point]:
        return {"goal": self.pan.pos.tolist()}

    def _turned_over(self) -> bool:
        pie, pan = self.pie.mat[:, 2].tolist(), self.pan.mat[:, 2].tolist()
        return bool(min(pan[2], -pie[2], -sum(a * b for a, b in zip(pie, pan, strict=True))) >= LEVEL)

    def _on_the_bottom(self) -> bool:
        x, y, z = self.pan.to_local(self.pie.pos).tolist()
        inside = math.hypot(x, y) + self.drawn["pie_radius"] <= RIM and 0 < z < DEPTH
        return bool(inside and self.touch("pie", "pan_bottom").ever)

    def _still_in_the_pan(self) -> bool:
        pie, pan = self.pie, self.pan
        lever = self.data.body("pie").xipos - self.data.body("pan").xipos
        (x, y, z), (a, b, c) = lever.tolist(), pan.angular_velocity.tolist()
        carried = np.add(pan.velocity, (b * z - c * y, c * x - a * z, a * y - b * x))
        return math.dist(pie.velocity, carried) < AT_REST[0] and math.dist(pie.angular_velocity, (a, b, c)) < AT_REST[1]


def _add_pan(scene: SceneBuilder, drawn: Drawn) -> None:
    """Its origin is the middle of its inner bottom, and x points away from the hand."""
    length, mass = drawn["handle_length"], drawn["pan_mass"]

    def on_handle(share: float) -> Point:
        along = share * length
        return -RIM - _WALL - along * math.cos(_HANDLE_SLOPE), 0, DEPTH - 0.008 + along * math.sin(_HANDLE_SLOPE)

    x, _, z = on_handle(drawn["held_at"])
    hand, in_hand = scene.spec.body("right_hand"), (z, 0, REACH_OF_FINGERS - 0.012 - x)
    pan = scene.body("pan", in_hand, parent=hand, xyaxes=(0, 0, 1, 0, 1, 0))
    bottom, side, handle = (scene.body(f"pan_{part}", parent=pan) for part in ("bottom", "side", "handle"))
    iron = scene.material("pan", scene.tint(0.12, 0.34), specular=0.35)
    scene.cylinder(bottom, BOTTOM + _WALL, (0, 0, -0.008), ORIGIN, iron, solid=False)
    # Its collision geom is thicker than it looks, or a fast pie would go through it between two physics steps.
    scene.cylinder(bottom, BOTTOM + _WALL, (0, 0, -0.02), ORIGIN, None, mass=0.6 * mass, friction=_FRICTION)
    _add_side(scene, side, scene.material("enamel", scene.tint(0.6, 0.55), specular=0.35), 0.25 * mass)
    half = length / 2, _HANDLE_WIDTH / 2, 0.007
    fields = {"euler": (0, _HANDLE_SLOPE, 0), "mass": 0.15 * mass, "friction": _FRICTION}
    scene.box(handle, half, on_handle(0.5), (0.45, 0.28, 0.14), **fields)


def _add_side(scene: SceneBuilder, side: Any, appearance: str, mass: float) -> None:
    lean, slant = math.atan2(RIM - BOTTOM, DEPTH), math.hypot(RIM - BOTTOM, DEPTH)
    half = _WALL / 2, (RIM + _WALL / 2) * math.tan(math.pi / _STAVES), slant / 2
    middles = around(_STAVES, (RIM + BOTTOM + _WALL * math.cos(lean)) / 2, (DEPTH - _WALL * math.sin(lean)) / 2)
    for index, middle in enumerate(middles):
        cos, sin = math.cos(math.tau * index / _STAVES), math.sin(math.tau * index / _STAVES)
        axes = cos * math.cos(lean), sin * math.cos(lean), -math.sin(lean), -sin, cos, 0
        scene.box(side, half, middle, appearance, xyaxes=axes, mass=mass / _STAVES, friction=_FRICTION)


def _add_pie(scene: SceneBuilder, drawn: Drawn) -> None:
    """A disc, pale above and browned below, whose density changes evenly along one direction."""
    radius, half, mass = drawn["pie_radius"], drawn["pie_thickness"] / 2, drawn["pie_mass"]
    yaw, rise = drawn["gradient_yaw"], drawn["gradient_rise"]
    level = math.sqrt(1 - rise**2)
    gradient = drawn["gradient"] / radius * np.array([level * math.cos(yaw), level * math.sin(yaw), rise])
    spread = np.array([radius**2 / 4, radius**2 / 4, half**2 / 3])
    centre = spread * gradient
    moments = np.diag(spread) - np.outer(centre, centre)
    inertia = (mass * (np.trace(moments) * np.eye(3) - moments))[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)]
    pie = scene.body("pie", free=True, explicitinertial=True, mass=mass, ipos=centre, fullinertia=inertia)
    crust = {"condim": 6, "friction": (_FRICTION, 0.005, 0.002)}  # with no rolling friction it rattles like a coin
    scene.cylinder(pie, radius, (0, 0, -half), (0, 0, half), None, **crust)
    for name, colour, z in (("pale", (1, 0.93, 0.68), half), ("browned", (0.78, 0.42, 0.14), -half)):
        scene.cylinder(pie, radius, ORIGIN, (0, 0, z), scene.material(name, colour, "speckle", 0.3), solid=False)


TASK = PanFlip
