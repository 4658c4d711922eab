"""A NodeVectorEnv as a VecEnv of stable-baselines3, which takes no vector env of Gymnasium's."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from simwire_client.gym._env import Info
from simwire_client.gym._vector import NodeVectorEnv


class NodeVecEnv(VecEnv):  # type: ignore[misc]
    """An env that ends is reset within the same step, and its info has the `terminal_observation`."""

    def __init__(self, vector: NodeVectorEnv) -> None:
        self._vector = vector
        super().__init__(vector.num_envs, vector.single_observation_space, vector.single_action_space)

    def reset(self) -> Any:
        self.reset_infos = [
            *self._vector.reset_each(dict(enumerate(zip(self._seeds, self._options, strict=True)))).values()
        ]
        self._reset_seeds()
        self._reset_options()
        return self._vector.observations()

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, Any, Any, list[Info]]:
        observations, rewards, terminated, truncated, infos = zip(*self._vector.step_each(self._actions), strict=True)
        dones = np.logical_or(terminated, truncated)
        for i, info in enumerate(infos):
            info["TimeLimit.truncated"] = truncated[i]
            if dones[i]:
                info["terminal_observation"] = observations[i]
        for i, info in self._vector.reset_each(dict.fromkeys(np.flatnonzero(dones).tolist(), (None, None))).items():
            self.reset_infos[i] = info
        return self._vector.observations(), np.array(rewards, np.float32), dones, list(infos)

    def close(self) -> None:
        self._vector.close()

    def get_images(self) -> list[Any]:
        return list(self._vector.render())

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._vector.envs[i], attr_name) for i in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        for i in self._get_indices(indices):
            setattr(self._vector.envs[i], attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
