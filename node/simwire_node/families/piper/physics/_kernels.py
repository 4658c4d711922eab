"""One control as compiled code: operational-space control at every physics step, and a log of the contacts.

MuJoCo's C functions are called by their addresses, which are arguments so that the machine code can be cached. There is
no fast-math and no linear algebra library, either of which would let results vary by host.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending

from simwire_node.kernels import inline, kernel

_numba: Any = numba  # its type hints leave out what is used here
_intrinsic: Callable[[Any], Any] = extending.intrinsic

FUNCTIONS = ("mj_step1", "mj_step2", "mj_contactForce")
"""The first of `addresses`. After them come the model's, the data's, and that of the data's `energy`."""

# Where MuJoCo 3.3.0's mjdata.h puts things, in bytes: from mjData.energy, and in an mjContact. They begin the arena.
_NCON, _ARENA = -40, 24
_CONTACT_SIZE, _GEOM, _EFC_ADDRESS = 576, 532, 568

_BRAKING = 60.0  # 1/s: a joint closes on the end of its range no faster than a critically damped spring of this rate
_GOVERNING = 200.0  # 1/s: and on its speed limit at this rate
_SINGULAR, _SINGULAR_PER_METRE = 1e-6, 2e-3


@_intrinsic
def _call(_context: Any, address: Any, arguments: Any) -> Any:
    """Call a C function that takes integers and pointers, and returns nothing."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> None:
        words = [builder.extract_value(values[1], index) for index in range(len(arguments))]
        kind = ir.FunctionType(ir.VoidType(), [word.type for word in words])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), words)

    return _numba.void(address, arguments), generate


@_intrinsic
def _read(_context: Any, address: Any, kind: Any) -> Any:
    """The integer of this type that lies at an address."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.inttoptr(values[0], context.get_value_type(signature.return_type).as_pointer()))

    return kind.instance_type(address, kind), generate


@kernel(
    "f8[::1], i8, i8[::1], Tuple((i8[:, ::1], f8[:, ::1], f8[:, ::1], i4[::1], f8[::1], f8, f8[:, ::1])), "
    "Tuple((f8[::1], f8[::1], f8[::1], f8[::1], f8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1])), "
    "f8[:, ::1], Tuple((i4[::1], i8[:, ::1], f8[:, ::1])), f8[:, ::1], f8[:, :, ::1]"
)
def run_control(
    action: Any, ticks: int, addresses: Any, robot: Any, state: Any, follows: Any, log: Any, goals: Any, work: Any
) -> None:
    """Positions and contacts must be up to date, as `mj_step1` leaves them, and they are so again afterwards."""
    model, data = addresses[3], addresses[4]
    arms, gains, ranges, _, frame, _, _ = robot
    qpos, _, ctrl, _, _, _, _, site_xpos, site_xmat = state
    for arm in range(len(arms)):
        site, motor, stroke = arms[arm, 4], arms[arm, 3], ranges[arms[arm, 0] + 6, 1]
        _aim(action[6 * arm :], gains, frame, site_xpos[site], site_xmat[site], goals[arm])
        ctrl[motor + 6] = ctrl[motor + 7] = stroke * (1 - action[6 * len(arms) + arm]) / 2
    _, steps, forces = log
    for first in range(len(steps)):
        for second in range(len(steps)):
            steps[first, second], forces[first, second] = 0, 0.0
    for tick in range(ticks):
        for arm in range(len(arms)):
            _set_torques(arms[arm], goals[arm], robot, state, work)
        for row in range(len(follows)):
            ctrl[int(follows[row, 0])] = follows[row, 2] * qpos[int(follows[row, 1])]
        _call(addresses[1], (model, data))
        _log_contacts(addresses, tick, ticks, log, work[0, 0])
        _call(addresses[0], (model, data))


@kernel("i8[:, ::1], f8[:, ::1], i8[::1], i8[::1]")
def contact_between(steps: Any, forces: Any, first: Any, second: Any) -> tuple[int, float]:
    """Between two sets of bodies: a bit for each physics step with a contact, and the mean normal force."""
    when, force = 0, 0.0
    for one in first:
        for other in second:
            when |= steps[one, other]
            force += forces[one, other]
    return when, force


@inline
def _aim(action: Any, gains: Any, frame: Any, position: Any, rotation: Any, goal: Any) -> None:
    """The goal of a control: the achieved pose, moved and turned along the axes of `frame`, the robot's mount."""
    for i in range(3):
        move = frame[3 * i] * action[0] + frame[3 * i + 1] * action[1] + frame[3 * i + 2] * action[2]
        goal[i] = position[i] + gains[0, 0] * move
    x = gains[1, 0] * (frame[0] * action[3] + frame[1] * action[4] + frame[2] * action[5])
    y = gains[1, 0] * (frame[3] * action[3] + frame[4] * action[4] + frame[5] * action[5])
    z = gains[1, 0] * (frame[6] * action[3] + frame[7] * action[4] + frame[8] * action[5])
    angle = max(math.sqrt(x * x + y * y + z * z), 1e-12)
    x, y, z, sin, cos = x / angle, y / angle, z / angle, math.sin(angle), math.cos(angle)
    for column in range(3):
        a, b, c = rotation[column], rotation[3 + column], rotation[6 + column]
        along = (x * a + y * b + z * c) * (1 - cos)
        goal[3 + column] = a * cos + (y * c - z * b) * sin + x * along
        goal[6 + column] = b * cos + (z * a - x * c) * sin + y * along
        goal[9 + column] = c * cos + (x * b - y * a) * sin + z * along


