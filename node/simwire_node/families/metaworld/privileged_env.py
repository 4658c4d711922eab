"""The plus-privileged track in the agent's own process, with no node and no evidence."""

import importlib
import os
from typing import TYPE_CHECKING, Any, cast

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_bus.errors import SimwireError
from simwire_bus.stored.files import user_path
from simwire_bus.stored.run import Settings
from simwire_bus.stored.trajectory import write_trajectory
from simwire_bus.wire.actions import read_chunk
from simwire_bus.wire.messages import Observation, Step
from simwire_node.episode.offline import Player
from simwire_node.families.metaworld import FAMILY
from simwire_node.families.metaworld.catalog import ACTIONS
from simwire_node.families.metaworld.tracks.plus import INSTANCES, PRIVILEGED
from simwire_node.spec.resolve import resolve

if TYPE_CHECKING:
    from simwire_node.mujoco.simulator import MujocoSimulator

Native = NDArray[np.float64]
_SIZE, _HORIZON = len(ACTIONS.columns), PRIVILEGED.clock.horizon


class PrivilegedEnv(gym.Env[Native, ArrayLike]):
    """A task's frozen MetaWorld+ instance, as `simwire grade` replays it.

    The observation is Meta-World's 39 values, and `info` holds the track's state fields. Actions are clipped to
    [-1, 1]. Success ends nothing, and the 500th action truncates.
    """

    def __init__(self, task: str) -> None:
        self._task = FAMILY.catalog.canonical_name(task)
        FAMILY.check_pin()
        importlib.import_module("mujoco")  # with the caller's GL backend, where a node would load it with none
        self._player = Player(resolve(Settings(track=PRIVILEGED.name, tasks=self._task)), pixels=False)
        self.action_space = gym.spaces.Box(np.array(ACTIONS.lows), np.array(ACTIONS.highs), dtype=np.float64)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (39,), np.float64)
        self._actions: list[Native] = []

    @property
    def model(self) -> Any:
        """MuJoCo's MjModel. Each reset makes a new one."""
        return cast("MujocoSimulator", self._player.simulator).model

    @property
    def data(self) -> Any:
        """MuJoCo's MjData. Each reset makes a new one. What is written to it is not handed in."""
        return cast("MujocoSimulator", self._player.simulator).data

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Native, dict[str, Any]]:
        """Go back to the one initial state, whatever the seed, and forget the actions so far."""
        super().reset(seed=seed)
        callers_state = np.random.get_state()  # building seeds NumPy, which would make a random search repeat itself
        try:
            observation, self._actions = self._player.begin(), []
        finally:
            np.random.set_state(callers_state)
        return observation["state"]["native"].copy(), self._info(observation)

    def step(self, action: ArrayLike) -> tuple[Native, float, bool, bool, dict[str, Any]]:
        chunk = np.clip(read_chunk(action, _SIZE), ACTIONS.low, ACTIONS.high)
        if len(chunk) != 1:
            raise SimwireError(f"step takes one action, not {len(chunk)}")
        if len(self._actions) == _HORIZON:
            raise SimwireError(f"a trajectory has at most {_HORIZON} actions: save it, or call reset")
        seen, _, reward = self._player.call(Step(episode="", seq=0, actions=chunk))
        assert seen is not None
        self._actions.append(chunk[0])
        return seen["state"]["native"].copy(), reward, False, len(self._actions) == _HORIZON, self._info(seen)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the actions since the last reset as the .npz that `simwire grade` takes."""
        actions = np.array(self._actions, np.float64).reshape(-1, _SIZE)
        write_trajectory(user_path(os.fspath(path)), actions, INSTANCES[self._task])

    def close(self) -> None:
        self._player.close()

    def _info(self, observation: Observation) -> dict[str, Any]:
        return {**observation["state"], "success": self._player.simulator.success}
