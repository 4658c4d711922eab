"""The one class that owns a native env, with its MuJoCo model and data."""

import hashlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_bus._errors import SimwireError
from simwire_bus._records import Slot
from simwire_node._track import ACTION_HIGH, ACTION_LOW, ACTION_SIZE, Track

TICKS_PER_CONTROL = 5


class Placement(NamedTuple):
    """Which episode to build, and whether to do so by the reference procedure."""

    slot: Slot
    seed: int
    literal: bool = False


@dataclass(frozen=True)
class Instance:
    """A built env. `reset` puts it in the episode's initial state and returns the native observation.

    The native constants are checked before `reset`, so a track that changes one does it there.
    `details` go into the evidence, and never to a policy.
    """

    env: Any
    reset: Callable[[], NDArray[np.float64]]
    close: Callable[[], None]
    details: dict[str, Any] = field(default_factory=dict)


class Transition(NamedTuple):
    reward: float
    success: bool
    terminated: bool
    truncated: bool


class Simulator:
    """Build it, `reset` it once, run the track's setup controls with `settle`, and then `step` it."""

    def __init__(self, track: Track, placement: Placement) -> None:
        self._instance: Instance = pkgutil.resolve_name(track.builder)(placement)
        self._dtype = np.dtype(track.action_dtype)
        self.task = placement.slot.task
        self.env = self._instance.env.unwrapped
        self.model, self.data = self.env.model, self.env.data
        self.observation: NDArray[np.float64] = np.empty(0)
        """Meta-World's latest 39 values."""
        self.last_action: NDArray[Any] = np.zeros(ACTION_SIZE, self._dtype)
        self.success = False
        """What `evaluate_state` said after the last control. Straight after a reset, it would read stale positions."""

    def reset(self) -> dict[str, Any]:
        """Go to the initial state, and return what the evidence keeps of it."""
        self._check_constants()
        self.observation = self._instance.reset()
        return {"goal": self.goal, **self._instance.details}

    def settle(self) -> Transition:
        """One setup control, which must not end the episode."""
        transition = self.step(np.zeros(ACTION_SIZE))
        if transition.success or transition.terminated or transition.truncated:
            raise SimwireError(f"initialisation error: {self.task} was over after its setup control")
        return transition

    def step(self, action: ArrayLike) -> Transition:
        """One native control, in the track's dtype: 5 ticks of 2.5 ms."""
        self.last_action = np.array(action, dtype=self._dtype)
        self.observation, reward, terminated, truncated, info = self._instance.env.step(self.last_action.copy())
        self.success = bool(info["success"] == 1)
        return Transition(float(reward), self.success, bool(terminated), bool(truncated))

    @property
    def goal(self) -> list[float]:
        """The native random vector that placed the objects and the goal."""
        return [float(value) for value in self.env._last_rand_vec]

    def state_sha256(self) -> str:
        """The SHA-256 of mjSTATE_INTEGRATION as float64 bytes."""
        kind = mujoco.mjtState.mjSTATE_INTEGRATION
        state = np.empty(mujoco.mj_stateSize(self.model, kind))
        mujoco.mj_getState(self.model, self.data, state, kind)
        return hashlib.sha256(state.tobytes()).hexdigest()

    def close(self) -> None:
        self._instance.close()

    def _check_constants(self) -> None:
        env = self.env
        constants = {
            "lowest action": (env.action_space.low.tolist(), [ACTION_LOW] * ACTION_SIZE),
            "highest action": (env.action_space.high.tolist(), [ACTION_HIGH] * ACTION_SIZE),
            "timestep": (self.model.opt.timestep, 0.0025),
            "frame skip": (env.frame_skip, TICKS_PER_CONTROL),
            "action scale": (env.action_scale, 0.01),
            "horizon": (env.max_path_length, 500),
        }
        for name, (found, expected) in constants.items():
            if found != expected:
                raise SimwireError(f"the {name} of {self.task} is {found}, and the protocol needs {expected}")
