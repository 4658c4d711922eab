"""One control of robosuite's operational-space controller, in which each quantity is computed once.

In each of 25 ticks robosuite runs MuJoCo's whole pipeline three times on one state. Only the solver has to run three
times, since each run starts from the last one's answer. The arithmetic is robosuite's, on arrays of the same layout,
because the layout chooses the BLAS routine and so the last bit.
"""

import importlib
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

TICKS_PER_CONTROL = 25
_SAMPLED_TICK = 24
"""After this tick LIBERO reads its sensors. Their clocks are ahead by the two readings that begin an episode."""


class Control:
    """Drives the robot of an env from one reset to the next."""

    def __init__(self, env: Any) -> None:
        robot = env.robots[0]
        self._model, self._data = model, data = env.sim.model._model, env.sim.data._data
        self._maths = importlib.import_module("robosuite.utils.control_utils")
        self._controller = controller = robot.controller
        self._gains = controller.kp[:3], controller.kd[:3], controller.kp[3:], controller.kd[3:]
        self._grip, self._grip_speeds = robot.gripper.current_action, np.array([-1.0, 1.0]) * robot.gripper.speed
        self._arm = data.ctrl[_span(robot._ref_joint_actuator_indexes)]
        self._fingers = data.ctrl[fingers := _span(robot._ref_joint_gripper_actuator_indexes)]
        self._low, self._high = robot.torque_limits
        low, high = model.actuator_ctrlrange[fingers].T
        self._middle, self._reach = 0.5 * (high + low), 0.5 * (high - low)
        self._site, self._velocities = site, _ = robot.eef_site_id, data.qvel
        self._linear, self._angular = np.zeros((3, model.nv)), np.zeros((3, model.nv))
        self._inertia, self._sparse_inertia = np.zeros((model.nv, model.nv)), data.qM
        joints = _span(controller.qvel_index)
        self._bias = data.qfrc_bias[joints]
        controller.initial_joint = controller.initial_joint.copy()  # it was the same array as joint_pos
        # The controller keeps the arrays that it made during the reset, and so their layout. Each has a source here.
        self._readings = (
            (controller.ee_pos, data.site_xpos[site]),
            (controller.ee_ori_mat, data.site_xmat[site].reshape(3, 3)),
            (controller.joint_pos, data.qpos[_span(controller.qpos_index)]),
            (controller.joint_vel, data.qvel[joints]),
            (controller.J_pos, self._linear[:, joints]),
            (controller.J_ori, self._angular[:, joints]),
            (controller.J_full[:3], self._linear[:, joints]),
            (controller.J_full[3:], self._angular[:, joints]),
            (controller.mass_matrix, self._inertia[joints, joints]),
        )

    def run(self, action: NDArray[Any], on_sample: Callable[[], None]) -> None:
        model, data, controller = self._model, self._data, self._controller
        closing = self._grip_speeds * np.sign(action[6:])
        for tick in range(1, TICKS_PER_CONTROL + 1):
            mujoco.mj_forwardSkip(model, data, 0, 1)
            if controller.new_update:  # an episode's first tick uses what the controller read during the reset
                mujoco.mj_fwdConstraint(model, data)
                self._update_controller()
            if tick == 1:
                controller.set_goal(action[:6])
            np.minimum(np.maximum(self._torques(), self._low), self._high, out=self._arm)
            controller.new_update = True
            self._grip = np.minimum(np.maximum(self._grip + closing, -1.0), 1.0)
            np.add(self._middle, self._reach * self._grip, out=self._fingers)
            mujoco.mj_step2(model, data)
            if tick == _SAMPLED_TICK:
                on_sample()

    def _update_controller(self) -> None:
        controller = self._controller
        mujoco.mj_jacSite(self._model, self._data, self._linear, self._angular, self._site)
        mujoco.mj_fullM(self._model, self._inertia, self._sparse_inertia)
        for reading, source in self._readings:
            reading[...] = source
        controller.ee_pos_vel = self._linear.dot(self._velocities)
        controller.ee_ori_vel = self._angular.dot(self._velocities)
        controller.new_update = False

    def _torques(self) -> NDArray[np.float64]:
        """Springs and dampers on the hand's position and orientation, gravity, and a pull to its first pose."""
        osc, maths = self._controller, self._maths
        stiffness, damping, turn_stiffness, turn_damping = self._gains
        force = (osc.goal_pos - osc.ee_pos) * stiffness - osc.ee_pos_vel * damping
        torque = maths.orientation_error(osc.goal_ori, osc.ee_ori_mat) * turn_stiffness - osc.ee_ori_vel * turn_damping
        _, linear, angular, null_space = maths.opspace_matrices(osc.mass_matrix, osc.J_full, osc.J_pos, osc.J_ori)
        torques: NDArray[np.float64] = osc.J_full.T.dot(np.concatenate((linear.dot(force), angular.dot(torque))))
        torques += self._bias
        torques += maths.nullspace_torques(osc.mass_matrix, null_space, osc.initial_joint, osc.joint_pos, osc.joint_vel)
        return torques


def _span(indices: list[int]) -> slice:
    """Of consecutive indices. A slice gives a view, which stays up to date."""
    assert list(indices) == list(range(indices[0], indices[-1] + 1))
    return slice(indices[0], indices[-1] + 1)
