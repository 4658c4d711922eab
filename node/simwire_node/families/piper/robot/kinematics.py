"""Where joint angles put the hand, and the reverse, in the frame of the arm's base. For witnesses and for authors."""

from functools import cache
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_node.families.piper.draws import Draws
from simwire_node.families.piper.robot.arm import START, add_arm
from simwire_node.families.piper.scene.builder import ORIGIN, SceneBuilder

_Vector = NDArray[np.float64]


def hand_pose(joint_pos: ArrayLike) -> tuple[_Vector, _Vector]:
    """The position of the point between the fingertips, and the hand's quaternion."""
    model, data = _lone_arm()
    data.qpos[:6] = joint_pos
    mujoco.mj_kinematics(model, data)
    return data.site_xpos[0].copy(), data.xquat[model.site_bodyid[0]].copy()


def joints_for(pos: ArrayLike, quat: ArrayLike, near: ArrayLike = START) -> _Vector | None:
    """Angles within the limits for this pose, or None if a search from `near` finds none. It ignores collisions."""
    model, data = _lone_arm()
    angles, jacobian = np.array(near, np.float64), np.zeros((6, model.nv))
    for _ in range(100):
        at, facing = hand_pose(angles)
        error = np.concatenate([np.asarray(pos) - at, turn_between(facing, quat)])
        if np.abs(error).max() < 1e-5:
            return angles
        mujoco.mj_comPos(model, data)
        mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], 0)
        arm = jacobian[:, :6]
        step = np.linalg.solve(arm.T @ arm + (1e-6 + 0.02 * error @ error) * np.eye(6), arm.T @ error)
        angles = np.clip(angles + step, *model.jnt_range[:6].T)
    return None


def pointing(pitch: float = np.pi / 2, yaw: float = 0.0, roll: float = 0.0) -> _Vector:
    """The quaternion of a hand that points `pitch` below the horizon and `yaw` to the left of +x.

    With no `roll` about that direction, the fingers close along a level line and the camera is above or beyond.
    """
    quat = np.empty(4)
    mujoco.mju_euler2Quat(quat, np.array([yaw, np.pi / 2 + pitch, roll]), "zyz")
    return quat


def turn_between(start: ArrayLike, end: ArrayLike) -> _Vector:
    """The shortest turn from one quaternion to another, as an axis of the outer frame times the angle."""
    start, own, turn = np.asarray(start, np.float64), np.empty(3), np.empty(3)
    mujoco.mju_subQuat(own, np.asarray(end, np.float64), start)
    mujoco.mju_rotVecQuat(turn, own, start)
    return turn


def turned(quat: ArrayLike, turn: ArrayLike) -> _Vector:
    """A quaternion after a turn about an axis of the outer frame."""
    step, result = np.array([1.0, 0, 0, 0]), np.empty(4)
    mujoco.mju_quatIntegrate(step, np.asarray(turn, np.float64), 1)
    mujoco.mju_mulQuat(result, step, np.asarray(quat, np.float64))
    return result


@cache
def _lone_arm() -> tuple[Any, Any]:
    scene = SceneBuilder(Draws(""))
    add_arm(scene, None, "arm", ORIGIN)
    model = scene.compile()
    return model, mujoco.MjData(model)
