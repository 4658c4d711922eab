"""Hold the knob, and lean the stick so that the ball rolls from corner to corner of the route, slowing for each."""

import math

import numpy as np

from simwire_node.families.piper.experts.skills.carry import rotated
from simwire_node.families.piper.experts.skills.hand import Pose, Script
from simwire_node.families.piper.experts.skills.script import Witness
from simwire_node.families.piper.physics.handles import Vector
from simwire_node.families.piper.robot.kinematics import pointing, turned
from simwire_node.families.piper.tasks.tilte_maze import MOST_STICK, ROUTE, STICK, STICK_LENGTH, TiltMaze, centre

_ROLLING = 5 / 7 * 9.81  # a solid ball's acceleration for each radian of slope
_SPEED, _CLOSING, _RESPONSE, _NEAR = 0.09, 1.8, 4.0, 0.012  # m/s, 1/s, 1/s and m
_FACING = pointing(1.0, math.atan2(STICK[1], STICK[0]))


class TiltMazeWitness(Witness[TiltMaze]):
    def script(self) -> Script:
        yield from self.grasp()
        for before, cell, after in zip(ROUTE, ROUTE[1:], [*ROUTE[2:], ROUTE[-1]], strict=False):
            if math.dist(before, after) < 4:
                yield from self.roll_to(np.array(centre(cell)))

    def grasp(self) -> Script:
        hand, (pos, quat) = self.right, _holding(np.zeros(2))
        yield from hand.release(0.07, seconds=0)
        yield from hand.move_to(pos - rotated(quat, (0, 0, 0.05)), quat)
        yield from hand.move_to(pos)
        yield from hand.grip(0.2)

    def roll_to(self, target: Vector) -> Script:
        task, hand = self.task, self.right
        hand.integrating = False
        for _ in self.wait(20):
            way = target - task.maze.to_local(task.ball.pos)[:2]
            if (distance := math.hypot(*way)) < _NEAR:
                return
            wanted = way * min(_CLOSING, _SPEED / distance)
            lean = _RESPONSE * (wanted - task.ball.velocity[:2]) / (_ROLLING * task.drawn["gain"])
            hand.aim(*_holding(lean / max(math.hypot(*lean) / (0.8 * MOST_STICK), 1)))
            yield


def _holding(lean: Vector) -> Pose:
    """The hand turns with the stick, which leans by these angles towards +x and +y."""
    turn = -lean[1], lean[0], 0
    knob, quat = STICK + rotated(turned((1, 0, 0, 0), turn), (0, 0, STICK_LENGTH)), turned(_FACING, turn)
    return knob + rotated(quat, (0, 0, 0.012)), quat


WITNESS = TiltMazeWitness
