"""Catch the rising end of the rope, pull it down until the two sides weigh the same, and let go gently."""

import numpy as np

from simwire_node.families.piper.experts.skills.hand import Pose, Script, smoothly
from simwire_node.families.piper.experts.skills.script import Witness
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.tasks.rope_hang import BAR, BAR_RADIUS, LINK_LENGTH, MASSES, ROPE_RADIUS, RopeHang

_WEIGHED = np.cumsum([0, *MASSES])
BALANCE = LINK_LENGTH * float(np.interp(_WEIGHED[-1] / 2, _WEIGHED, range(len(_WEIGHED))))
"""The length from the light end that has half of the rope's mass."""
_PULL_SECONDS = 1.35
_CATCH = BAR[0] - BAR_RADIUS - ROPE_RADIUS + 0.014, 0, BAR[2] - 0.08


class RopeHangWitness(Witness[RopeHang]):
    def script(self) -> Script:
        yield from self.catch()
        yield from self.pull_to(BALANCE)
        yield from self.let_go()
        yield from self.wait(20)

    def catch(self) -> Script:
        hand = self.right
        hand.integrating = False
        yield from hand.release(0.04, seconds=0)
        hand.aim(_CATCH, pointing(0))
        yield from self.until(lambda: hand.arm.pos[0] > _CATCH[0] - 0.025, 1)
        yield from hand.grip(0.2)

    def pull_to(self, length: float) -> Script:
        """Until this much of the rope is on the near side. A quicker pull would leave it swinging."""
        hand, task = self.right, self.task
        start, height = task.on_top, hand.arm.pos[2]

        def path(time: float) -> Pose:
            pulled = smoothly(time / _PULL_SECONDS) * (length - start)
            return np.array([*_CATCH[:2], height - pulled]), hand.quat

        yield from hand.follow(path, _PULL_SECONDS)
        yield from hand.move_by((0, 0, task.on_top - length), speed=0.05)

    def let_go(self) -> Script:
        hand = self.right
        yield from hand.release(seconds=0.2)
        yield from hand.move_by((-0.17, 0, 0.05), speed=0.6)


WITNESS = RopeHangWitness
