"""Handles that read and place one body, joint or arm, in world frame and SI units. Quaternions are (w, x, y, z).

An array that is an attribute is a view, which follows the simulator. Copy it to keep a value.
"""

import math
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_node.families.piper.physics.engine import Engine, Names

Vector = NDArray[np.float64]
_BODY, _SITE = int(mujoco.mjtObj.mjOBJ_BODY), int(mujoco.mjtObj.mjOBJ_SITE)


class Contact(NamedTuple):
    """A contact of a thing with the body `other`. Its place, and the way that it pushes, are in the thing's frame."""

    other: str
    pos: Vector
    push: Vector


class Handle:
    """It has no state of its own, so a saved state shares it."""

    def __init__(self, engine: Engine, name: str) -> None:
        self._engine, self.name = engine, name

    def __deepcopy__(self, _memo: Any) -> "Handle":
        return self


class _Moving(Handle):
    pos: Vector
    quat: Vector
    mat: Vector
    """Its columns are the frame's own axes."""
    _object: tuple[int, int]

    @property
    def velocity(self) -> Vector:
        return self._motion()[3:]

    @property
    def angular_velocity(self) -> Vector:
        return self._motion()[:3]

    @property
    def speed(self) -> float:
        return math.hypot(*self._motion().tolist()[3:])

    @property
    def spin(self) -> float:
        return math.hypot(*self._motion().tolist()[:3])

    def slower_than(self, speed: float, spin: float = math.inf) -> bool:
        motion = self._motion().tolist()
        return math.hypot(*motion[3:]) < speed and math.hypot(*motion[:3]) < spin

    def to_world(self, points: ArrayLike) -> Vector:
        """One point of its own frame, or a row for each."""
        world: Vector = self.pos + (np.asarray(points, np.float64)[..., None, :] * self.mat).sum(axis=-1)
        return world

    def to_local(self, points: ArrayLike) -> Vector:
        local: Vector = ((np.asarray(points) - self.pos)[..., None] * self.mat).sum(axis=-2)
        return local

    def quat_to_local(self, quat: Vector) -> Vector:
        inverse, local = np.empty(4), np.empty(4)
        mujoco.mju_negQuat(inverse, self.quat)
        mujoco.mju_mulQuat(local, inverse, quat)
        return local

    def _motion(self) -> Vector:
        motion = np.empty(6)
        mujoco.mj_objectVelocity(self._engine.model, self._engine.data, *self._object, motion, 0)
        return motion


class Body(_Moving):
    """A body. Its velocity is that of its centre of mass."""

    def __init__(self, engine: Engine, name: str) -> None:
        super().__init__(engine, name)
        body = engine.data.body(name)
        self.pos, self.mat, self._object = body.xpos, body.xmat.reshape(3, 3), (_BODY, body.id)
        self.quat = body.xquat

    def contacts(self) -> list[Contact]:
        """Those of the present state."""
        model, contact, found = self._engine.model, self._engine.data.contact, []
        bodies = model.geom_bodyid[contact.geom]
        for index, side in np.argwhere(bodies == self._object[1]).tolist():
            push = (contact.frame[index, :3, None] * self.mat).sum(axis=0) * (1 if side else -1)
            found.append(Contact(model.body(bodies[index, 1 - side]).name, self.to_local(contact.pos[index]), push))
        return found

    def place(self, pos: ArrayLike, quat: ArrayLike = (1, 0, 0, 0), velocity: ArrayLike = (0, 0, 0)) -> None:
        """Write the state of a free or a mocap body: at the start, for what a task defines as driven, and in tests."""
        body, data = self._engine.model.body(self.name), self._engine.data
        if (mocap := body.mocapid[0]) >= 0:
            data.mocap_pos[mocap], data.mocap_quat[mocap] = pos, quat
        else:
            joint = data.joint(body.jntadr[0])
            joint.qpos[:3], joint.qpos[3:], joint.qvel[:3], joint.qvel[3:] = pos, quat, velocity, 0
        self._engine.refresh()


class Joint(Handle):
    """A hinge or a slide."""

    def __init__(self, engine: Engine, name: str) -> None:
        super().__init__(engine, name)
        joint = engine.data.joint(name)
        self._qpos, self._qvel = joint.qpos, joint.qvel

    @property
    def value(self) -> float:
        return float(self._qpos[0])

    @property
    def rate(self) -> float:
        return float(self._qvel[0])

    def place(self, value: float, rate: float = 0.0) -> None:
        self._qpos[0], self._qvel[0] = value, rate
        self._engine.refresh()


class PiperArm(_Moving):
    """Its pose and velocity are those of the point between the fingertips. z is out of the hand, and y across it."""

    def __init__(self, engine: Engine, name: str) -> None:
        super().__init__(engine, name)
        data, first, site = engine.data, engine.model.joint(f"{name}_joint1"), engine.data.site(f"{name}_grip")
        self.pos, self.mat, self._object = site.xpos, site.xmat.reshape(3, 3), (_SITE, site.id)
        self.quat = data.body(f"{name}_hand").xquat
        self.base: Vector = data.body(name).xpos
        self.joint_pos: Vector = data.qpos[first.qposadr[0] :][:6]
        self.joint_vel: Vector = data.qvel[first.dofadr[0] :][:6]
        self.fingers = f"{name}_finger1", f"{name}_finger2"
        self._slides, self._target = data.qpos[first.qposadr[0] :][6:8], data.actuator(self.fingers[0]).ctrl

    @property
    def opening(self) -> float:
        """Metres between the fingers."""
        return float(self._slides[0] + self._slides[1])

    @property
    def wanted_opening(self) -> float:
        """What the last action asked for."""
        return 2 * float(self._target[0])

    def pinches(self, names: Names) -> bool:
        """Whether both fingers touched it during the last control."""
        return self._engine.touch(self.fingers[0], names).ever and self._engine.touch(self.fingers[1], names).ever

    def place(self, joint_pos: ArrayLike, opening: float = 0.1) -> None:
        """Write the arm's state: at the start, and in tests."""
        self.joint_pos[:], self.joint_vel[:], self._slides[:] = joint_pos, 0, opening / 2
        for finger in self.fingers:
            self._engine.data.actuator(finger).ctrl = opening / 2
        self._engine.refresh()
