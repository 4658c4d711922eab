"""Push with two open fingers astride the centre of friction, and steer by how the block lies at each control."""

import copy
import math

import mujoco
import numpy as np

from simwire_node.families.piper.experts.skills.hand import Script
from simwire_node.families.piper.experts.skills.script import Witness
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.tasks.box_insertion import DEPTH, HEIGHT, START, TABLE, TRAVEL, BoxInsertion

_SPEED, _LAST_SPEED, _ACCELERATION = 0.12, 0.015, 0.06
"""The block brakes by friction alone, and the least friction gives it this many m/s^2."""
_Z = TABLE + 0.4 * HEIGHT


class BoxInsertionWitness(Witness[BoxInsertion]):
    def script(self) -> Script:
        yield from self.get_behind(self.centre_of_friction())
        yield from self.push()
        yield from self.wait(2)

    def get_behind(self, y: float) -> Script:
        hand, x = self.right, START - DEPTH / 2 - 0.022
        yield from hand.move_to((x - 0.01, y, TABLE + HEIGHT + 0.03), pointing(_pitch(x)))
        yield from hand.move_to((x, y, _Z))

    def push(self) -> Script:
        """Until the block is home. The hand turns against the block's turn, and makes for the middle of the slot."""
        hand, block, step, speed = self.right, self.task.block, 1 / self.task.HZ, 0.0
        for _ in self.wait(30):
            if (left := START + TRAVEL - block.pos[0]) < 0.001:
                break
            speed = min(speed + 4 * _ACCELERATION * step, _SPEED, _LAST_SPEED + math.sqrt(2 * _ACCELERATION * left))
            yaw = math.atan2(block.mat[1, 0], block.mat[0, 0])
            velocity = np.array([speed, -5 * speed * (block.pos[1] - self.task.aside), 0])
            facing = pointing(_pitch(hand.pos[0]), np.clip(-3 * yaw, -0.3, 0.3))
            hand.aim(hand.pos + step * velocity, facing, velocity)
            yield
        hand.aim(hand.pos)

    def centre_of_friction(self) -> float:
        """The y at which a push does not turn the block, from how the table bears it."""
        model, data, force = self.task.model, self.task.data, np.empty(6)
        mujoco.mj_forward(model, bearing := copy.copy(data))
        drags = []
        for index in range(bearing.ncon):
            mujoco.mj_contactForce(model, bearing, index, force)
            drags.append(force[0] * bearing.contact.friction[index, 0])
        return float(np.average(bearing.contact.pos[:, 1], weights=drags))


def _pitch(x: float) -> float:
    """The hand leans back as it goes, to stay within reach."""
    return float(np.interp(x, (0.2, 0.6), (1.25, 0.85)))


WITNESS = BoxInsertionWitness
