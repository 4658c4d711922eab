"""Take the ring by its side, and throw it overarm with half a flip. Rehearsals find the speed and the aim."""

import math
from typing import NamedTuple

import numpy as np

from simwire_node.families.piper.experts.skills.hand import Pose, Script
from simwire_node.families.piper.experts.skills.script import Witness
from simwire_node.families.piper.physics.handles import Vector
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.set_ups import OPEN
from simwire_node.families.piper.tasks.ring_toss1 import PEG_HEIGHT, TABLE, RingToss

_RELEASE = np.array([0.0, 1.0, -2.45, 0.0, 0.0, 0.0])
"""The joint angles at which the gripper opens."""
_SWING = np.array([0.0, 1.0, 0.0, 0.2, 0.0, 0.0])
"""The joints' speeds there, for each unit of effort."""
_SPEEDING_UP, _STEADY, _SLOWING = 0.25, 0.1, 0.2  # s. The gripper opens midway through the steady part.
_WRISTS = 0.0, -0.15, 0.15, -0.3, 0.3


class Throw(NamedTuple):
    effort: float
    yaw: float
    wrist: float
    """How far the wrist is bent forward, which sets how the ring lies when it arrives."""


class RingTossWitness(Witness[RingToss]):
    def script(self) -> Script:
        yield from self.pick_up()
        yield from self.right.move_joints(_wound_up(Throw(4, 0, 0)), speed=2.5)
        yield from self.toss(self._find_throw())

    def grasp(self) -> Script:
        hand, side = self.right, self.task.ring.pos + np.array([0, -self.task.drawn["ring_radius"], 0])
        yield from hand.release(0.06, seconds=0)
        yield from hand.move_to((*side[:2], TABLE + 0.05), pointing(), speed=0.8)
        yield from hand.move_to((*side[:2], TABLE + 0.0015))
        yield from hand.arrive(0.001)
        yield from hand.grip()

    def pick_up(self) -> Script:
        yield from self.grasp()
        self.right.integrating = False  # or the lag of a fast move would be taken for a load
        yield from self.right.move_by((0, 0, 0.15))

    def toss(self, throw: Throw) -> Script:
        yield from self.swing(throw)
        yield from self.until(lambda: self.task.success, 3)

    def swing(self, throw: Throw) -> Script:
        hand, start = self.right, _wound_up(throw)

        def path(time: float) -> Pose:
            early, late = min(time, _SPEEDING_UP), max(time - _SPEEDING_UP - _STEADY, 0)
            way = early**2 / (2 * _SPEEDING_UP) + time - early - late**2 / (2 * _SLOWING)
            return hand.pose_at(start + throw.effort * _SWING * way)

        yield from hand.move_joints(start)
        yield from self.wait(0.15)
        for control, _ in enumerate(hand.follow(path, _SPEEDING_UP + _STEADY + _SLOWING)):
            if control == round((_SPEEDING_UP + _STEADY / 2) * self.task.HZ):
                hand.gripper = OPEN
            yield

    def _find_throw(self) -> Throw:
        """The first that rings a peg, from the best row to the worst."""
        for worth in (100, 80, 60):
            throw = Throw(4, 0, 0)
            for wrist in _WRISTS:
                throw = self._aim(throw._replace(wrist=wrist), *self.task.pegs()[worth, "middle"])
                with self.rehearsal():
                    self.run(self.toss(throw))
                    if self.task.points >= worth:
                        return throw
        return throw

    def _aim(self, throw: Throw, x: float, y: float) -> Throw:
        for _ in range(6):
            at_x, at_y = self._landing(throw)
            if math.hypot(x - at_x, y - at_y) < 0.015:
                break
            effort = min(throw.effort + 1.8 * (x - at_x), self.task.JOINT_SPEED)
            throw = Throw(effort, throw.yaw + (y - at_y) / x, throw.wrist)
        return throw

    def _landing(self, throw: Throw) -> tuple[float, float]:
        """Where the ring's centre would come down to the height of the pegs."""
        with self.rehearsal():
            self.run(self.swing(throw))
            (x, y, z), (ahead, left, up) = self.task.ring.pos, self.task.ring.velocity
            fall = (up + math.sqrt(up**2 + 2 * 9.81 * max(z - TABLE - PEG_HEIGHT, 0))) / 9.81
            return x + ahead * fall, y + left * fall


def _wound_up(throw: Throw) -> Vector:
    release = _RELEASE + np.array([throw.yaw, 0, 0, throw.wrist, 0, 0])
    return np.array(release - throw.effort * _SWING * (_SPEEDING_UP + _STEADY) / 2)


WITNESS = RingTossWitness
