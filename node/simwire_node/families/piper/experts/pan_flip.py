"""Toss the pie with a flick of the wrist and catch it. Several flicks are rehearsed, until one turns it over."""

from itertools import product

import numpy as np

from simwire_node.families.piper.experts.skills.hand import Pose, Script
from simwire_node.families.piper.experts.skills.script import Witness
from simwire_node.families.piper.tasks.pan_flip import READY, PanFlip

_FLICKS = tuple(product((5.0, 4.6), (0.1, 0.05, 0.15), (0.0, 0.5, 1.0)))
"""To try in turn: the wrist's speed in rad/s, the pan's tilt as the pie leaves, and the elbow's speed."""
_FLICK_SECONDS = 0.14


class PanFlipWitness(Witness[PanFlip]):
    def script(self) -> Script:
        yield from self.flip(*next(filter(self._wins, _FLICKS), _FLICKS[0]))

    def flip(self, wrist: float, tilt: float, elbow: float) -> Script:
        hand = self.right
        speeds, release = np.array([0, 0, -elbow, -wrist, 0, 0]), np.add(READY, (0, 0, 0, -tilt, 0, 0))

        def flick(time: float) -> Pose:
            late = time - _FLICK_SECONDS
            return hand.pose_at(release + speeds * (late - late * abs(late) / (2 * _FLICK_SECONDS)))

        hand.integrating = False
        yield from hand.move_joints(release - speeds * _FLICK_SECONDS / 2, speed=1.2)
        yield from hand.follow(flick, 2 * _FLICK_SECONDS)
        yield from hand.move_joints(READY, speed=1.7)
        yield from self.wait(2)

    def _wins(self, flick: tuple[float, float, float]) -> bool:
        with self.rehearsal():
            self.run(self.flip(*flick))
            return self.task.success


WITNESS = PanFlipWitness
