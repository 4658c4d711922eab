"""An agent that was trained in a Gymnasium env, as a policy. It imports neither Gymnasium nor stable-baselines3."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simwire_bus.errors import UsageError
from simwire_bus.stored.contracts import ActionContract, TaskSpec
from simwire_bus.wire.actions import as_lists, read_chunk
from simwire_bus.wire.messages import Description
from simwire_client.flat import FlatLayout


class AgentPolicy:
    """It shows the agent what the env would, and clips its actions as the env would."""

    def __init__(self, agent: Any, *, deterministic: bool = True) -> None:
        self.agent, self._deterministic = agent, deterministic
        self._predicts = _predicts(agent)
        self._one_hot: Mapping[str, int] = {}
        self._task_specs: dict[int, TaskSpec] = {}
        self._memories: dict[int, Any] = {}
        """Each env's recurrent state, from the second step of its episode."""
        self._remembers = True
        """Until the agent shows that it does not."""

    def attach(self, node: Description) -> None:
        """Take the node's description, and refuse an agent that was trained on another track's observations."""
        self._one_hot = node.get("one_hot", {})
        if not (self._one_hot and (space := getattr(self.agent, "observation_space", None)) is not None):
            return
        layout = FlatLayout(node["observation"], self._one_hot)
        if not layout.cameras and space.shape != (length := sum(layout.lengths.values()),):
            raise UsageError(
                f"the agent takes observations of shape {space.shape}, and on the {node['track']} track they have "
                f"{length} values. Evaluate it with the track and the set of tasks that its env was made with."
            )

    def reset(self, task_spec: TaskSpec, env: int = 0) -> None:
        self._task_specs[env] = task_spec
        self._memories.pop(env, None)

    def act(self, observation: Mapping[str, Any], info: Mapping[str, Any]) -> Any:
        return self.act_batch([observation], [info])[0]

    def act_batch(self, observations: Sequence[Mapping[str, Any]], infos: Sequence[Mapping[str, Any]]) -> list[Any]:
        envs = [info.get("env", 0) for info in infos]
        shown = [self._shown(observation, env) for observation, env in zip(observations, envs, strict=True)]
        if not self._predicts:
            actions = list(map(self.agent, shown))
        elif self._remembers or len(shown) == 1:
            actions = list(map(self._predict_one, shown, envs))
        else:
            actions, _ = self.agent.predict(self._normalized(_stacked(shown)), deterministic=self._deterministic)
        return [
            self._flat(action) if "raw" in observation else _clipped(action, self._task_specs[env]["action"])
            for action, observation, env in zip(actions, observations, envs, strict=True)
        ]

    def _flat(self, action: Any) -> Any:
        """`predict` gives one action in its space's shape, whose rows would otherwise be taken for a chunk."""
        return np.ravel(action) if self._predicts else action

    def _shown(self, observation: Mapping[str, Any], env: int) -> Any:
        if "raw" in observation:
            return observation["raw"]
        return FlatLayout(self._task_specs[env]["observation"], self._one_hot).flatten(observation)

    def _predict_one(self, shown: Any, env: int) -> Any:
        memory = {"state": self._memories.get(env), "episode_start": np.array([env not in self._memories])}
        action, state = self.agent.predict(self._normalized(shown), **memory, deterministic=self._deterministic)
        self._memories[env], self._remembers = state, state is not None
        return action

    def _normalized(self, shown: Any) -> Any:
        """A model that was trained under VecNormalize leaves that step to its caller."""
        normalizer = getattr(self.agent, "get_vec_normalize_env", lambda: None)()
        return normalizer.normalize_obs(shown) if normalizer else shown


def as_policy(agent: Any, *, deterministic: bool = True) -> AgentPolicy:
    """The policy of an agent that was trained in `make_env` or `make_vec`, for `evaluate` or as a factory's result.

    `agent` is a function from one of the env's observations to an action, or an object with stable-baselines3's
    `predict`, to which `deterministic` is passed. Such an object needs this call only to sample its actions.
    """
    if inspect.isclass(agent) or not (_predicts(agent) or callable(agent)):
        raise UsageError(
            f"{type(agent).__name__} is no agent: pass a function from an observation to an action, or an object with "
            "predict(observation, state, episode_start, deterministic)"
        )
    return AgentPolicy(agent, deterministic=deterministic)


def adapted(model: Any) -> Any:
    """An object with stable-baselines3's `predict` and no `act` as a policy. Anything else comes back as it is."""
    acts = hasattr(model, "act") or hasattr(model, "act_batch")
    return AgentPolicy(model) if not acts and _predicts(model) else model


def _predicts(agent: Any) -> bool:
    predict = getattr(agent, "predict", None)
    return inspect.ismethod(predict) and {"episode_start", "deterministic"} <= {*inspect.signature(predict).parameters}


def _stacked(shown: Sequence[Any]) -> Any:
    if isinstance(shown[0], Mapping):
        return {key: np.stack([each[key] for each in shown]) for key in shown[0]}
    return np.stack(shown)


def _clipped(action: Any, contract: ActionContract) -> Any:
    return np.clip(read_chunk(as_lists(action), contract["size"]), contract["low"], contract["high"])
