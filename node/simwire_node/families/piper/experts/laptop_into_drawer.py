"""Slide the laptop in: it lies too flat to be gripped, and is too heavy to be held by one edge.

Fingertips press on its lid, turn it square, and draw it over the half-open drawer until it bridges the gap. Its rear
edge is then pushed off the desk, so it goes in rear first, under the desk top.
"""

import math
from collections.abc import Sequence

import numpy as np

from simwire_node.families.piper.experts.skills.carry import heading_of, joints_above, reach_to, rotated
from simwire_node.families.piper.experts.skills.hand import HandController, Pose, Script, smoothly
from simwire_node.families.piper.experts.skills.knob import slide_drawer
from simwire_node.families.piper.experts.skills.script import Witness, together
from simwire_node.families.piper.physics.handles import Vector
from simwire_node.families.piper.robot.kinematics import turn_between, turned
from simwire_node.families.piper.set_ups import SHUT
from simwire_node.families.piper.tasks.laptop_into_drawer import DESK_TOP, LaptopIntoDrawer

_GAP = 0.62
"""How far the drawer is opened, as a share of the laptop's depth. More than half must tip into it."""
_MOST_TURN, _APART, _HOVER, _PRESS = 0.8, 0.11, 0.02, 0.025


class LaptopWitness(Witness[LaptopIntoDrawer]):
    def __init__(self, task: LaptopIntoDrawer) -> None:
        super().__init__(task)
        self._depth, self._lid = task.drawn["laptop"][0], DESK_TOP + task.drawn["laptop"][2]
        self._homes = [(np.add(hand.pos, (0, 0, 0.05)), hand.quat) for hand in self.hands]

    def script(self) -> Script:
        task = self.task
        near, far = (self.left, self.right) if task.laptop.pos[1] > 0 else (self.right, self.left)
        yield from together(self._fetch(near), self.slide_drawer(far, _GAP * self._depth))
        for hand in self.hands:
            hand.gripper, hand.integrating, hand.load = SHUT, False, np.zeros(6)
        yield from self._square_up()
        yield from self._bridge()
        yield from self._tip_in()
        yield from self._push_home()
        self.right.integrating = True
        yield from self.slide_drawer(self.right, 0)
        yield from self.wait(1)

    def slide_drawer(self, hand: HandController, opening: float) -> Script:
        knob = np.array(self.task.landmarks()["knob"])
        yield from hand.move_to((knob[0] - 0.04, hand.pos[1] / 3, DESK_TOP + 0.01), speed=0.6)
        yield from slide_drawer(hand, self.task.slide, knob, opening)
        yield from hand.move_by((0, 0, self._lid + 0.05 - hand.pos[2]))

    def _fetch(self, hand: HandController) -> Script:
        """Pulled along a line through its middle, it does not turn."""
        middle, goal = self.task.laptop.pos[:2], np.array([self.task.edge + 0.12, 0])
        point = middle + (self._depth / 2 - 0.03) * (goal - middle) / math.dist(goal, middle)
        hand.gripper, hand.integrating = SHUT, False
        yield from self._drag(hand, point, goal, 0.0)

    def _square_up(self) -> Script:
        laptop = self.task.laptop
        for _ in range(5):
            askew = math.remainder(heading_of(laptop, 0), math.pi)
            turn, goal = -askew / math.ceil(abs(askew) / _MOST_TURN + 1e-9), np.array([self.task.edge + 0.04, 0])
            if abs(askew) < 0.15 and math.dist(laptop.pos[:2], goal) < 0.03:
                return
            across = _APART * _direction(math.pi / 2 - turn / 2)
            yield from self._drag_with_both([laptop.pos[:2] - across, laptop.pos[:2] + across], goal, turn)

    def _bridge(self) -> Script:
        """Pressing on the rear keeps the overhanging front up, until it is over the drawer's front."""
        laptop, askew = self.task.laptop, math.remainder(heading_of(self.task.laptop, 0), math.pi)
        rear, across = (self._depth / 2 - 0.025) * _direction(askew), _APART * _direction(askew + math.pi / 2)
        goal = np.array([self.task.edge - self.task.slide.value + self._depth / 2 - 0.03, 0])
        yield from self._drag_with_both([laptop.pos[:2] + rear - across, laptop.pos[:2] + rear + across], goal, -askew)

    def _tip_in(self) -> Script:
        task = self.task
        behind = task.laptop.pos[0] + self._depth / 2 + 0.04

        def push(hand: HandController, y: float, home: Pose) -> Script:
            yield from reach_to(hand, (behind, y, self._lid + _HOVER))
            yield from reach_to(hand, (behind, y, DESK_TOP + 0.012))
            yield from reach_to(hand, (task.edge, y, DESK_TOP + 0.012), speed=0.15)
            yield from hand.move_by((0, 0, 0.07))
            yield from hand.move_to(*home, speed=0.6)

        yield from together(*map(push, self.hands, (-_APART, _APART), self._homes))

    def _push_home(self) -> Script:
        """Unless it has slid down by itself, its front edge still leans on the drawer's."""
        task, hand = self.task, self.right
        if not task.inside():
            ends = task.laptop.to_world([(-self._depth / 2, 0, 0), (self._depth / 2, 0, 0)])
            x, y, z = min(ends.tolist())
            yield from reach_to(hand, (x - 0.05, y, z + 0.04), speed=0.6)
            yield from reach_to(hand, (x - 0.05, y, z - 0.02))
            yield from reach_to(hand, (task.drawer.pos[0], y, DESK_TOP - 0.012), speed=0.15)
            yield from self.until(task.inside, 1)

    def _drag_with_both(self, points: Sequence[Vector], goal: Vector, turn: float) -> Script:
        yield from together(*(self._hover(hand, point) for hand, point in zip(self.hands, points, strict=True)))
        yield from together(*(self._stroke(h, point, goal, turn) for h, point in zip(self.hands, points, strict=True)))

    def _drag(self, hand: HandController, point: Vector, goal: Vector, turn: float) -> Script:
        yield from self._hover(hand, point)
        yield from self._stroke(hand, point, goal, turn)

    def _hover(self, hand: HandController, point: Vector) -> Script:
        yield from reach_to(hand, (*point, self._lid + _HOVER), speed=0.6)

    def _stroke(self, hand: HandController, point: Vector, goal: Vector, turn: float) -> Script:
        """Press on this point of the lid, and move as it would if the laptop's middle went to `goal` and it turned."""
        middle = self.task.laptop.pos[:2].copy()
        radius, bearing = math.dist(point, middle), math.atan2(*(point - middle)[::-1])

        def place(share: float) -> Vector:
            return np.array(middle + share * (goal - middle) + radius * _direction(bearing + share * turn))

        first, last = (hand.pose_at(joints_above(hand, (*place(share), self._lid)))[1] for share in (0, 1))
        seconds = 0.4 + (math.dist(middle, goal) + _APART * abs(turn)) / 0.25

        def path(time: float) -> Pose:
            share = smoothly(time / seconds)
            quat = turned(first, share * turn_between(first, last))
            corner = 0.011 * abs(rotated(quat, (1, 0, 0))[2])
            return np.array([*place(share), self._lid + corner - _PRESS]), quat

        yield from hand.follow(
            lambda time: (path(0)[0] + (0, 0, (_HOVER + _PRESS) * (1 - smoothly(time / 0.35))), first), 0.35
        )
        yield from hand.follow(path, seconds)
        yield from self.wait(0.1)
        yield from hand.move_by((0, 0, _HOVER + _PRESS), speed=0.25)


def _direction(heading: float) -> Vector:
    return np.array([math.cos(heading), math.sin(heading)])


WITNESS = LaptopWitness
