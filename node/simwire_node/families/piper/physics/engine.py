"""A model with its data, moved one control at a time."""

import ctypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from simwire_bus.errors import SimwireError
from simwire_node.families.piper.physics import _kernels
from simwire_node.families.piper.set_ups import Gains
from simwire_node.kernels import load_kernels

Names = str | tuple[str, ...]
"""One body or several. Each stands for itself and for all the bodies beneath it."""

_LIBRARY = ctypes.CDLL(str(next(Path(mujoco.__file__).parent.rglob("libmujoco*"))))
_FUNCTIONS = [ctypes.cast(getattr(_LIBRARY, name), ctypes.c_void_p).value for name in _kernels.FUNCTIONS]
_STATE = mujoco.mjtState.mjSTATE_INTEGRATION
_MOST_TICKS = 62
_FAST_TURN = 0.2  # radians in a physics step
_MUTABLE = ("geom_rgba", "geom_contype", "geom_conaffinity", "body_contype", "body_conaffinity")
"""What a task may change in its model during an episode."""


class ContactSummary(NamedTuple):
    """The contacts between two sets of bodies during the last control."""

    ever: bool
    """At any of its physics steps."""
    now: bool
    """At the last."""
    throughout: bool
    force: float
    """The sum of their normal forces, in newtons, as a mean over the control."""
    ticks_since: int
    """Physics steps of this control since the last contact: all of them if there was none."""
    ticks_before: int
    """And those before its first contact."""


