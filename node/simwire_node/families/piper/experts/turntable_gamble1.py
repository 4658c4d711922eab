"""Sweep the shut fingers along the handle's circle, and rehearse speeds until the wheel would coast to 100."""

import math

import numpy as np

from simwire_node.families.piper.experts.skills.hand import Pose, Script
from simwire_node.families.piper.experts.skills.script import Witness
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.set_ups import SHUT
from simwire_node.families.piper.tasks.turntable_gamble1 import AXLE, HANDLE_FROM_AXLE, SECTOR, WORTH, TurntableGamble

_BEHIND, _PUSH_SECONDS = 0.075, 1.2  # rad along the handle's circle


class TurntableWitness(Witness[TurntableGamble]):
    def script(self) -> Script:
        turn = math.remainder(WORTH.index(100) + 0.5 - self.task.drawn["start"], len(WORTH)) * SECTOR
        yield from self.get_behind(math.copysign(1, turn))
        yield from self.push(self._find_rate(turn))
        yield from self.wait(60)

    def get_behind(self, direction: float) -> Script:
        hand, (pos, quat) = self.right, _on_circle(-direction * _BEHIND)
        hand.gripper = SHUT
        yield from hand.move_to(np.add(pos, (0, 0, 0.08)), quat)
        yield from hand.move_to(pos)

    def push(self, rate: float) -> Script:
        """Speed up evenly to `rate`, in rad/s, then stop and rise clear."""
        start = -math.copysign(_BEHIND, rate)
        yield from self.right.follow(lambda time: _on_circle(start + rate * time**2 / 2 / _PUSH_SECONDS), _PUSH_SECONDS)
        yield from self.right.move_by((0, 0, 0.1))

    def _find_rate(self, turn: float) -> float:
        """The coast grows with the rate, so halve the range until it is near enough."""
        low, high = 0.0, math.copysign(1.0, turn)
        for _ in range(10):
            rate = (low + high) / 2
            with self.rehearsal():
                self.run(self.push(rate))
                beyond = abs(self.task.wheel.value) + self._coast() - abs(turn)
            if abs(beyond) < SECTOR / 10:
                break
            low, high = (low, rate) if beyond > 0 else (rate, high)
        return rate

    def _coast(self) -> float:
        """How much further dry friction and damping will let the wheel turn."""
        drawn, rate = self.task.drawn, abs(self.task.wheel.rate)
        even = drawn["dry_friction"] / drawn["damping"]
        return float(drawn["inertia"] / drawn["damping"] * (rate - even * math.log1p(rate / even)))


def _on_circle(angle: float) -> Pose:
    """Where the handle is when the wheel has turned this far."""
    offset = -HANDLE_FROM_AXLE * math.cos(angle), -HANDLE_FROM_AXLE * math.sin(angle), 0.04
    return np.add(AXLE, offset), pointing(1.4)


WITNESS = TurntableWitness
