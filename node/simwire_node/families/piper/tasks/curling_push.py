"""Curling: give a stone one short push, so that it glides down the ice and stops in a circle."""

import math
from collections.abc import Mapping
from typing import Any

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.rules import DwellTimer
from simwire_node.families.piper.scene.builder import Point, SceneBuilder, around
from simwire_node.families.piper.scene.parts import CHARCOAL, STEEL
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import Gains
from simwire_node.families.piper.task import PiperTask

SHEET, HALF_LENGTH, HALF_WIDTH, FRICTION = (2.95, 0.0, 0.65), 2.75, 0.45, 0.006
STONE_X, STONE_RADIUS, STONE_HEIGHT = 0.5, 0.09, 0.07
TARGET_RADIUS, FOUL_LINE, MOST_LIFT = 0.30, 0.9, 0.06
LONGEST_PUSH, LONGEST_GAP = 1.5, 0.06  # s
AT_REST = 0.015, 0.1  # m/s and rad/s
WATCHING = 0.0, 0.55, -0.85, 0.3, 0.0, 0.0
"""Joint angles that show the wrist camera the whole sheet. The head camera sees only as far as x = 2.5."""
_CUSHIONED: dict[str, Any] = {"priority": 3, "solref": (0.01, 3), "solimp": (0.9, 0.95, 0.001, 0.5, 2)}
_SPRUNG: dict[str, Any] = {"priority": 1, "solref": (0.02, 1), "solimp": (0.7, 0.7, 0.001, 0.5, 2)}
"""The stone's sides and studs. With hard ones a steady push chatters, and the gaps would count as touching again."""
_WHITE, _RED, _BLUE = (0.9, 0.94, 0.97), (0.85, 0.12, 0.12), (0.1, 0.3, 0.8)


class CurlingPush(PiperTask):
    INSTRUCTION = (
        "Push the stone once, so that it glides down the ice and comes to rest wholly within the blue circle. The push "
        "may last 1.5 seconds, and must end before the stone's centre crosses the black line. Do not lift the stone by "
        "6 cm, send it off the ice, or touch it again after a gap of 0.06 seconds."
    )
    HZ, SECONDS = 50, 60
    GAINS = Gains(move=0.15, turn=0.25, stiffness=300, damping_ratio=1)
    ROOM = Room(
        x=(-2.5, 7.0), lit=(1.4, 0, 0.6), shadow_reach=2.0, outside_from=(-1.2, -1.9, 2.0), outside_at=(1.1, 0, 0.7)
    )
    SETTLING_SECONDS = 0.1

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        return {"mass": draw.uniform(1, 10), "target": draw.uniform(1, 5)}

    def build(self, scene: SceneBuilder) -> None:
        _add_sheet(scene, self.drawn["target"] - SHEET[0])
        _add_stone(scene, self.drawn["mass"])

    def arrange(self) -> None:
        self.right.place(WATCHING)

    def start(self) -> None:
        self.stone, self.rests = self.body("stone"), DwellTimer(self, 0.6)
        self.push: tuple[float, float] | None = None
        """The seconds at which the robot first touched the stone, and last did."""

    def grade(self) -> None:
        x, y, z = self.stone.pos.tolist()
        touch = self.touch("stone", "robot")
        if foul := touch.ever and self._foul(touch.ticks_before, touch.ticks_since):
            self.lose(foul)
        elif z > SHEET[2] + MOST_LIFT:
            self.lose("the stone was lifted")
        elif abs(x - SHEET[0]) > HALF_LENGTH or abs(y) > HALF_WIDTH:
            self.lose("the stone left the sheet")
        elif self.rests.update(self.push is not None and not touch.ever and self.stone.slower_than(*AT_REST)):
            if math.hypot(x - self.drawn["target"], y) <= TARGET_RADIUS - STONE_RADIUS:
                self.win("the stone is in the circle")
            else:
                self.lose("the stone stopped, and is not wholly in the circle")

    def task_state(self) -> dict[str, Any]:
        x, y, _ = self.stone.pos.tolist()
        return {
            "mass": self.drawn["mass"],
            "attempted": self.push is not None,
            "push_seconds": float(self.push[1] - self.push[0]) if self.push else 0.0,
            "distance": math.hypot(x - self.drawn["target"], y),
        }

    def landmarks(self) -> Mapping[str, Point]:
        return {"goal": (self.drawn["target"], 0, SHEET[2])}

    def _foul(self, ticks_before: int, ticks_since: int) -> str | None:
        """Count this control's contact as part of the push, and name the rule that it breaks, if any."""
        tick = self.model.opt.timestep
        first, last = self.seconds - 1 / self.HZ + ticks_before * tick, self.seconds - ticks_since * tick
        began, paused = self.push or (first, first)
        self.push = began, last
        if first - paused > LONGEST_GAP - tick / 2:
            return "the stone was touched again"
        if last - began > LONGEST_PUSH + tick / 2:
            return "the push lasted too long"
        return "the stone was touched beyond the line" if self.stone.pos[0] > FOUL_LINE else None


def _add_sheet(scene: SceneBuilder, target: float) -> None:
    sheet = scene.body("sheet", SHEET)
    ice = scene.material("ice", scene.tint(0.16, 0.95, (0.52, 0.6)))
    scene.box(sheet, (HALF_LENGTH, HALF_WIDTH, 0.02), (0, 0, -0.02), ice, friction=FRICTION)
    for side in (1, -1):
        for x in (-2.6, -0.87, 0.87, 2.6):
            scene.box(sheet, (0.025, 0.025, 0.305), (x, side * 0.38, -0.345), STEEL)
    for layer, (radius, paint) in enumerate(((TARGET_RADIUS, _BLUE), (0.2, _WHITE), (0.1, _RED)), 1):
        scene.cylinder(sheet, radius, (target, 0, -0.01), (target, 0, 0.0004 * layer), paint, solid=False)
    for metres in range(2, 6):
        for y in (0.39, -0.39):
            scene.box(sheet, (0.015, 0.06, 0.0004), (metres - SHEET[0], y, 0), _RED, solid=False)
    scene.box(sheet, (0.008, HALF_WIDTH, 0.0016), (FOUL_LINE - SHEET[0], 0, 0), CHARCOAL, solid=False)


def _add_stone(scene: SceneBuilder, mass: float) -> None:
    """It runs on three low studs, whose contacts are steadier than those of a flat face."""
    stone = scene.body("stone", (STONE_X, 0, SHEET[2]), free=True)
    granite = scene.material("granite", (0.5, 0.5, 0.53), "speckle", 0.25, specular=0.3)
    top = 0, 0, STONE_HEIGHT
    scene.cylinder(stone, STONE_RADIUS, (0, 0, 0.003), top, granite, mass=mass, **_CUSHIONED)
    for stud in around(3, 0.075, 0.01):
        scene.sphere(stone, 0.01, stud, None, mass=0, friction=FRICTION, **_SPRUNG)
    cap = scene.tint(0.85, 0.95, (0.05, 0.16))
    scene.cylinder(stone, 0.062, (0, 0, 0.06), (0, 0, STONE_HEIGHT + 0.001), cap, solid=False)
    scene.box(stone, (0.055, 0.008, 0.002), top, CHARCOAL, solid=False)


TASK = CurlingPush
