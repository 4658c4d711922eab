"""It reads where each object is. The nearer arm opens that drawer, carries the object to the box, and shuts it."""

import math

import numpy as np

from simwire_node.families.piper.experts.skills.carry import heading_of, pick, place, swing_to
from simwire_node.families.piper.experts.skills.hand import HandController, Script
from simwire_node.families.piper.experts.skills.knob import slide_drawer
from simwire_node.families.piper.experts.skills.script import Witness
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.scene.drawer import knob_of
from simwire_node.families.piper.scene.everyday import KINDS
from simwire_node.families.piper.tasks.find_object_in_drawer2 import (
    BOX,
    DRAWERS,
    INSIDE,
    PLACES,
    ROUNDS,
    TRAVEL,
    FindObjectInDrawer,
)

_SPOTS = ((0.045, 0.08), (-0.045, 0.08), (0.045, -0.08), (-0.045, -0.08), (0.045, 0.0))
"""In the box, from its middle."""
_ABOVE_ALL, _SPARE = 0.86, 0.022
_PITCHES = 0.3, 0.9
"""At a shut drawer, where the wrist's camera must clear the knobs above, and at an open one, close to the arm."""


class DrawerSearchWitness(Witness[FindObjectInDrawer]):
    def script(self) -> Script:
        task = self.task
        for spot in _SPOTS[task.found :]:
            drawer, found = task.number // len(PLACES), task.found
            hand = self.right if DRAWERS[drawer][0] < 0 else self.left
            yield from self.slide(hand, drawer, TRAVEL - 0.005)
            yield from self._fetch(hand, spot)
            yield from self.until(lambda: task.found > found, 3)  # noqa: B023 - called at once
            if task.found in (found, ROUNDS):
                return
            yield from self.slide(hand, drawer, 0)

    def slide(self, hand: HandController, drawer: int, opening: float) -> Script:
        joint, knob = self.task.joint(f"drawer{drawer}"), self.task.body(f"drawer{drawer}").to_world(knob_of(INSIDE))
        if abs(joint.value - opening) > 0.02:
            yield from swing_to(hand, (0.27, hand.arm.base[1], _ABOVE_ALL), speed=2.5)
            pitches = _PITCHES if opening else _PITCHES[::-1]
            yield from hand.move_to(knob + np.array([-0.07, 0, 0.1]), pointing(pitches[0]), speed=0.6, spin=2.5)
            yield from slide_drawer(hand, joint, knob, opening, pitches=pitches)
            yield from hand.move_by((0, 0, _ABOVE_ALL - hand.pos[2]), speed=0.6)

    def _fetch(self, hand: HandController, spot: tuple[float, float]) -> Script:
        thing, kind = self.task.sought, self.task.drawn["objects"][self.task.number]["kind"]
        _, half_width, half_height = KINDS[kind].half
        opening = 2 * half_width + _SPARE
        yield from self.until(lambda: thing.slower_than(0.005), 2)
        across = math.pi / 2 if kind == "ball" else heading_of(thing, 0) + math.pi / 2
        yield from pick(hand, thing, across=across, opening=opening, hover=_ABOVE_ALL - thing.pos[2])
        goal = np.add(BOX, (*spot, half_height + 0.02))
        yield from place(hand, thing, goal, across=math.pi / 2, opening=opening, hover=0.16)


WITNESS = DrawerSearchWitness
