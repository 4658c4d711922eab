"""Grasp the ball, and rehearse letting it go at several places on the rails until one sends it into the cup."""

import numpy as np

from simwire_node.families.piper.experts.skills.hand import Script
from simwire_node.families.piper.experts.skills.script import Witness
from simwire_node.families.piper.physics.handles import Vector
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.tasks.rail_ball_to_cup import CUP_DEPTH, CUP_X, LIP, RailBallToCup

_PITCH = 1.25
_HIGHEST, _LOWEST = 0.315, 0.52


class RailBallToCupWitness(Witness[RailBallToCup]):
    def script(self) -> Script:
        yield from self.pick_up()
        yield from self.let_go(self._find_place())
        yield from self.wait(5)

    def pick_up(self) -> Script:
        """It ends with the ball above the rails."""
        hand, ball = self.right, self.task.ball.pos.copy()
        ahead = np.array([np.cos(_PITCH), 0, -np.sin(_PITCH)])
        yield from hand.move_to(ball - 0.07 * ahead, pointing(_PITCH), speed=0.8)
        yield from hand.move_to(ball + 0.008 * ahead)
        yield from hand.arrive()
        yield from hand.grip()
        above = self.task.seat(0.42) + np.array([0, 0, 0.05])
        yield from hand.move_to((above[0], ball[1] / 2, above[2]), speed=0.8)
        yield from hand.move_to(above)
        yield from hand.arrive()

    def carry(self, pos: Vector) -> Script:
        """Bring the ball's centre to a point."""
        hand = self.right
        yield from hand.move_to(pos + hand.pose[0] - self.task.ball.pos)
        yield from hand.arrive(0.0005)

    def let_go(self, x: float) -> Script:
        """Just clear of the rails, at this x of theirs."""
        yield from self.carry(self.task.seat(x) + np.array([0, 0, 0.002]))
        yield from self.right.release()

    def _find_place(self) -> float:
        """The jump grows with the height, so halve the range until it is near enough."""
        high, low = _HIGHEST, _LOWEST
        for _ in range(8):
            x = (high + low) / 2
            if abs(beyond := self._overshoot(x)) < 0.004:
                break
            high, low = (x, low) if beyond > 0 else (high, x)
        return x

    def _overshoot(self, place: float) -> float:
        """How far beyond the middle of the cup's mouth the ball would come down."""
        ball, mouth = self.task.ball, self.task.drawn["cup"] + CUP_DEPTH
        with self.rehearsal():
            self.run(self.let_go(place))
            self.run(self.until(lambda: ball.pos[0] > LIP[0] + 0.02, 1.5))
            (x, _, z), (ahead, _, up) = ball.pos, ball.velocity
            fall = (up + np.sqrt(up**2 + 2 * 9.81 * max(z - mouth, 0))) / 9.81
            return float(x + ahead * fall - CUP_X)


WITNESS = RailBallToCupWitness
