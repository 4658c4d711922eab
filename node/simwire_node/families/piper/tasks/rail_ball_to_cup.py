"""Rail ball: set a ball on a pair of rails, just high enough that it rolls down them and jumps into a cup."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from simwire_node.families.piper.draws import Drawn, Draws
from simwire_node.families.piper.physics.handles import Vector
from simwire_node.families.piper.rules import DwellTimer, GraspTracker
from simwire_node.families.piper.scene.builder import Point, SceneBuilder
from simwire_node.families.piper.scene.parts import (
    BALL_RADIUS,
    CHARCOAL,
    STEEL,
    add_ball,
    add_post,
    add_tray,
    add_vessel,
)
from simwire_node.families.piper.scene.room import Room
from simwire_node.families.piper.set_ups import Gains
from simwire_node.families.piper.task import PiperTask

TRAY = (0.36, -0.22, 0.70)
TOP_X, DIP, LIP = 0.28, (0.68, 0.64), (0.84, 0.69)  # x and z, of the line midway between the rails
GAUGE, RAIL_RADIUS = 0.036, 0.006
CUP_X, CUP_RADIUS, CUP_DEPTH, CUP_WALL = 1.10, 0.05, 0.17, 0.005
RELEASE_X, NEAR_TRACK = (0.32, 0.57), 0.035
GREEN = 0.31, 0.55  # a ball that sits on the rails between these has its centre within RELEASE_X
FASTEST_RELEASE, AT_REST = 0.45, 0.12  # m/s

_RIDE = math.sqrt((BALL_RADIUS + RAIL_RADIUS) ** 2 - (GAUGE / 2) ** 2)
_SECTIONS = {
    "rails_top": (TOP_X, GREEN[0], 2, STEEL),
    "rails_green": (*GREEN, 8, (0.15, 0.7, 0.25)),
    "rails_low": (GREEN[1], 0.65, 5, STEEL),
    "dip": (0.65, 0.71, 5, STEEL),
    "rails_rise": (0.71, 0.81, 4, STEEL),
    "lip": (0.81, LIP[0], 1, STEEL),
}
"""The rails' bodies: from which x to which, in how many straight pieces, and their colour."""