class Engine:
    """Between controls, the data's poses, velocities and contacts are those of the present state."""

    def __init__(
        self,
        model: Any,
        arms: Sequence[str],
        gains: Gains,
        hz: int,
        top_speed: float,
        follows: Sequence[tuple[str, str, float]],
    ) -> None:
        load_kernels(__name__.rpartition(".")[0])
        data = mujoco.MjData(model)
        self.model, self.data, self.ticks = model, data, round(1 / (hz * model.opt.timestep))
        if self.ticks > _MOST_TICKS or abs(self.ticks * hz * model.opt.timestep - 1) > 1e-9:
            raise ValueError(f"a control at {hz} Hz must be a whole number of physics steps, up to {_MOST_TICKS}")
        self._steps, self._forces = np.zeros((model.nbody,) * 2, np.int64), np.zeros((model.nbody,) * 2)
        places = np.array([_places(model, arm) for arm in arms], np.int64)
        coupled = [(model.actuator(name).id, model.joint(joint).qposadr[0], gain) for name, joint, gain in follows]
        self.follows = np.array(coupled, np.float64).reshape(-1, 3)
        limits = float(top_speed), model.actuator_ctrlrange
        motion = data.qpos, data.qvel, data.ctrl, data.qfrc_bias, data.qM
        self._arguments = (
            self.ticks,
            np.array([*_FUNCTIONS, model._address, data._address, data.energy.ctypes.data], np.int64),
            (places, _gain_table(gains), model.jnt_range, model.dof_Madr, data.body("mount").xmat, *limits),
            (*motion, data.xanchor, data.xaxis, data.site_xpos, data.site_xmat),
            self.follows,
            (model.geom_bodyid, self._steps, self._forces),
            np.empty((len(arms), 12)),
            np.empty((5, 6, 6)),
        )
        self._warnings, self._size = data.warning.number, 7 * len(arms)
        self._spins, self._fast_spin = _tumbling_dofs(model), _FAST_TURN / model.opt.timestep
        self._sets: dict[tuple[Names, Names], NDArray[np.int64]] = {}
        self._untouched = ContactSummary(False, False, False, 0.0, self.ticks, self.ticks)

    def run(self, action: NDArray[np.float64]) -> None:
        if action.shape != (self._size,):
            raise SimwireError(f"an action has {self._size} numbers here, not the shape {action.shape}")
        if self._spins.size and np.abs(self.data.qvel[self._spins]).max() > self._fast_spin:
            self._run_tumbling(action)
        else:
            _kernels.run_control(action, *self._arguments)
        if any(self._warnings.tolist()):
            warning = mujoco.mjtWarning(int(self._warnings.argmax()))
            raise SimwireError(f"the physics can no longer be trusted: MuJoCo gave the warning {warning.name}")

    def _run_tumbling(self, action: NDArray[np.float64]) -> None:
        """The quick integrator leaves out gyroscopic forces' derivatives, so a fast tumble would grow without bound."""
        usual, self.model.opt.integrator = self.model.opt.integrator, mujoco.mjtIntegrator.mjINT_IMPLICIT
        _kernels.run_control(action, *self._arguments)
        self.model.opt.integrator = usual

    def refresh(self) -> None:
        """Bring poses, velocities and contacts up to date, after the state was written to."""
        mujoco.mj_step1(self.model, self.data)

    def touch(self, first: Names, second: Names = "world", but: Names = ()) -> ContactSummary:
        """`second` is everything by default, `first` included. `but` takes bodies out of it."""
        when, force = _kernels.contact_between(self._steps, self._forces, self.bodies(first), self.bodies(second, but))
        if not when:
            return self._untouched
        since = self.ticks - when.bit_length()
        return ContactSummary(
            True, not since, when.bit_count() == self.ticks, force, since, (when & -when).bit_length() - 1
        )

    def touchers(self, names: Names) -> list[str]:
        """The bodies that touched these at any physics step of the last control."""
        touched = self._steps[self.bodies(names)].any(axis=0)
        return [self.model.body(body).name for body in np.flatnonzero(touched)]

    def bodies(self, names: Names, but: Names = ()) -> NDArray[np.int64]:
        found = self._sets.get((names, but))
        if found is None:
            found = self._sets[names, but] = np.array(sorted(self._beneath(names) - self._beneath(but)), np.int64)
        return found

    def state(self) -> list[NDArray[Any]]:
        """Copies of all that decides what happens next, and of the last control's contacts."""
        numbers = np.empty(mujoco.mj_stateSize(self.model, _STATE))
        mujoco.mj_getState(self.model, self.data, numbers, _STATE)
        return [numbers, *(array.copy() for array in self._other_state())]

    def restore(self, state: Sequence[NDArray[Any]]) -> None:
        mujoco.mj_setState(self.model, self.data, state[0], _STATE)
        for array, saved in zip(self._other_state(), state[1:], strict=True):
            array[:] = saved
        self.refresh()

    def _other_state(self) -> list[NDArray[Any]]:
        return [self._steps, self._forces, self._warnings, *(getattr(self.model, name) for name in _MUTABLE)]

    def _beneath(self, names: Names) -> set[int]:
        found = {self.model.body(name).id for name in ((names,) if isinstance(names, str) else names)}
        for body, parent in enumerate(self.model.body_parentid.tolist()):
            if parent in found:
                found.add(body)
        return found


def _places(model: Any, arm: str) -> list[int]:
    """The indices of an arm's first joint, of its position, speed and motor, and of the grip point."""
    joint = model.joint(f"{arm}_joint1")
    return [joint.id, joint.qposadr[0], joint.dofadr[0], model.actuator(joint.name).id, model.site(f"{arm}_grip").id]


def _gain_table(gains: Gains) -> NDArray[np.float64]:
    """A row for moving and one for turning: the scale, the stiffness and the damping."""
    rows = (gains.move, gains.stiffness), (gains.turn, gains.turning_stiffness or gains.stiffness)
    return np.array([(scale, kp, 2 * gains.damping_ratio * np.sqrt(kp)) for scale, kp in rows])


def _tumbling_dofs(model: Any) -> NDArray[np.int64]:
    """The three turning speeds of each free body that is not as easy to turn about one axis as about another."""
    inertias = model.body_inertia[model.jnt_bodyid]
    tumbles = (model.jnt_type == mujoco.mjtJoint.mjJNT_FREE) & (inertias.max(axis=1) > 1.001 * inertias.min(axis=1))
    tumbles &= model.opt.integrator == mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    return np.add.outer(model.jnt_dofadr[tumbles], [3, 4, 5]).astype(np.int64).ravel()
