"""The plus-privileged track in the agent's own process, with no node and no evidence."""

import os
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_bus._actions import read_chunk
from simwire_bus._errors import SimwireError, UsageError
from simwire_bus._files import user_path
from simwire_node._runtime import check_pins
from simwire_node._track import ACTION_HIGH, ACTION_LOW, ACTION_SIZE
from simwire_node._tracks.plus import PRIVILEGED
from simwire_node._trajectory import write_trajectory
from simwire_pins._catalog import canonical_name

if TYPE_CHECKING:
    from simwire_node._simulator import Simulator

Observation = NDArray[np.float64]


class PrivilegedEnv(gym.Env[Observation, ArrayLike]):
    """A task's frozen MetaWorld+ instance, as `simwire grade` replays it.

    The observation is Meta-World's 39 values, and `info` holds the track's state fields. Actions are clipped to
    [-1, 1]. Success ends nothing, and the 500th action truncates.
    """

    def __init__(self, task: str) -> None:
        try:
            self._task = canonical_name(task)
        except ValueError as error:
            raise UsageError(str(error)) from None
        check_pins()
        self.action_space = gym.spaces.Box(ACTION_LOW, ACTION_HIGH, (ACTION_SIZE,), np.float64)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, PRIVILEGED.state["native"].shape, np.float64)
        self._simulator: Simulator | None = None
        self._actions: list[NDArray[np.float64]] = []

    @property
    def model(self) -> Any:
        """MuJoCo's MjModel. Each reset makes a new one."""
        return self._running().model

    @property
    def data(self) -> Any:
        """MuJoCo's MjData. Each reset makes a new one. What is written to it is not handed in."""
        return self._running().data

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Go back to the one initial state, whatever the seed, and forget the actions so far."""
        from simwire_node._simulator import Placement, Simulator  # only now: the pins had to be checked first

        super().reset(seed=seed)
        self.close()
        (slot,) = PRIVILEGED.layout([self._task], 1)
        callers_state = np.random.get_state()  # building seeds NumPy, which would make a random search repeat itself
        try:
            simulator = Simulator(PRIVILEGED, Placement(slot, PRIVILEGED.seed))
            simulator.reset()
        finally:
            np.random.set_state(callers_state)
        self._simulator, self._actions = simulator, []
        return simulator.observation.copy(), self._info()

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        simulator, chunk = self._running(), read_chunk(action, ACTION_SIZE)
        if len(chunk) != 1:
            raise SimwireError(f"step takes one action, not {len(chunk)}")
        if len(self._actions) == PRIVILEGED.horizon:
            raise SimwireError(f"a trajectory has at most {PRIVILEGED.horizon} actions: save it, or call reset")
        self._actions.append(np.clip(chunk[0], ACTION_LOW, ACTION_HIGH))
        reward = simulator.step(self._actions[-1]).reward
        return simulator.observation.copy(), reward, False, len(self._actions) == PRIVILEGED.horizon, self._info()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the actions since the last reset as the .npz that `simwire grade` takes."""
        file = user_path(os.fspath(path))
        if file.is_dir():
            raise UsageError(f"save takes the path of a file, such as solution.npz, and {file.resolve()} is a folder")
        file.parent.mkdir(parents=True, exist_ok=True)
        write_trajectory(file, self._task, np.array(self._actions, np.float64).reshape(-1, ACTION_SIZE))

    def close(self) -> None:
        simulator, self._simulator = self._simulator, None
        if simulator:
            simulator.close()

    def _running(self) -> "Simulator":
        if self._simulator is None:
            raise SimwireError("call reset first")
        return self._simulator

    def _info(self) -> dict[str, Any]:
        simulator = self._running()
        state = {name: np.array(field.read(simulator), np.float64) for name, field in PRIVILEGED.state.items()}
        return {**state, "success": simulator.success}