class RailBallToCup(PiperTask):
    INSTRUCTION = (
        "Pick up the ball from the tray, hold it for 0.1 seconds, and lift it by 6 cm. Let go of it within 3.5 cm of "
        "the green part of the rails, at no more than 0.45 m/s. It must roll through the dip, jump from the end of the "
        "rails, and come to rest in the cup. You have one try, and may not touch the ball again."
    )
    HZ, SECONDS = 50, 60
    GAINS = Gains(move=0.2, turn=0.2, stiffness=300, damping_ratio=1)
    ROOM = Room(lit=(0.6, 0, 0.6), shadow_reach=1.1, outside_from=(0.8, -1.3, 1.25), outside_at=(0.52, 0, 0.87))

    @staticmethod
    def draw_instance(draw: Draws) -> Drawn:
        return {"top": draw.uniform(0.91, 1.03), "lip_degrees": draw.uniform(18, 32), "cup": draw.uniform(0.39, 0.47)}

    def build(self, scene: SceneBuilder) -> None:
        self._add_rails(scene)
        tray = scene.body("tray", TRAY)
        add_tray(scene, tray, (0.14, 0.14, 0.008), 0.008, scene.material("tray", scene.tint(0.45, 0.6, (0.5, 0.7))))
        add_post(scene, tray, TRAY[2] - 0.008, (0, 0, -0.008))
        cup = scene.body("cup", (CUP_X, 0, self.drawn["cup"]))
        glaze = scene.material("cup", scene.tint(0.65, 0.8, (0.55, 0.95)), specular=0.4)
        add_vessel(scene, cup, CUP_RADIUS, CUP_DEPTH, CUP_WALL, glaze, staves=16)
        add_post(scene, cup, self.drawn["cup"] - CUP_WALL, (0, 0, -CUP_WALL))
        add_ball(scene, (*TRAY[:2], TRAY[2] + BALL_RADIUS))

    def arrange(self) -> None:
        self.right.place((0.0, 0.75, -1.0, 0.7, 0, 0))  # in the usual pose, the hand is where the rails are

    def start(self) -> None:
        self.ball = self.body("ball")
        self.handling = GraspTracker(self, self.ball, hold=0.1, lift=0.06)
        self.rests_inside, self.rests_outside = DwellTimer(self, 0.3), DwellTimer(self, 1.0)
        self.set_down = self.passed_dip = self.passed_lip = False

    def grade(self) -> None:
        self.handling.update(self)
        if self.handling.slipped:
            self.lose("the ball slipped from the gripper")
        elif self.handling.touched_again:
            self.lose("the ball was touched again")
        elif self.touch("ball", "floor").ever:
            self.lose("the ball hit the floor")
        elif self.set_down:
            self._grade_roll()
        elif self.handling.released:
            self._grade_release()

    def task_state(self) -> dict[str, Any]:
        passed = {"passed_dip": self.passed_dip, "passed_lip": self.passed_lip}
        return {**self.handling.flags(), "release_speed": self.handling.release_speed, **passed}

    def landmarks(self) -> Mapping[str, Point]:
        places = {"green_top": GREEN[0], "green_bottom": GREEN[1], "dip": DIP[0], "lip": LIP[0]}
        on_track = {name: self.seat(x).tolist() for name, x in places.items()}
        return {"goal": (CUP_X, 0, self.drawn["cup"] + CUP_DEPTH), **on_track}

    def track(self, x: float) -> tuple[float, float]:
        """The height and the slope of the rails: one cubic down to the dip, and another up to the lip."""
        if x < DIP[0]:
            end, rise = TOP_X, self.drawn["top"] - DIP[1]
            end_slope = rise / (end - DIP[0]) / 2
        else:
            end, rise, end_slope = LIP[0], LIP[1] - DIP[1], math.tan(math.radians(self.drawn["lip_degrees"]))
        run = end - DIP[0]
        share, square, cube = (x - DIP[0]) / run, 3 * rise - end_slope * run, end_slope * run - 2 * rise
        return DIP[1] + share**2 * (square + cube * share), share * (2 * square + 3 * cube * share) / run

    def seat(self, x: float) -> Vector:
        """Where the centre of the ball is when it touches the rails at this x."""
        height, slope = self.track(x)
        up = _RIDE / math.hypot(1, slope)
        return np.array([x - slope * up, 0, height + up])

    def _grade_release(self) -> None:
        pos = self.handling.release_pos
        off_track = min(math.dist(pos, self.seat(x)) for x in np.linspace(TOP_X, LIP[0], 281).tolist())
        if off_track > NEAR_TRACK or not RELEASE_X[0] <= pos[0] <= RELEASE_X[1]:
            self.lose("the ball was not let go on the green part of the rails")
        elif self.handling.release_speed > FASTEST_RELEASE:
            self.lose("the ball was moving too fast when it was let go")
        self.set_down = True

    def _grade_roll(self) -> None:
        self.passed_dip |= self.touch("ball", "dip").ever
        self.passed_lip |= self.passed_dip and self.touch("ball", "lip").ever
        x, y, z = self.ball.pos.tolist()
        inside = math.hypot(x - CUP_X, y) < CUP_RADIUS and 0 < z - self.drawn["cup"] < CUP_DEPTH - BALL_RADIUS
        resting = self.ball.slower_than(AT_REST)
        if self.rests_outside.update(resting and not inside):
            self.lose("the ball came to rest outside the cup")
        elif self.rests_inside.update(resting and inside):
            if self.passed_lip:
                self.win("the ball is in the cup")
            else:
                self.lose("the ball did not roll through the dip and over the lip")

    def _add_rails(self, scene: SceneBuilder) -> None:
        rails = scene.body("rails")
        steel = {"priority": 1, "condim": 6, "friction": (0.8, 0.0002, 0.0002)}  # a ball rolls well on it
        for name, (first, last, pieces, colour) in _SECTIONS.items():
            section = scene.body(name, parent=rails)
            corners = [(x, self.track(x)[0]) for x in np.linspace(first, last, pieces + 1).tolist()]
            for (x, z), (next_x, next_z) in pairwise(corners):
                for y in (GAUGE / 2, -GAUGE / 2):
                    scene.capsule(section, RAIL_RADIUS, (x, y, z), (next_x, y, next_z), None, **steel)
                    scene.cylinder(section, RAIL_RADIUS, (x, y, z), (next_x, y, next_z), colour, solid=False)
        for x in (0.3, 0.8):
            height, slope = self.track(x)
            tie = 0.008, GAUGE / 2 + RAIL_RADIUS, 0.004
            scene.box(rails, tie, (x, 0, height - 0.009), CHARCOAL, euler=(0, -math.atan(slope), 0), solid=False)
            add_post(scene, rails, height - 0.01, (x, 0, height - 0.01), radius=0.012)


TASK = RailBallToCup