@inline
def _set_torques(arm: Any, goal: Any, robot: Any, state: Any, work: Any) -> None:
    """The torques J' L (kp e - kd J v) + bias, where L is the inverse of J M^-1 J', kept within the joints' limits.

    They are found as M a + bias, so that a joint that has to brake does not disturb the others. If a motor is too weak,
    all of `a` shrinks. The joints' own speeds are damped, which is the same wherever J has an inverse, and also calms
    the motion that a singular J cannot see.
    """
    _, gains, ranges, mass_rows, _, top_speed, torques = robot
    qpos, qvel, ctrl, bias, packed_mass, anchors, axes, site_xpos, site_xmat = state
    joint, first_qpos, dof, motor, site = arm[0], arm[1], arm[2], arm[3], arm[4]
    jacobian, mass, mobility, factor = work[0], work[1], work[2], work[3]
    pull, acceleration = work[4, 0], work[4, 1]
    for j in range(6):
        for i in range(3):
            a, b = (i + 1) % 3, (i + 2) % 3
            lever_a, lever_b = site_xpos[site, a] - anchors[joint + j, a], site_xpos[site, b] - anchors[joint + j, b]
            jacobian[i, j] = axes[joint + j, a] * lever_b - axes[joint + j, b] * lever_a
            jacobian[3 + i, j] = axes[joint + j, i]
        for k in range(j + 1):
            mass[j, k] = mass[k, j] = packed_mass[mass_rows[dof + j] + j - k]
    distance = _pose_error(goal, site_xpos[site], site_xmat[site], pull)
    damping = gains[0, 2]
    for i in range(6):
        speed = 0.0
        for j in range(6):
            speed += jacobian[i, j] * qvel[dof + j]
            mobility[i, j], factor[i, j] = jacobian[i, j], mass[i, j]
        pull[i] = gains[i // 3, 1] * pull[i] - (gains[i // 3, 2] - damping) * speed
    _factorise(factor)
    for i in range(6):
        _solve(factor, mobility[i])
    for i in range(6):
        for k in range(i + 1):
            factor[i, k] = _dot(jacobian[i], mobility[k])
        factor[i, i] += _SINGULAR + _SINGULAR_PER_METRE * distance
    _factorise(factor)
    _solve(factor, pull)
    for j in range(6):
        angle, speed, wanted = qpos[first_qpos + j], qvel[dof + j], -damping * qvel[dof + j]
        for i in range(6):
            wanted += mobility[i, j] * pull[i]
        wanted = min(max(wanted, _GOVERNING * (-top_speed - speed)), _GOVERNING * (top_speed - speed))
        least = _BRAKING * (_BRAKING * (ranges[joint + j, 0] - angle) - 2 * speed)
        most = _BRAKING * (_BRAKING * (ranges[joint + j, 1] - angle) - 2 * speed)
        acceleration[j] = min(max(wanted, least), most)
    share = 1.0
    for j in range(6):
        ctrl[motor + j] = _dot(mass[j], acceleration)
        share = min(share, (torques[motor + j, 1] - abs(bias[dof + j])) / max(abs(ctrl[motor + j]), 1e-9))
    for j in range(6):
        ctrl[motor + j] = max(share, 0.0) * ctrl[motor + j] + bias[dof + j]


@inline
def _pose_error(goal: Any, position: Any, rotation: Any, error: Any) -> float:
    """That of the orientation is half the sum of the cross products of the two frames' axes. Returns the distance."""
    for i in range(3):
        a, b = 3 * ((i + 1) % 3), 3 * ((i + 2) % 3)
        error[i], error[3 + i] = goal[i] - position[i], 0.0
        for column in range(3):
            error[3 + i] += (
                rotation[a + column] * goal[3 + b + column] - rotation[b + column] * goal[3 + a + column]
            ) / 2
    return math.sqrt(error[0] * error[0] + error[1] * error[1] + error[2] * error[2])


@inline
def _dot(first: Any, second: Any) -> float:
    total = 0.0
    for i in range(6):
        total += first[i] * second[i]
    return total


@inline
def _factorise(matrix: Any) -> None:
    """Cholesky's factor, in the place of the lower triangle, with the reciprocals of its diagonal."""
    for i in range(6):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = 1 / math.sqrt(rest) if i == j else rest * matrix[j, j]


@inline
def _solve(factor: Any, vector: Any) -> None:
    for i in range(6):
        for k in range(i):
            vector[i] -= factor[i, k] * vector[k]
        vector[i] *= factor[i, i]
    for i in range(5, -1, -1):
        for k in range(i + 1, 6):
            vector[i] -= factor[k, i] * vector[k]
        vector[i] *= factor[i, i]


@inline
def _log_contacts(addresses: Any, tick: int, ticks: int, log: Any, wrench: Any) -> None:
    bodies, steps, forces = log
    for index in range(_read(addresses[5] + _NCON, np.int32)):
        contact = _read(addresses[5] + _ARENA, np.int64) + index * _CONTACT_SIZE
        if _read(contact + _EFC_ADDRESS, np.int32) >= 0:
            _call(addresses[2], (addresses[3], addresses[4], np.int32(index), wrench.ctypes.data))
            one, other = bodies[_read(contact + _GEOM, np.int32)], bodies[_read(contact + _GEOM + 4, np.int32)]
            steps[one, other] = steps[other, one] = steps[one, other] | 1 << tick
            forces[one, other] = forces[other, one] = forces[one, other] + wrench[0] / ticks
