"""Several development nodes as one Gymnasium vector env. They compute at the same time."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array

from simwire_bus.errors import UsageError
from simwire_client.gym._env import NodeEnv

OneOrEach = str | Sequence[str] | None


class NodeVectorEnv(VectorEnv[Any, Any, Any]):
    """One NodeEnv for each of `endpoints`. `key` and `task` are one for all, or one for each.

    The step after an episode's end resets that env, and ignores its action.
    """

    def __init__(
        self,
        endpoints: Sequence[str] = (),
        key: OneOrEach = None,
        *,
        task: OneOrEach = None,
        num_envs: int = 1,
        **options: Any,
    ) -> None:
        count = 0 if isinstance(endpoints, str) else len({endpoint.strip() for endpoint in endpoints})
        if not count or count != len(endpoints) or num_envs not in (1, count):
            raise UsageError("each env needs a node of its own: give endpoints as a list of different ones, one each")
        self.num_envs = count
        with ExitStack() as stack:
            self._envs: list[NodeEnv] = [
                stack.enter_context(NodeEnv(endpoint, own_key, task=own_task, **options))
                for endpoint, own_key, own_task in zip(
                    endpoints, self._for_each_env(key), self._for_each_env(task), strict=True
                )
            ]
            first = self._envs[0]
            forms = [(env.observation_space, env.action_space, env.has_reward) for env in self._envs]
            if any(form != forms[0] for form in forms):
                raise UsageError(
                    "the nodes must serve one track, with tasks of the same actions and observations, "
                    "and either all keys or none must be tokens"
                )
            self._pool = stack.enter_context(ThreadPoolExecutor(count))
            self._cleanup = stack.pop_all()
        self.has_reward, self.render_mode = first.has_reward, first.render_mode
        self.metadata = {**first.metadata, "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space, self.single_action_space = first.observation_space, first.action_space
        self.observation_space = batch_space(first.observation_space, count)
        self.action_space = batch_space(first.action_space, count)
        self._ended = np.zeros(count, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset every env. An integer seeds the envs with seed, seed + 1, and so on."""
        seeds = self._for_each_env([seed + i for i in range(self.num_envs)] if isinstance(seed, int) else seed)
        observations, infos = self._in_parallel(lambda i: self._envs[i].reset(seed=seeds[i], options=options))
        self._ended[:] = False
        return self._batch(observations, infos)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if len(actions) != self.num_envs:
            raise UsageError(f"step needs an action for each of {self.num_envs} envs, and got {len(actions)}")

        def advance(i: int) -> tuple[Any, ...]:
            if not self._ended[i]:
                return self._envs[i].step(actions[i])
            observation, info = self._envs[i].reset()
            return observation, 0.0, False, False, info

        observations, rewards, terminated, truncated, infos = self._in_parallel(advance)
        self._ended = np.logical_or(terminated, truncated)
        batch, info = self._batch(observations, infos)
        return batch, np.array(rewards), np.array(terminated), np.array(truncated), info

    def render(self) -> Any:
        return tuple(env.render() for env in self._envs)

    def close_extras(self, **_: Any) -> None:
        self._cleanup.close()

    def _for_each_env(self, value: Any) -> list[Any]:
        values = [value] * self.num_envs if value is None or isinstance(value, str) else list(value)
        if len(values) != self.num_envs:
            raise UsageError(f"keys, tasks and seeds must be one, or a list of {self.num_envs}, not of {len(values)}")
        return values

    def _in_parallel(self, work: Callable[[int], tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        """Run `work` for each env. All finish before an error is raised, so that no socket is left in use."""
        futures = [self._pool.submit(work, i) for i in range(self.num_envs)]
        wait(futures)
        return list(zip(*(future.result() for future in futures), strict=True))

    def _batch(self, observations: Sequence[Any], infos: Sequence[dict[str, Any]]) -> tuple[Any, dict[str, Any]]:
        merged: dict[str, Any] = {}
        for i, info in enumerate(infos):
            ragged = (
                {"state": {name: array.tolist() for name, array in info["state"].items()}} if "state" in info else {}
            )
            merged = self._add_info(merged, info | ragged, i)
        space = self.single_observation_space
        return concatenate(space, observations, create_empty_array(space, self.num_envs, np.empty)), merged
