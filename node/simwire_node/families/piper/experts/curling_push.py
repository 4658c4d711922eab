"""Push the stone with both fingertips, at a speed that is corrected in rehearsal until it will stop on the target."""

import math

import numpy as np

from simwire_node.families.piper.experts.skills.hand import Pose, Script
from simwire_node.families.piper.experts.skills.script import Witness
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.tasks.curling_push import FRICTION, SHEET, STONE_RADIUS, STONE_X, WATCHING, CurlingPush

_BEHIND = np.array([STONE_X - STONE_RADIUS - 0.01, 0, SHEET[2] + 0.03])
_PUSH_SECONDS, _BRAKING_SECONDS = 0.5, 0.1
_SLOWING = FRICTION * 9.81


class CurlingPushWitness(Witness[CurlingPush]):
    def script(self) -> Script:
        yield from self.approach()
        yield from self.push(self._find_speed())
        yield from self.right.move_joints(WATCHING)
        yield from self.wait(20)

    def approach(self) -> Script:
        """With the fingers a little apart, the stone cannot slip off to one side."""
        hand = self.right
        yield from hand.release(0.05, seconds=0)
        yield from hand.move_to(_BEHIND + np.array([-0.02, 0, 0.08]), pointing(0.7), speed=0.8)
        yield from hand.move_to(_BEHIND)
        yield from hand.arrive()

    def push(self, speed: float, seconds: float = _PUSH_SECONDS) -> Script:
        """Speed up evenly to `speed`, and then stop short."""
        start, facing = self.right.pos, self.right.quat

        def stroke(time: float) -> Pose:
            early, late = min(time, seconds), max(time - seconds, 0)
            way = speed * (early**2 / (2 * seconds) + late - late**2 / (2 * _BRAKING_SECONDS))
            return start + np.array([way, 0, 0]), facing

        self.right.integrating = False
        yield from self.right.follow(stroke, seconds + _BRAKING_SECONDS)

    def _find_speed(self) -> float:
        """A glide grows with the square of the speed."""
        wanted, stone = self.task.drawn["target"] - STONE_X, self.task.stone
        speed = math.sqrt(2 * _SLOWING * wanted)
        for _ in range(8):
            with self.rehearsal():
                self.run(self.push(speed))
                glide = stone.pos[0] + stone.speed**2 / (2 * _SLOWING) - STONE_X
            if abs(glide - wanted) < 0.02:
                break
            speed *= math.sqrt(wanted / glide)
        return speed


WITNESS = CurlingPushWitness
