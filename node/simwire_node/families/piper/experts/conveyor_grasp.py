"""Each arm serves the bins on its side. It follows an object along the belt, grips it, and drops it in its bin.

Every action comes from where the objects are now. Nothing is rehearsed, and the belt's speed is read from the objects.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from simwire_node.families.piper.experts.skills.carry import heading_of, joints_above
from simwire_node.families.piper.experts.skills.hand import HandController, Script
from simwire_node.families.piper.experts.skills.script import Witness, together
from simwire_node.families.piper.physics.handles import Body, Vector
from simwire_node.families.piper.scene.conveyor import BELT_HALF_WIDTH, BELT_TOP, BELT_X, bin_places
from simwire_node.families.piper.tasks.conveyor_grasp import ConveyorGrasp

_UPSTREAM, _DOWNSTREAM = 0.2, -0.2
"""The stretch of belt that an arm works on, from the y of its base."""
_HOVER, _GRIP, _CARRY = BELT_TOP + 0.08, BELT_TOP + 0.008, BELT_TOP + 0.1
_SECONDS_TO_GRIP = 1.2
_DROPS = [(x, aside) for x in (0.64, 0.55) for aside in (0.0, 0.075, -0.045)]
"""Where to let go over a bin, in turn, so that objects seldom pile up: x, and how far outwards from its middle."""


class ConveyorGraspWitness(Witness[ConveyorGrasp]):
    def script(self) -> Script:
        places, homes = bin_places(len(self.task.examples)), self.task.homes
        more_on_right = sum(places[home] for home in homes) < 0
        on_left = [y > 0 or (y == 0 and more_on_right) for y in places]
        bins = {
            hand: {index: itertools.cycle(_DROPS) for index, left in enumerate(on_left) if left == (hand is self.left)}
            for hand in self.hands
        }
        yield from together(*(self._serve(hand, bins[hand]) for hand in self.hands))
        yield from self.wait(5)

    def _serve(self, hand: HandController, drops: Mapping[int, Iterator[tuple[float, float]]]) -> Script:
        task, base = self.task, float(hand.arm.base[1])
        own = {thing: home for thing, home in zip(task.objects, task.homes, strict=False) if home in drops}
        hand.integrating = False
        while any(_on_belt(thing) or thing in task.waiting for thing in own):
            coming = [
                thing for thing in own if _on_belt(thing) and _y_after(thing, _SECONDS_TO_GRIP) > base + _DOWNSTREAM
            ]
            if not coming:
                hand.aim(*hand.pose_at(joints_above(hand, (BELT_X, base + _UPSTREAM, _CARRY))))
                yield from self.wait(0.2)
                continue
            thing = min(coming, key=lambda thing: thing.pos[1])
            yield from self.catch(hand, thing)
            if hand.arm.pinches(thing.name):
                x, aside = next(drops[own[thing]])
                y = bin_places(len(task.examples))[own[thing]] + math.copysign(1, base) * aside
                yield from self._drop(hand, (x, y, _CARRY))
        hand.aim(*hand.pose_at(joints_above(hand, (BELT_X, base, _CARRY + 0.05))))

    def catch(self, hand: HandController, thing: Body) -> Script:
        """Wait for it, move along above it, come down round it, and lift it."""
        first = float(hand.arm.base[1]) + _UPSTREAM
        meeting = thing.pos[0], min(_y_after(thing, 0.7), first - 0.05), _GRIP
        quat = hand.pose_at(joints_above(hand, meeting, heading_of(thing)))[1]
        yield from hand.release(seconds=0)
        while _on_belt(thing) and thing.pos[1] > first:
            hand.aim((thing.pos[0], first, _HOVER), quat)
            yield
        yield from self._follow(hand, thing, quat, _HOVER, lambda: _near(hand, 0.015) and hand.arm.spin < 0.8)
        yield from self._follow(hand, thing, quat, _GRIP, lambda: _near(hand, 0.012))
        yield from hand.grip(0)
        yield from self._follow(hand, thing, quat, _GRIP, lambda: hand.arm.pinches(thing.name))
        hand.aim((*hand.arm.pos[:2], _CARRY + 0.02))
        yield from self.until(lambda: hand.arm.pos[2] > _HOVER - 0.02, 1)

    def _follow(
        self, hand: HandController, thing: Body, quat: Vector, height: float, done: Callable[[], bool]
    ) -> Script:
        velocity = np.array([0, thing.velocity[1], 0])
        for _ in self.wait(1.2):
            hand.aim((*thing.pos[:2], height), quat, velocity)
            if done() or not _on_belt(thing):
                return
            yield

    def _drop(self, hand: HandController, pos: ArrayLike) -> Script:
        hand.aim(*hand.pose_at(joints_above(hand, pos)))
        yield from self.until(lambda: _near(hand, 0.02), 1.5)
        yield from hand.release(seconds=0.15)


def _on_belt(thing: Body) -> bool:
    x, _, z = thing.pos.tolist()
    return bool(abs(x - BELT_X) < BELT_HALF_WIDTH and 0 < z - BELT_TOP < 0.05)


def _y_after(thing: Body, seconds: float) -> float:
    return float(thing.pos[1] + seconds * thing.velocity[1])


def _near(hand: HandController, metres: float) -> bool:
    return math.dist(hand.arm.pos, hand.pos) < metres


WITNESS = ConveyorGraspWitness
