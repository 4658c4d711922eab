"""Push with two open fingers astride the centre of friction, and steer by how the block lies at each control."""

import copy
import math

import mujoco
import numpy as np

from simwire_node.families.piper.experts.skills.hand import Script
from simwire_node.families.piper.experts.skills.script import Witness
from simwire_node.families.piper.physics.handles import Vector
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
        """`y` is across the lane."""
        hand, lane, x = self.right, self.task.lane, START - DEPTH / 2 - 0.022
        yield from hand.move_to(lane.to_world((x - 0.01, y, TABLE + HEIGHT + 0.03)), self.facing(x))
        yield from hand.move_to(lane.to_world((x, y, _Z)))

    def facing(self, x: float, yaw: float = 0.0) -> Vector:
        """The hand leans back as it goes along the lane, to stay within reach."""
        return pointing(float(np.interp(x, (0.2, 0.6), (1.25, 0.85))), self.task.drawn["bearing"] + yaw)

    def push(self) -> Script:
        """Until the block is home. The hand turns against the block's turn, and makes for the middle of the slot."""
        hand, block, lane, step, speed = self.right, self.task.block, self.task.lane, 1 / self.task.HZ, 0.0
        for _ in self.wait(30):
            x, y, _ = lane.to_local(block.pos)
            if (left := START + TRAVEL - x) < 0.001:
                break
            speed = min(speed + 4 * _ACCELERATION * step, _SPEED, _LAST_SPEED + math.sqrt(2 * _ACCELERATION * left))
            yaw = math.atan2(block.mat[1, 0], block.mat[0, 0]) - self.task.drawn["bearing"]
            velocity = lane.to_world((speed, -5 * speed * y, 0))
            facing = self.facing(lane.to_local(hand.pos)[0], np.clip(-3 * yaw, -0.3, 0.3))
            hand.aim(hand.pos + step * velocity, facing, velocity)
            yield
        hand.aim(hand.pos)

    def centre_of_friction(self) -> float:
        """The y at which a push does not turn the block, from how the table bears it."""
        model, data, force = self.task.model, self.task.data, np.empty(6)
        mujoco.mj_forward(model, loaded := copy.copy(data))
        drags = []
        for index in range(loaded.ncon):
            mujoco.mj_contactForce(model, loaded, index, force)
            drags.append(force[0] * loaded.contact.friction[index, 0])
        return float(np.average(self.task.lane.to_local(loaded.contact.pos)[:, 1], weights=drags))


WITNESS = BoxInsertionWitness
