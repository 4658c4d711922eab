"""Take the phone by its edges, tip it up, and slide it against a support. Each choice is rehearsed until one holds."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simwire_node.families.piper.experts.skills.carry import heading_of, joints_above, rotated, swing_to
from simwire_node.families.piper.experts.skills.hand import HandController, Script
from simwire_node.families.piper.experts.skills.script import Witness
from simwire_node.families.piper.physics.handles import Body, Vector
from simwire_node.families.piper.robot.kinematics import pointing, turn_between, turned
from simwire_node.families.piper.scene.supports import LARGE
from simwire_node.families.piper.tasks.phone_lean import PHONE, TABLE_TOP, PhoneLean

_UP = np.array([0.0, 0.0, 1.0])
_FLAT_SIDED = {"book": math.pi, "clock": math.pi / 2}
"""The turn between the sides that are worth leaning on. The book falls over if its cover is pushed."""


class Lean(NamedTuple):
    support: Body
    hand: HandController
    heading: float
    """From the phone to the support, in radians from +x."""
    angle: float


class PhoneLeanWitness(Witness[PhoneLean]):
    def script(self) -> Script:
        for lean in self.choices():
            if self._holds(lean):
                yield from self.carry_out(lean)
                yield from self.wait(12)
                return

    def choices(self) -> Iterator[Lean]:
        """The steeper the phone, the less it pushes. The support that is hardest to slide comes first."""
        drawn = self.task.drawn["supports"]
        kinds = sorted(LARGE.keys() & drawn, key=lambda kind: -drawn[kind]["mass"] * max(drawn[kind]["friction"], 0.2))
        for degrees in (72, 62, 52):
            for kind in kinds:
                support = self.task.body(kind)
                hand = self.left if support.pos[1] > 0 else self.right
                x, y, _ = support.pos - hand.arm.base
                heading = math.atan2(y, x)
                if kind in _FLAT_SIDED:
                    heading += math.remainder(heading_of(support, 0) - heading, _FLAT_SIDED[kind])
                yield Lean(support, hand, heading, math.radians(degrees))

    def carry_out(self, lean: Lean) -> Script:
        yield from self.pick_up(lean.hand)
        yield from self.set_down(lean)
        yield from self.let_go(lean.hand)

    def pick_up(self, hand: HandController) -> Script:
        """With the wrist camera towards the phone's top, so that tipping the phone up leaves the hand level."""
        phone = self.task.phone
        grip, top = phone.pos - (PHONE[2] - 0.001) * _UP, heading_of(phone, 0)
        above = joints_above(hand, grip + 0.05 * _UP)
        above[5] = above[0] - top
        yield from hand.move_joints(above)
        yield from hand.move_to(grip + 0.02 * _UP, pointing(yaw=top))
        yield from hand.move_to(grip)
        yield from hand.arrive(0.001)
        yield from hand.grip(0.2)
        yield from hand.move_by(0.03 * _UP)

    def set_down(self, lean: Lean) -> Script:
        """Bring its foot just above the table, and slide it until it touches the support."""
        task, (support, hand, heading, angle) = self.task, lean
        ahead = np.array([math.cos(heading), math.sin(heading), 0.0])
        outwards = (support.pos - hand.arm.base) * (1, 1, 0)
        yield from swing_to(hand, hand.arm.base + 0.34 * outwards / math.hypot(*outwards) + 0.14 * _UP)
        height = PHONE[0] * math.sin(angle) + PHONE[2] * math.cos(angle) + 0.0015
        middle = support.pos - (0.085 + PHONE[0] * math.cos(angle)) * ahead
        middle[2] = TABLE_TOP + height
        pos, quat = self._holding(hand, middle, turned(_yawed(heading), angle * np.cross(ahead, _UP)))
        if (joints := hand.joints_for(pos + 0.04 * _UP, quat)) is None:
            return
        yield from hand.move_joints(joints)
        yield from hand.move_to(pos, quat)
        for _ in hand.follow(lambda time: (pos + 0.04 * time * ahead, quat), 3):
            if task.touch("phone", support.name).ever:
                break
            yield
        hand.aim(hand.pose[0])

    def let_go(self, hand: HandController) -> Script:
        yield from hand.release()
        yield from hand.move_by(-0.05 * hand.arm.mat[:, 2])

    def _holding(self, hand: HandController, pos: Vector, quat: Vector) -> tuple[Vector, Vector]:
        """The hand's pose that gives the phone this one."""
        phone = self.task.phone
        facing = turned(hand.arm.quat, turn_between(phone.quat, quat))
        return pos - rotated(facing, hand.arm.to_local(phone.pos)), facing

    def _holds(self, lean: Lean) -> bool:
        with self.rehearsal():
            self.run(self.carry_out(lean))
            self.run(self.wait(0.5))
            return self.task.leans() and self.task.phone.slower_than(0.0003, 0.01)


def _yawed(heading: float) -> Vector:
    return turned((1, 0, 0, 0), heading * _UP)


WITNESS = PhoneLeanWitness
