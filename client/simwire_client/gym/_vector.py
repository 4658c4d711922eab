"""Several development nodes as one Gymnasium vector env. They compute at the same time."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array

from simwire_bus.errors import UsageError
from simwire_client.gym._env import Info, NodeEnv, Stepped

OneOrEach = str | Sequence[str] | None


def read_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    """One of Gymnasium's, also by its name in any spelling."""
    named = {each.value.lower(): each for each in AutoresetMode}
    if isinstance(mode, AutoresetMode):
        return mode
    if (word := "".join(filter(str.isalpha, str(mode))).lower()) not in named:
        raise UsageError(f"autoreset_mode is {mode!r}, and must be next_step, same_step or disabled")
    return named[word]


class NodeVectorEnv(VectorEnv[Any, Any, Any]):
    """One NodeEnv for each of `endpoints`. `key` and `task` are one for all, or one for each.

    Every node is sent its request before any reply is awaited. Ended envs are reset as in Gymnasium's SyncVectorEnv.
    """

    def __init__(
        self,
        endpoints: Sequence[str] = (),
        key: OneOrEach = None,
        *,
        task: OneOrEach | Sequence[Sequence[str]] = None,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        count = 0 if isinstance(endpoints, str) else len({endpoint.strip() for endpoint in endpoints})
        if not count or count != len(endpoints) or num_envs not in (1, count):
            raise UsageError("each env needs a node of its own: give endpoints as a list of different ones, one each")
        self.num_envs, self._mode = count, read_autoreset_mode(autoreset_mode)
        with ExitStack() as stack:
            self.envs: list[NodeEnv] = [
                stack.enter_context(NodeEnv(endpoint, own_key, task=own_task, **options))
                for endpoint, own_key, own_task in zip(
                    endpoints, self._for_each_env(key), self._for_each_env(task), strict=True
                )
            ]
            first = self.envs[0]
            forms = [(env.observation_space, env.action_space, env.has_reward) for env in self.envs]
            if any(form != forms[0] for form in forms):
                raise UsageError(
                    "the envs must be of one track, with tasks of the same actions and observations, "
                    "and either all keys or none must be tokens"
                )
            self._cleanup = stack.pop_all()
        self.has_reward, self.render_mode = first.has_reward, first.render_mode
        self.metadata = {**first.metadata, "autoreset_mode": self._mode}
        self.single_observation_space, self.single_action_space = first.observation_space, first.action_space
        self.observation_space = batch_space(first.observation_space, count)
        self.action_space = batch_space(first.action_space, count)
        self._ended = [False] * count
        self._observations: list[Any] = [None] * count

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, Info]:
        """Reset every env, or those of `options["reset_mask"]`. An integer seeds env i with seed + i."""
        if isinstance(seed, (int, np.integer)):
            seed = [int(seed) + i for i in range(self.num_envs)]
        seeds, options = self._for_each_env(seed), dict(options or {})
        chosen = np.flatnonzero(self._for_each_env(options.pop("reset_mask", [True] * self.num_envs))).tolist()
        infos = self.reset_each({i: (seeds[i], options) for i in chosen})
        return self.observations(), self._merged(infos.items())

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        _, rewards, terminated, truncated, infos = zip(*self.step_each(actions), strict=True)
        told = list(enumerate(infos))
        if self._mode is AutoresetMode.SAME_STEP and any(self._ended):
            ended = np.flatnonzero(self._ended).tolist()
            for i in ended:
                told[i] = (i, {"final_obs": self._observations[i], "final_info": _mergeable(infos[i])})
            told += self.reset_each(dict.fromkeys(ended, (None, None))).items()
        return self.observations(), np.array(rewards), np.array(terminated), np.array(truncated), self._merged(told)

    def render(self) -> Any:
        return tuple(env.render() for env in self.envs)

    def close_extras(self, **_: Any) -> None:
        self._cleanup.close()

    def reset_each(self, resets: dict[int, tuple[int | None, dict[str, Any] | None]]) -> dict[int, Info]:
        """Reset these envs, each with its seed and its options, and return their infos."""
        begun = {i: self.envs[i].begin_reset(seed=seed, options=options) for i, (seed, options) in resets.items()}
        infos = {}
        for i, finish in begun.items():
            (self._observations[i], infos[i]), self._ended[i] = finish(), False
        return infos

    def step_each(self, actions: Any) -> list[Stepped]:
        """Each env's own result. If any action is invalid, no env moves."""
        if len(actions) != self.num_envs:
            raise UsageError(f"step needs an action for each of {self.num_envs} envs, and got {len(actions)}")
        resets = self._mode is AutoresetMode.NEXT_STEP
        read = [
            None if ended and resets else env.read_action(action)
            for env, action, ended in zip(self.envs, actions, self._ended, strict=True)
        ]
        begun = [
            _reset_as_step(env) if action is None else env.begin_step(action)
            for env, action in zip(self.envs, read, strict=True)
        ]
        results = [finish() for finish in begun]
        self._observations = [result[0] for result in results]
        self._ended = [result[2] or result[3] for result in results]
        return results

    def observations(self) -> Any:
        """Each env's latest, as a new batch."""
        space = self.single_observation_space
        return concatenate(space, self._observations, create_empty_array(space, self.num_envs, np.empty))

    def _for_each_env(self, value: Any) -> list[Any]:
        values = [value] * self.num_envs if value is None or isinstance(value, str) else list(value)
        if len(values) != self.num_envs:
            raise UsageError(
                f"keys, tasks, seeds and masks must be one, or a list of {self.num_envs}, not of {len(values)}"
            )
        return values

    def _merged(self, infos: Iterable[tuple[int, Info]]) -> Info:
        merged: Info = {}
        for i, info in infos:
            merged = self._add_info(merged, _mergeable(info), i)
        return merged


def _reset_as_step(env: NodeEnv) -> Callable[[], Stepped]:
    reply = env.begin_reset()

    def finish() -> Stepped:
        observation, info = reply()
        return observation, 0.0, False, False, info

    return finish


def _mergeable(info: Info) -> Info:
    """Gymnasium would stack the arrays whose lengths vary."""
    if "state" not in info:
        return info
    return info | {"state": {name: array.tolist() for name, array in info["state"].items()}}
