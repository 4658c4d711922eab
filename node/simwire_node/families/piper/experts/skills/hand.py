"""Steering one arm through its seven numbers of the action."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from simwire_node.families.piper.physics.handles import Body, PiperArm, Vector
from simwire_node.families.piper.robot.arm import STROKE
from simwire_node.families.piper.robot.kinematics import hand_pose, joints_for, turn_between, turned
from simwire_node.families.piper.set_ups import OPEN, SHUT, Gains

Script = Iterator[None]
"""A generator that yields once for each control, after it has said what the hands are to do in it."""
Pose = tuple[Vector, Vector]

_STILL = np.zeros(3)


class HandController:
    """Tracks a pose with one arm. It holds the last aim, and an integral term bears any load there.

    Poses are of the point between the fingertips, in the frame of the robot's mount: the world's, unless it is driven.
    """

    def __init__(self, arm: PiperArm, mount: Body, gains: Gains, hz: int) -> None:
        self.arm, self._mount, self._hz = arm, mount, hz
        self.gripper = 1 - arm.wanted_opening / STROKE
        """From -1, open, to 1, shut."""
        self.integrating = True
        """Whether a lasting error is pushed against ever harder. Switch it off to press gently, or to swing fast."""
        self.load = np.zeros(6)
        """The integral term: the metres and radians that are added to every command."""
        stiffness = np.repeat([gains.stiffness, gains.turning_stiffness or gains.stiffness], 3)
        self._scale, self._stiffness = np.repeat([gains.move, gains.turn], 3), stiffness
        self._lead = 2 * gains.damping_ratio / np.sqrt(stiffness) + 0.5 / hz
        self._integral_gain = 0.25 / (self._lead * hz)
        self._raw: Vector | None = None
        self.aim(*self.pose)

    @property
    def pose(self) -> Pose:
        """Where the hand really is."""
        return self._mount.to_local(self.arm.pos), self._mount.quat_to_local(self.arm.quat)

    def aim(
        self, pos: ArrayLike, quat: ArrayLike | None = None, velocity: ArrayLike = _STILL, spin: ArrayLike = _STILL
    ) -> None:
        """Say where the hand should be now, and how it should be moving."""
        self.pos = np.array(pos, np.float64)
        self.quat: Vector = self.quat if quat is None else np.array(quat, np.float64)
        self._feed = np.concatenate([velocity, spin]) * self._lead

    def push(self, motion: ArrayLike) -> None:
        """Send these six numbers as they are, in the next control alone. Afterwards, aim again."""
        self._raw = np.clip(np.asarray(motion, np.float64), -1, 1)

    def follow(self, path: Callable[[float], Pose], seconds: float) -> Script:
        """Track the pose that `path` gives for each time from 0 to `seconds`, and then hold the last."""
        step, count = 1 / self._hz, max(math.ceil(seconds * self._hz - 1e-9), 1)
        here, before = path(0.0), None
        for index in range(1, count + 1):
            there = path(min(index * step, seconds))
            rate = np.concatenate([there[0] - here[0], turn_between(here[1], there[1])]) / step
            self.aim(*here, rate[:3], rate[3:])
            if before is not None:
                self._feed += (rate - before) / (step * self._stiffness)
            here, before = there, rate
            yield
        self.aim(*here)

    def move_to(
        self, pos: ArrayLike | None = None, quat: ArrayLike | None = None, *, speed: float = 0.4, spin: float = 1.5
    ) -> Script:
        """In a straight line from the last aim, starting and stopping smoothly. The peak speeds are at most these."""
        start, facing = self.pos, self.quat
        way = _STILL if pos is None else np.asarray(pos) - start
        turn = _STILL if quat is None else turn_between(facing, quat)
        most = 0.8 * self._scale / self._lead
        times = math.hypot(*way) / min(speed, most[0]), math.hypot(*turn) / min(spin, most[3]), 0.1
        seconds = 1.5 * max(times)

        def path(time: float) -> Pose:
            share = smoothly(time / seconds)
            return start + share * way, turned(facing, share * turn)

        yield from self.follow(path, seconds)

    def move_by(self, way: ArrayLike, *, speed: float = 0.4) -> Script:
        yield from self.move_to(self.pos + np.asarray(way), speed=speed)

    def move_joints(self, joint_pos: ArrayLike, *, speed: float = 1.5) -> Script:
        """Along a straight line in joint space, which cannot leave the arm's reach."""
        start = self.arm.joint_pos.copy()
        way = np.asarray(joint_pos) - start
        seconds = 1.5 * max(np.abs(way).max() / speed, 0.1)
        yield from self.follow(lambda time: self.pose_at(start + smoothly(time / seconds) * way), seconds)

    def pose_at(self, joint_pos: ArrayLike) -> Pose:
        pos, quat = hand_pose(joint_pos)
        return pos + self._mount.to_local(self.arm.base), quat

    def joints_for(self, pos: ArrayLike, quat: ArrayLike) -> Vector | None:
        """The angles, near the present ones, that give a pose. None if it is out of reach."""
        return joints_for(np.asarray(pos) - self._mount.to_local(self.arm.base), quat, self.arm.joint_pos)

    def arrive(self, within: float = 0.002, seconds: float = 1.0) -> Script:
        """Wait until the hand is this near its aim and all but still, or for at most `seconds`."""
        for _ in range(round(seconds * self._hz)):
            if math.dist(self.pose[0], self.pos) < within and self.arm.slower_than(10 * within, 50 * within):
                return
            yield

    def grip(self, seconds: float = 0.35) -> Script:
        """Shut the gripper, and wait. The whole stroke takes 0.27 s."""
        self.gripper = SHUT
        yield from [None] * round(seconds * self._hz)

    def release(self, opening: float = 2 * STROKE, seconds: float = 0.3) -> Script:
        """Set the fingers this many metres apart, wait, and forget the load."""
        self.gripper, self.load = max(1 - opening / STROKE, OPEN), np.zeros(6)
        yield from [None] * round(seconds * self._hz)

    def motion(self) -> Vector:
        """The six numbers of the next action."""
        if self._raw is not None:
            raw, self._raw = self._raw, None
            return raw
        pos, quat = self.pose
        error = np.concatenate([self.pos - pos, turn_between(quat, self.quat)])
        motion: Vector = (error + self._feed + self.load) / self._scale
        for part in (slice(0, 3), slice(3, 6)):
            if (largest := max(map(abs, motion[part].tolist()))) > 1:
                motion[part] /= largest
            elif self.integrating:
                self.load[part] += self._integral_gain[part] * error[part]
        return motion


def smoothly(share: float) -> float:
    """From 0 to 1 as `share` goes from 0 to 1, starting and ending at rest. Its greatest slope is 1.5."""
    share = min(max(share, 0.0), 1.0)
    return share * share * (3 - 2 * share)
