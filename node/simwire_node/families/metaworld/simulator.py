"""The one class that owns a native env, with its MuJoCo model and data."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_bus.errors import SimwireError
from simwire_node.families.metaworld._geometry import SubgoalReader, read_geometry
from simwire_node.families.metaworld.catalog import ACTIONS
from simwire_node.mujoco.simulator import MujocoSimulator, MujocoState
from simwire_node.spec.camera import Camera
from simwire_node.spec.simulator import EpisodeSpec, Subgoal, Transition

TICKS_PER_CONTROL = 5
_STALE_M = 0.001
_OBJECTS, _OBJECTS_BEFORE = slice(4, 18), slice(22, 36)


class MetaWorld(MujocoSimulator):
    """A Meta-World env as a simulator.

    `begin` puts the built env in the episode's initial state, and returns the native observation.
    The native constants are checked before it, so a track that changes one does it there. `details` go into the
    evidence. `success` is what the last control said: straight after a reset, Meta-World would read stale positions.
    """

    task_index: int
    """In an env of a multi-task benchmark: the place of the 1 in the one-hot vector that Meta-World would append."""

    def __init__(
        self, spec: EpisodeSpec, env: Any, begin: Callable[[], Any], owner: Any = None, **details: Any
    ) -> None:
        super().__init__(spec)
        self._wrapped, self._begin, self._owner, self._details = env, begin, owner or env, details
        self.env = env.unwrapped
        self.model, self.data = self.env.model, self.env.data
        self._first_data: Any = None
        self.last_action: NDArray[Any] = np.array(ACTIONS.hold, spec.dtype)

    def reset(self) -> dict[str, Any]:
        self._check_constants()
        self.observation = self._begin()
        self._first_data, self._subgoal = None, SubgoalReader(self)
        return {"goal": self.goal, **self._details}

    def step(self, action: ArrayLike) -> Transition:
        """One native control, in the track's dtype: 5 ticks of 2.5 ms."""
        self.last_action = np.array(action, dtype=self.spec.dtype)
        self.observation, reward, terminated, truncated, info = self._wrapped.step(self.last_action.copy())
        self.success = bool(info["success"] == 1)
        return Transition(float(reward), self.success, TICKS_PER_CONTROL, bool(terminated), bool(truncated))

    @property
    def goal(self) -> list[float]:
        """The native random vector that placed the objects and the goal."""
        return [float(value) for value in self.env._last_rand_vec]

    @property
    def current_data(self) -> Any:
        """The data with every pose up to date, to be read only.

        Meta-World's reset moves bodies and goal markers, and only the first control computes their poses. Until then
        this is a copy in which they are computed, since doing so in place would change the physics.
        """
        if self.env.curr_path_length > 0:
            return self.data
        if self._first_data is None:
            self._first_data = copy.copy(self.data)
            mujoco.mj_forward(self.model, self._first_data)
        return self._first_data

    @property
    def has_stale_bodies(self) -> bool:
        """Whether `data`, and so the native observation, has a body where it no longer is."""
        return bool(np.abs(self.current_data.xpos - self.data.xpos).max() >= _STALE_M)

    def geometry(self) -> dict[str, Any]:
        return read_geometry(self)

    def subgoals(self) -> Sequence[Subgoal]:
        return [self._subgoal.read(self)]

    def close(self) -> None:
        self._owner.close()

    def _check_constants(self) -> None:
        env = self.env
        constants = {
            "lowest action": (env.action_space.low.tolist(), list(ACTIONS.lows)),
            "highest action": (env.action_space.high.tolist(), list(ACTIONS.highs)),
            "timestep": (self.model.opt.timestep, 0.0025),
            "frame skip": (env.frame_skip, TICKS_PER_CONTROL),
            "action scale": (env.action_scale, 0.01),
            "horizon": (env.max_path_length, 500),
        }
        for name, (found, expected) in constants.items():
            if found != expected:
                raise SimwireError(f"the {name} of {self.task} is {found}, and the protocol needs {expected}")


class UpToDateMetaWorld(MetaWorld):
    """A MetaWorld that is shown as it stands after its reset, and not as Meta-World last computed it."""

    _first_objects: NDArray[np.float64] | None = None
    """The objects' part of the first observation, where Meta-World's own is out of date."""

    def reset(self) -> dict[str, Any]:
        details = super().reset()
        if self.has_stale_bodies:
            env = object.__new__(type(self.env))  # copying an env would build a new one
            vars(env).update(vars(self.env), data=self.current_data)
            self._first_objects = env._get_curr_obs_combined_no_goal()[_OBJECTS]
        return details

    def snapshot(self, cameras: Sequence[Camera]) -> MujocoState:
        return MujocoState(self.model, self.current_data)

    @property
    def current_observation(self) -> NDArray[np.float64]:
        """The native observation, in which the first two have the objects' true initial poses."""
        observation, controls = self.observation.copy(), self.env.curr_path_length
        if self._first_objects is not None and controls <= 1:
            observation[_OBJECTS_BEFORE] = self._first_objects
            if controls == 0:
                observation[_OBJECTS] = self._first_objects
        return observation
