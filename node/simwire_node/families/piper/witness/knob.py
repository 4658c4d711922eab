"""Moving a drawer of scene/drawer.py by its knob."""

import math

import numpy as np

from simwire_node.families.piper.physics.handles import Joint, Vector
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.witness.hand import Hand, Script

_PITCH, _OPENING, _BEFORE, _BEYOND = 0.75, 0.055, 0.045, 0.008


def slide_drawer(hand: Hand, drawer: Joint, knob: Vector, opening: float, *, speed: float = 0.3) -> Script:
    """Take the knob, which is now at `knob`, leave the drawer this far open, and draw back. It avoids nothing."""
    x, y, _ = (knob - hand.arm.base).tolist()
    yaw = 0.6 * math.atan2(y, x)
    ahead = np.array([math.cos(_PITCH) * math.cos(yaw), math.cos(_PITCH) * math.sin(yaw), -math.sin(_PITCH)])
    yield from hand.release(_OPENING, seconds=0)
    yield from hand.move_to(knob - _BEFORE * ahead, pointing(_PITCH, yaw), speed=0.6, spin=2.5)
    yield from hand.move_to(knob + _BEYOND * ahead)
    yield from hand.grip(0.2)
    yield from hand.move_by((drawer.value - opening, 0, 0), speed=speed)
    yield from hand.arrive(seconds=0.3)
    yield from hand.release(_OPENING, seconds=0.1)
    yield from hand.move_by(-(_BEFORE + _BEYOND) * ahead)
