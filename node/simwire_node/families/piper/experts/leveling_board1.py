"""Stack the shims whose heights best fill the gap. One hand lifts the board, and the other pushes them under."""

import math
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from simwire_node.families.piper.experts.skills.carry import heading_of, reach_to, swing_to
from simwire_node.families.piper.experts.skills.hand import Script
from simwire_node.families.piper.experts.skills.script import Witness, together
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.tasks.leveling_board1 import GAP, HINGE, LENGTH, SHIMS, TABLE, WIDTH, LevelingBoard

_SITE = (0.395, -0.04)
"""Where the stack is built, in front of the board's free end."""
_GOOD_ENOUGH, _WIDEST, _DEEPEST = 0.006, 0.094, 0.035
_LIFT_Y, _UP = 0.3, np.array([0.0, 0.0, 1.0])


class _Layer(NamedTuple):
    """A shim as it will stand in the stack. The fingers hold it across its `width`, and its `depth` is along x."""

    shim: int
    width: float
    depth: float
    height: float


class LevelingBoardWitness(Witness[LevelingBoard]):
    def script(self) -> Script:
        stack = self.choose_stack()
        yield from together(self.build(stack), self.reach_under_board())
        yield from together(self.get_behind(stack[0]), self.lift_board(sum(layer.height for layer in stack)))
        yield from self.push_under(stack[0])
        yield from self.lower_board()
        yield from self.wait(5.5)

    def choose_stack(self) -> tuple[_Layer, ...]:
        """From the bottom up, of the shims that fit the gripper as they stand."""
        sides = {shim: self.task.sides(shim) for shim in range(len(SHIMS))}
        usable = [_Layer(shim, min(x, y), max(x, y), z) for shim, (x, y, z) in sides.items() if min(x, y) < _WIDEST]
        return min((stack for count in (1, 2, 3) for stack in permutations(usable, count)), key=_faults)

    def build(self, stack: tuple[_Layer, ...]) -> Script:
        top, tallest = TABLE, TABLE + max(self.task.sides(shim)[2] for shim in range(len(SHIMS)))
        for layer in stack:
            yield from self._carry(layer, top, max(tallest, top) + 0.015)
            top += layer.height

    def reach_under_board(self) -> Script:
        hand, under = self.left, HINGE[2] - (HINGE[1] - _LIFT_Y) * math.tan(self.task.board.value) - 0.03
        yield from hand.grip(0)
        yield from hand.move_to((HINGE[0] - WIDTH / 2 - 0.03, _LIFT_Y, under), pointing(0.45))
        yield from hand.move_by((0.06, 0, 0))

    def lift_board(self, height: float) -> Script:
        """Until a stack of this height will pass under it."""
        yield from self._tilt_board(max((GAP - height - 0.025) / LENGTH, -0.095))

    def get_behind(self, bottom: _Layer) -> Script:
        hand, shim = self.right, self.task.shims[bottom.shim]
        behind = np.array([shim.pos[0] - bottom.depth / 2 - 0.035, shim.pos[1], TABLE + 0.02])
        yield from hand.release(0.6 * bottom.width - 0.01, seconds=0)
        yield from hand.move_to((behind[0] - 0.03, behind[1], hand.pos[2]))
        yield from hand.move_to(behind, pointing(0.6))

    def push_under(self, bottom: _Layer) -> Script:
        """Low down and with two fingers, until the stack is under the middle of the board."""
        hand, shim, velocity = self.right, self.task.shims[bottom.shim], np.zeros(3)
        for _ in self.wait(6):
            if (left := HINGE[0] - shim.pos[0]) < 0.003:
                break
            velocity[0] = min(velocity[0] + 0.02, 0.15, 3 * left + 0.02)
            hand.aim(hand.pos + velocity / self.task.HZ, velocity=velocity)
            yield
        yield from hand.move_by((-0.04, 0, 0.01))

    def lower_board(self) -> Script:
        yield from self._tilt_board(0.2)
        yield from self.left.move_by((-0.06, 0, -0.02))

    def _tilt_board(self, angle: float) -> Script:
        """Move the left hand up or down until the board is at this angle, or lies on the stack."""
        task, hand = self.task, self.left
        for _ in self.wait(4):
            if abs(way := task.board.value - angle) < 0.005 or task.touch("board", SHIMS).now:
                break
            velocity = np.clip(1.5 * way, -0.04, 0.12) * _UP
            hand.aim(hand.pos + velocity / task.HZ, velocity=velocity)
            yield
        hand.aim(hand.pos)

    def _carry(self, layer: _Layer, onto: float, clear: float) -> Script:
        """From its slot to the site, with its underside at the height `clear` on the way."""
        hand, shim, sides = self.right, self.task.shims[layer.shim], self.task.sides(layer.shim)
        across, held = heading_of(shim, int(sides[1] < sides[0])), max(sides[2] - _DEEPEST, 0.008)
        yield from hand.release(seconds=0)
        yield from swing_to(hand, (*shim.pos[:2], clear + 0.01), across, speed=2)
        yield from hand.arrive(0.005)
        yield from reach_to(hand, (*shim.pos[:2], TABLE + held), across)
        yield from hand.arrive()
        yield from hand.grip(0.25)
        yield from reach_to(hand, (*shim.pos[:2], clear + held), across)
        yield from swing_to(hand, (*_SITE, clear + held), math.pi / 2)
        yield from reach_to(hand, (*_SITE, onto + held + 0.001), math.pi / 2)
        yield from hand.arrive()
        yield from hand.release(seconds=0.2)
        yield from reach_to(hand, (*_SITE, max(clear, onto + layer.height + 0.025)), math.pi / 2)


def _faults(stack: tuple[_Layer, ...]) -> tuple[float, ...]:
    """Of the stacks that are near enough, the best has the fewest shims, and then stands the most firmly."""
    error = abs(sum(layer.height for layer in stack) - GAP)
    overhang = max((upper.depth - lower.depth for lower, upper in pairwise(stack)), default=0)
    return max(error, _GOOD_ENOUGH), len(stack), overhang - stack[0].width


WITNESS = LevelingBoardWitness
