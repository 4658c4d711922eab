"""Moving a drawer of scene/drawer.py by its knob."""

import math

import numpy as np

from simwire_node.families.piper.experts.skills.carry import rotated
from simwire_node.families.piper.experts.skills.hand import HandController, Script
from simwire_node.families.piper.physics.handles import Joint, Vector
from simwire_node.families.piper.robot.kinematics import pointing

_PITCH, _OPENING, _BEFORE, _BEYOND = 0.75, 0.055, 0.045, 0.008


def slide_drawer(
    hand: HandController,
    drawer: Joint,
    knob: Vector,
    opening: float,
    *,
    speed: float = 0.3,
    pitches: tuple[float, float] = (_PITCH, _PITCH),
) -> Script:
    """Take the knob, which is now at `knob`, leave the drawer this far open, and draw back. It avoids nothing.

    `pitches` are the hand's as it takes the knob and as it lets go.
    """
    x, y, _ = (knob - hand.arm.base).tolist()
    first, last = (pointing(pitch, 0.6 * math.atan2(y, x)) for pitch in pitches)
    yield from hand.release(_OPENING, seconds=0)
    yield from hand.move_to(knob - rotated(first, (0, 0, _BEFORE)), first, speed=0.6, spin=2.5)
    yield from hand.arrive(0.005, seconds=0.5)
    yield from hand.move_to(knob + rotated(first, (0, 0, _BEYOND)))
    yield from hand.grip(0.2)
    end = knob + np.array([drawer.value - opening, 0, 0])
    yield from hand.move_to(end + rotated(last, (0, 0, _BEYOND)), last, speed=speed)
    yield from hand.arrive(seconds=0.3)
    yield from hand.release(_OPENING, seconds=0.1)
    yield from hand.move_to(end - rotated(last, (0, 0, _BEFORE)))
