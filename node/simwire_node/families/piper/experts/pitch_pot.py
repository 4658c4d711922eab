"""Grasp the ball, and rehearse an overarm throw at several speeds until one comes down in the middle of the pot."""

import numpy as np

from simwire_node.families.piper.experts.skills.hand import Pose, Script
from simwire_node.families.piper.experts.skills.script import Witness
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.set_ups import OPEN
from simwire_node.families.piper.tasks.pitch_pot import POT_MOUTH, PitchPot

_RELEASE = np.array([0.0, 0.85, -2.15, 0.0, 0.0, 0.0])
"""The joint angles at which the gripper opens."""
_SWING = np.array([0.0, 1.0, 0.1, -0.9, 0.0, 0.0])
"""The joints' speeds there, for each unit of effort."""
_SWING_SECONDS = 0.2


class PitchPotWitness(Witness[PitchPot]):
    def script(self) -> Script:
        yield from self.pick_up()
        yield from self.throw(self._find_effort())
        yield from self.wait(5)

    def pick_up(self) -> Script:
        yield from self.grasp()
        yield from self.right.move_by((-0.05, 0, 0.12))

    def grasp(self) -> Script:
        hand, ball = self.right, self.task.ball.pos.copy()
        pitch, yaw = 0.85, np.arctan2(ball[1], ball[0])
        ahead = np.array([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), -np.sin(pitch)])
        yield from hand.move_to(ball - 0.06 * ahead, pointing(pitch, yaw), speed=0.8)
        yield from hand.move_to(ball + 0.012 * ahead)
        yield from hand.arrive()
        yield from hand.grip()

    def throw(self, effort: float) -> Script:
        """The joints speed up evenly to `effort` times `_SWING`, and slow down again once the gripper has opened."""
        hand, speeds = self.right, effort * _SWING

        def swing(time: float) -> Pose:
            late = time - _SWING_SECONDS
            return hand.pose_at(_RELEASE + speeds * (late - late * abs(late) / (2 * _SWING_SECONDS)))

        yield from hand.move_joints(_RELEASE - speeds * _SWING_SECONDS / 2)
        yield from hand.arrive()
        hand.integrating = False
        for control, _ in enumerate(hand.follow(swing, 2 * _SWING_SECONDS), 1):
            if control == round(_SWING_SECONDS * self.task.HZ):
                hand.gripper = OPEN
            yield

    def _find_effort(self) -> float:
        """The throw grows with the effort, so halve the range until it is near enough."""
        low, high = 1.5, 8.0
        for _ in range(10):
            effort = (low + high) / 2
            if abs(beyond := self._overshoot(effort)) < 0.01:
                break
            low, high = (low, effort) if beyond > 0 else (effort, high)
        return effort

    def _overshoot(self, effort: float) -> float:
        ball = self.task.ball
        with self.rehearsal():
            self.run(self.throw(effort))
            self.run(self.until(lambda: ball.pos[2] < POT_MOUTH + 0.15, 2))
            (x, _, z), (ahead, _, up) = ball.pos, ball.velocity
            fall = (up + np.sqrt(up**2 + 2 * 9.81 * max(z - POT_MOUTH, 0))) / 9.81
            return float(x + ahead * fall - self.task.drawn["distance"])


WITNESS = PitchPotWitness
