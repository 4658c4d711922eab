"""Picking things up from above and putting them down, for a robot whose mount stands still at the origin.

The hand can point straight down only within 0.5 m of its base, and up to about 0.1 m above it. Elsewhere these scripts
lean it outwards as little as they must. They need gains that allow 0.4 m/s and 1.5 rad/s, or else lower speeds.
"""

import math

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from simwire_node.families.piper.experts.skills.hand import HandController, Script
from simwire_node.families.piper.physics.handles import Body, Vector
from simwire_node.families.piper.robot.arm import LINKS, REACH_OF_FINGERS, STROKE

_SHOULDER, _UPPER, _FORE = LINKS[0].offset[2], LINKS[2].offset[0], LINKS[3].offset[0]
_HAND = LINKS[4].offset[0] - LINKS[5].offset[1] + REACH_OF_FINGERS
_RISE, _FOLD, _KINK = -LINKS[1].roll_pitch_yaw[1], LINKS[2].roll_pitch_yaw[2], LINKS[3].roll_pitch_yaw[2]
"""The angles of the upper arm, the forearm and the hand, each from the part before, when the joints are at 0."""
_LONGEST, _MOST_BENT = 0.96 * (_UPPER + _FORE), math.radians(84)
_UP = np.array([0.0, 0.0, 1.0])


def joints_above(hand: HandController, pos: ArrayLike, across: float | None = None) -> Vector:
    """The joint angles that put the fingertips at `pos`, with the hand pointing as steeply down as it can.

    The fingers close along the heading `across`, in radians from +x, or by default square to the arm.
    """
    x, y, z = (np.asarray(pos) - hand.arm.base).tolist()
    bearing = math.atan2(y, x)
    roll = 0.0 if across is None else math.remainder(bearing + math.pi / 2 - across, math.pi)
    for degrees in range(90, -1, -1):
        pitch = math.radians(degrees)
        out, up = math.hypot(x, y) - _HAND * math.cos(pitch), z - _SHOULDER + _HAND * math.sin(pitch)
        if (span := math.hypot(out, up)) < _LONGEST:
            upper = math.atan2(up, out) + _angle(_UPPER, span, _FORE)
            fore = math.atan2(up, out) - _angle(_FORE, span, _UPPER)
            if (wrist := pitch + fore - _KINK) < _MOST_BENT:
                return np.array([bearing, _RISE - upper, upper - _FOLD - fore, wrist, 0.0, roll])
    raise ValueError(f"the {hand.arm.name} arm cannot reach {np.asarray(pos).round(3)} from above")


def heading_of(thing: Body, axis: int = 1) -> float:
    """That of one of its own axes, in radians from +x."""
    return math.atan2(thing.mat[1, axis], thing.mat[0, axis])


def swing_to(hand: HandController, pos: ArrayLike, across: float | None = None, *, speed: float = 1.5) -> Script:
    """Along a curve that stays within reach, with no joint faster than `speed`. It avoids nothing."""
    yield from hand.move_joints(joints_above(hand, pos, across), speed=speed)


def reach_to(hand: HandController, pos: ArrayLike, across: float | None = None, *, speed: float = 0.4) -> Script:
    """In a straight line."""
    yield from hand.move_to(*hand.pose_at(joints_above(hand, pos, across)), speed=speed)


def pick(
    hand: HandController,
    thing: Body,
    *,
    across: float | None = None,
    opening: float = 2 * STROKE,
    depth: float = 0.006,
    hover: float = 0.1,
) -> Script:
    """Come down from `hover` above a thing at rest, grip it, and go up again.

    The fingertips go `depth` below its origin, `opening` apart, and by default close along its own y.
    """
    across, grip = heading_of(thing) if across is None else across, thing.pos - depth * _UP
    yield from hand.release(opening, seconds=0)
    yield from swing_to(hand, grip + hover * _UP, across)
    yield from hand.arrive(0.005)
    yield from reach_to(hand, grip, across)
    yield from hand.arrive()
    yield from hand.grip(0.1 + 2 * opening)
    yield from reach_to(hand, grip + hover * _UP, across)


def place(
    hand: HandController,
    thing: Body,
    pos: ArrayLike,
    *,
    across: float | None = None,
    opening: float = 2 * STROKE,
    hover: float = 0.1,
) -> Script:
    """Bring the origin of a held thing down to `pos` from `hover` above it, let go, and go up again."""
    _, quat = hand.pose_at(joints_above(hand, pos, across))
    grip = np.asarray(pos) - rotated(quat, hand.arm.to_local(thing.pos))
    yield from swing_to(hand, grip + hover * _UP, across)
    yield from hand.arrive(0.005)
    yield from reach_to(hand, grip, across)
    yield from hand.arrive()
    yield from hand.release(opening, seconds=0.2)
    yield from reach_to(hand, grip + hover * _UP, across)


def rotated(quat: Vector, vector: ArrayLike) -> Vector:
    result = np.empty(3)
    mujoco.mju_rotVecQuat(result, np.asarray(vector, np.float64), quat)
    return result


def _angle(one: float, other: float, opposite: float) -> float:
    """Between two sides of a triangle."""
    return math.acos(min((one**2 + other**2 - opposite**2) / (2 * one * other), 1.0))
