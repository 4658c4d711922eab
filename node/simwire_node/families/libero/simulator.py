"""A LIBERO env as a simulator."""

from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_node.families.libero._control import TICKS_PER_CONTROL
from simwire_node.families.libero._literal_env import LiteralEnv
from simwire_node.families.libero._subgoals import subgoal_readers
from simwire_node.families.libero.catalog import JOINTS, POSES, STATE_NAMES
from simwire_node.mujoco.simulator import MujocoSimulator, MujocoState
from simwire_node.spec.camera import Camera
from simwire_node.spec.geometry import body_kinds, geometry_record
from simwire_node.spec.simulator import EpisodeSpec, Subgoal, Transition

AxisAngle = Callable[[NDArray[np.float64]], NDArray[Any]]
_POSE_ARRAYS = (
    *("xpos", "xquat", "xmat", "xipos", "ximat", "subtree_com"),
    *(f"{kind}_{part}" for kind in ("geom", "site", "cam") for part in ("xpos", "xmat")),
    *("light_xpos", "light_xdir"),
)
"""All of an MjData that a picture of these scenes depends on."""
_ROBOT, _HAND, _GRIP = "robot0_base", "robot0_right_hand", "gripper0_grip_site"
_FINGERS = ("gripper0_finger_joint1", "gripper0_finger_joint2")
_PADS = ("gripper0_finger_joint1_tip", "gripper0_finger_joint2_tip")


class Libero(MujocoSimulator):
    """`begin` puts the env in the episode's initial state, and returns what placed it.

    LIBERO reads its sensors and cameras one tick before a control ends, and so `observation` and `snapshot` are of that
    moment. Success, the digest and the geometry are of the control's end.
    """

    def __init__(self, spec: EpisodeSpec, env: LiteralEnv, begin: Callable[[], list[float]], axis_angle: AxisAngle):
        super().__init__(spec)
        self._env, self._begin, self._axis_angle = env, begin, axis_angle
        self.appearance = None if spec.literal else self.task.encode()

    def reset(self) -> dict[str, Any]:
        goal = self._begin()
        self.model, self.data = model, _ = self._env.model, self._env.data
        self._robot = model.body_rootid == model.body(_ROBOT).id
        self._things = list(self._env.env.obj_body_id.values())
        self._hand, self._grip = model.body(_HAND).id, model.site(_GRIP).id
        self._fingers = [model.joint(name).qposadr[0] for name in _FINGERS]
        self._joints = model.jnt_qposadr[
            (model.jnt_type != mujoco.mjtJoint.mjJNT_FREE) & ~self._robot[model.jnt_bodyid]
        ]
        self._subgoals = subgoal_readers(self._env.env, self._robot, self.data.site_xpos[self._grip])
        self._sampled = mujoco.MjData(model)
        self._markers = model.site_rgba.copy()
        self._env.on_sample = self._sample
        self._sample()
        return {"goal": goal}

    def step(self, action: ArrayLike) -> Transition:
        """A stove lights up after the cameras were read, so the model shows its markers one control late."""
        markers = self.model.site_rgba
        markers[:] = self._markers
        self.success = self._env.step(np.array(action, self.spec.dtype))
        self._markers, markers[:] = markers.copy(), self._markers
        return Transition(float(self.success), self.success, TICKS_PER_CONTROL)

    def settle(self) -> Transition:
        """One of the waits, during which the evaluators do not look at the goal."""
        self.step(self.hold_action())
        self.success = False
        return Transition(0.0, False, TICKS_PER_CONTROL)

    def snapshot(self, cameras: Sequence[Camera]) -> MujocoState:
        return MujocoState(self.model, self._sampled)

    def geometry(self) -> dict[str, Any]:
        """The points are the hand's, and the centre of each region that the goal names."""
        env = self._env.env
        named = (name for _, *names in env.parsed_problem["goal_state"] for name in names)
        sites = {"tcp": _GRIP} | {name: name for name in named if name in env.object_sites_dict}
        return geometry_record(
            self.model,
            self.data,
            kinds=body_kinds(self.model, self._robot),
            points={name: self.data.site(site).xpos.tolist() for name, site in sites.items()},
            pads=[_PADS],
            task_state={"task": self.task, "success": self.success},
        )

    def subgoals(self) -> Sequence[Subgoal]:
        return [read() for read in self._subgoals]

    def close(self) -> None:
        self._env.close()

    def _sample(self) -> None:
        data = self.data
        for name in _POSE_ARRAYS:
            getattr(self._sampled, name)[:] = getattr(data, name)
        turn = self._axis_angle(data.xquat[self._hand, [1, 2, 3, 0]])
        state = np.concatenate([data.site_xpos[self._grip], turn, data.qpos[self._fingers]])
        poses = np.hstack([data.xpos[self._things], data.xquat[self._things]]).ravel()
        self.observation = np.zeros(JOINTS.stop)
        self.observation[: len(STATE_NAMES)] = state.astype(self.spec.dtype)
        self.observation[POSES][: len(poses)] = poses
        self.observation[JOINTS][: len(self._joints)] = data.qpos[self._joints]
