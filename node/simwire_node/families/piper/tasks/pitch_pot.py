"""Pitch-pot: take a ball from a tray, and throw it into a pot on the floor that is out of reach."""

import math
from collections.abc import Mapping
from typing import Any

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.rules import DwellTimer, GraspTracker
from simwire_node.families.piper.scene.builder import Point, SceneBuilder
from simwire_node.families.piper.scene.parts import BALL_RADIUS, add_ball, add_post, add_tray, add_vessel
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import Gains
from simwire_node.families.piper.task import PiperTask

TRAY = (0.60, 0.22, 0.65)
POT_RADIUS, POT_MOUTH, POT_WALL = 0.09, 0.30, 0.012
LEAST_THROW, AT_REST = 0.2, 0.08  # m/s


class PitchPot(PiperTask):
    INSTRUCTION = (
        "Pick up the ball from the tray and throw it into the pot on the floor. Hold it for 0.1 seconds, lift it by 6 "
        "cm, and open the gripper while it is moving at 0.2 m/s or more. You have one throw, and the ball must come to "
        "rest in the pot, without touching the floor or falling back on the tray."
    )
    HZ, SECONDS = 50, 60
    GAINS = Gains(move=1.0, turn=0.2, stiffness=300, damping_ratio=1)
    JOINT_SPEED = 8.0  # at 5 rad/s, a toss reaches about 2 m
    ROOM = Room(lit=(1.0, 0, 0.4), shadow_reach=1.7, outside_from=(1.5, -2.3, 1.5), outside_at=(1.0, 0, 0.7))

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        return {"distance": draw.uniform(1.0, 2.2)}

    def build(self, scene: SceneBuilder) -> None:
        tray = scene.body("tray", TRAY)
        add_tray(scene, tray, (0.16, 0.16, 0.008), 0.008, scene.material("tray", scene.tint(0.45, 0.6, (0.3, 0.65))))
        add_post(scene, tray, TRAY[2] - 0.008, (0, 0, -0.008))
        pot = scene.body("pot", (self.drawn["distance"], 0, POT_WALL))
        glaze = scene.material("pot", scene.tint(0.65, 0.7, (0.5, 0.7)), specular=0.4)
        add_vessel(scene, pot, POT_RADIUS, POT_MOUTH - POT_WALL, POT_WALL, glaze)
        add_ball(scene, (*TRAY[:2], TRAY[2] + BALL_RADIUS))

    def arrange(self) -> None:
        self.right.place((0.35, 1.2, -1.1, 0.4, 0, 0))  # from the usual pose, neither camera would see the ball

    def start(self) -> None:
        self.ball = self.body("ball")
        self.handling = GraspTracker(self, self.ball, hold=0.1, lift=0.06)
        self.rests_inside, self.rests_outside = DwellTimer(self, 0.5), DwellTimer(self, 0.5)

    def grade(self) -> None:
        handling = self.handling
        handling.update(self)
        if handling.slipped:
            self.lose("the ball slipped from the gripper")
        elif self.touch("ball", "floor").ever:
            self.lose("the ball hit the floor")
        elif handling.released:
            self._grade_throw()
        elif self.touch("ball", "pot").ever and self._inside():
            self.lose("the ball was not thrown")

    def task_state(self) -> dict[str, Any]:
        return {**self.handling.flags(), "release_speed": self.handling.release_speed, "inside": self._inside()}

    def landmarks(self) -> Mapping[str, Point]:
        return {"goal": (self.drawn["distance"], 0, POT_MOUTH)}

    def _grade_throw(self) -> None:
        resting, inside = self.ball.slower_than(AT_REST), self._inside()
        if self.handling.release_speed < LEAST_THROW:
            self.lose("the ball was dropped, not thrown")
        elif self.touch("ball", "tray").ever:
            self.lose("the ball fell on the tray")
        elif self.rests_inside.update(resting and inside):
            self.win("the ball is in the pot")
        elif self.rests_outside.update(resting and not inside):
            self.lose("the ball came to rest outside the pot")

    def _inside(self) -> bool:
        x, y, z = self.ball.pos.tolist()
        return bool(math.hypot(x - self.drawn["distance"], y) < POT_RADIUS and z < POT_MOUTH - BALL_RADIUS)


TASK = PitchPot
