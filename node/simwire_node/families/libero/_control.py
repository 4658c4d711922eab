"""One control of robosuite's operational-space controller, in which each quantity is computed once.

In each of 25 ticks robosuite runs MuJoCo's whole pipeline three times on one state. Only the solver has to run three
times, since each run starts from the last one's answer. The arithmetic is robosuite's, on arrays of the same layout,
because the layout chooses the BLAS routine and so the last bit.
"""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

TICKS_PER_CONTROL = 25
_SAMPLED_TICK = 24
"""After this tick LIBERO reads its sensors. Their clocks are ahead by the two readings that begin an episode."""
_AFTER_VELOCITY = int(mujoco.mjtStage.mjSTAGE_VEL)


class Control:
    """Drives the robot of an env from one reset to the next."""

    def __init__(self, env: Any) -> None:
        robot = env.robots[0]
        self._model, self._data = model, _ = env.sim.model._model, env.sim.data._data
        self._controller, self._site = robot.controller, robot.eef_site_id
        self._grip, self._grip_speeds = robot.gripper.current_action, np.array([-1.0, 1.0]) * robot.gripper.speed
        self._positions, self._velocities = np.array(robot.controller.qpos_index), np.array(robot.controller.qvel_index)
        self._arm, self._fingers = map(
            np.array, (robot._ref_joint_actuator_indexes, robot._ref_joint_gripper_actuator_indexes)
        )
        self._low, self._high = robot.torque_limits
        low, high = model.actuator_ctrlrange[self._fingers].T
        self._middle, self._reach = 0.5 * (high + low), 0.5 * (high - low)
        self._linear, self._angular = np.zeros((3, model.nv)), np.zeros((3, model.nv))
        self._inertia = np.zeros((model.nv, model.nv))

    def run(self, action: NDArray[Any], on_sample: Callable[[], None]) -> None:
        model, data, controller = self._model, self._data, self._controller
        controls, closing = data.ctrl, self._grip_speeds * np.sign(action[6:])
        for tick in range(1, TICKS_PER_CONTROL + 1):
            mujoco.mj_forwardSkip(model, data, 0, 1)
            if controller.new_update:  # an episode's first tick uses what the controller read during the reset
                mujoco.mj_forwardSkip(model, data, _AFTER_VELOCITY, 1)
                self._update_controller()
            if tick == 1:
                controller.set_goal(action[:6])
            controls[self._arm] = np.minimum(np.maximum(controller.run_controller(), self._low), self._high)
            self._grip = np.minimum(np.maximum(self._grip + closing, -1.0), 1.0)
            controls[self._fingers] = self._middle + self._reach * self._grip
            mujoco.mj_step2(model, data)
            if tick == _SAMPLED_TICK:
                on_sample()

    def _update_controller(self) -> None:
        model, data, controller, joints = self._model, self._data, self._controller, self._velocities
        mujoco.mj_jacSite(model, data, self._linear, self._angular, self._site)
        mujoco.mj_fullM(model, self._inertia, data.qM)
        velocities = data.qvel
        controller.ee_pos = data.site_xpos[self._site].copy()
        controller.ee_ori_mat = data.site_xmat[self._site].reshape(3, 3).copy()
        controller.ee_pos_vel = np.dot(self._linear, velocities)
        controller.ee_ori_vel = np.dot(self._angular, velocities)
        controller.joint_pos, controller.joint_vel = data.qpos[self._positions], velocities[joints]
        controller.J_pos, controller.J_ori = self._linear[:, joints], self._angular[:, joints]
        controller.J_full = np.concatenate((controller.J_pos, controller.J_ori))
        controller.mass_matrix = self._inertia[joints, :][:, joints]
        controller.new_update = False
