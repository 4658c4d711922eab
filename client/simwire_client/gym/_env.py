"""One development node as a Gymnasium env."""

import os
import warnings
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium import spaces

from simwire_bus.errors import Code, Refusal, SimwireError, UsageError
from simwire_bus.stored.contracts import ObservationContract
from simwire_bus.wire.actions import read_chunk
from simwire_bus.wire.limits import ACTOR_KEY_VARIABLE, TOKEN_VARIABLE
from simwire_bus.wire.messages import Array, Describe, Description, Observation, Progress, Started, Step
from simwire_client.client import Client

_FIRST_CONTACT_SECONDS = 10.0
_TRUNCATING_REASONS = ("truncated", "horizon", "call_cap", "wall_clock")


class NodeEnv(gymnasium.Env[dict[str, Any], Array]):
    """An env on a node that `simwire serve --dev` started. It needs that node to itself.

    `key` defaults to RSI_SIM_SERVER_TOKEN, and then to SIMWIRE_ACTOR_KEY. Only the token gets reward and success.
    The spaces are those of `task`. Each reset draws one of its first `episodes` episodes under `simulator_seed`,
    which defaults to the node's training seed, so that the goals of the track's evaluation stay unseen.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 - Gymnasium reads it before it makes an env

    def __init__(
        self,
        endpoint: str | None = None,
        key: str | None = None,
        *,
        task: str | None = None,
        simulator_seed: int | None = None,
        episodes: int = 1000,
        render_mode: str | None = None,
    ) -> None:
        key = key or os.environ.get(TOKEN_VARIABLE, "").strip() or os.environ.get(ACTOR_KEY_VARIABLE)
        with Client(endpoint, key, timeout=_FIRST_CONTACT_SECONDS) as client:
            if not client.describe()["dev"]:
                raise UsageError("a Gymnasium env resets freely, which a schedule forbids: use `simwire serve --dev`")
            self._node = node = _describe_task(client, task)
        if episodes < 1:
            raise UsageError(f"episodes is {episodes}, and must be at least 1")
        contract, action = node["observation"], node["action"]
        self._cameras = contract["cameras"] if contract["images"] == "always" else {}
        self.metadata = {"render_modes": ["rgb_array"] if self._cameras else [], "render_fps": action["control_hz"]}
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise UsageError("render_mode must be None, or rgb_array on a track that sends images with each step")
        self.render_mode = render_mode
        self.has_reward = "evaluator" in node
        self.observation_space = self._spaces = _observation_space({**contract, "cameras": self._cameras})
        low, high = (np.full(action["size"], bound, action["dtype"]) for bound in (action["low"], action["high"]))
        self.action_space = spaces.Box(low, high, dtype=low.dtype.type)
        if simulator_seed is None and (simulator_seed := node["training_seed"]) is None:
            warnings.warn(
                f"the {node['track']} track has only the episodes that it scores, so a policy that is trained in this "
                "env has seen that test. Use the env for debugging, and another track for training.",
                stacklevel=2,
            )
        self._reset_defaults = {"task": task, "simulator_seed": simulator_seed}
        self._episodes = min(episodes, node.get("episodes", episodes))
        self._limits = node["limits"]
        self._latest: Observation | None = None
        self._running = False
        self._client = Client(endpoint, key)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Start an episode, drawn under `seed`. `options` may name its `task`, `simulator_seed` and `index`."""
        super().reset(seed=seed)
        choice: dict[str, Any] = {**self._reset_defaults, "index": int(self.np_random.integers(self._episodes))}
        if unknown := set(options or ()) - set(choice):
            raise UsageError(f"reset has no option {min(unknown)!r}: its options are {', '.join(choice)}")
        choice |= options or {}
        if choice["task"] != self._reset_defaults["task"]:
            other = _describe_task(self._client, choice["task"])
            if (other["action"], other["observation"]) != (self._node["action"], self._node["observation"]):
                raise UsageError(
                    f"{choice['task']} has other actions or observations than this env's spaces: "
                    "make another env, with that as its task"
                )
        started = self._client.reset(task=choice["task"], seed=choice["simulator_seed"], index=choice["index"])
        self._running, self._limits = True, started["task_spec"].get("limits", self._node["limits"])
        observation, info = self._observation_and_info(started["observation"])
        return observation, {**info, "index": choice["index"], **_delay_in(started)}

    def step(self, action: Array) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        """Run one control, after those of any delay. The action is clipped to its space."""
        if not self._running:
            raise gymnasium.error.ResetNeeded("no episode is running: call reset")
        progress = self._send(action)
        self._running = not progress["done"]
        observation, info = self._observation_and_info(progress["observation"])
        info |= _delay_in(progress)
        if self.has_reward:
            info["success"] = progress["feedback"]["success"]
        info |= {name: value for name in ("points", "reason") if (value := progress["feedback"].get(name)) is not None}
        truncated = progress["done"] and self._is_truncated(progress)
        reward = float(progress["feedback"].get("reward", 0))
        return observation, reward, progress["done"] and not truncated, truncated, info

    def render(self) -> Any:
        """The first camera's latest image."""
        if self.render_mode is None or self._latest is None:
            return None
        return self._latest["images"][next(iter(self._cameras))].copy()

    def close(self) -> None:
        """Drop the connection. The node goes on."""
        self._client.close()

    def _send(self, action: Array) -> Progress:
        contract = self._node["action"]
        proposed = read_chunk(action, contract["size"])
        if len(proposed) != 1:
            raise UsageError(f"an env's step takes one action, not {len(proposed)}")
        sent = np.clip(proposed, contract["low"], contract["high"])
        try:
            return self._client._call(Step, actions=sent.tolist(), clipped=int((sent != proposed).any()))
        except Refusal as refusal:
            self._running = False
            if refusal.code == Code.OUT_OF_SEQUENCE:
                raise SimwireError("another client has used this node: each env needs a node of its own") from None
            raise

    def _is_truncated(self, progress: Progress) -> bool:
        """Whether a limit ended the episode. Without the token the node gives no reason, so the counts must tell."""
        if self.has_reward:
            return progress["feedback"]["end_reason"] in _TRUNCATING_REASONS
        limits = self._limits
        return progress["step"] == limits["max_steps"] or progress["next_seq"] - 1 == limits["max_policy_calls"]

    def _observation_and_info(self, seen: Observation) -> tuple[dict[str, Any], dict[str, Any]]:
        """Divide the node's observation into what has a fixed shape, and the rest as info."""
        self._latest = seen
        rest: dict[str, Any] = {name: dict(part) if isinstance(part, dict) else part for name, part in seen.items()}
        observation = {
            group: {name: rest[group].pop(name).copy() for name in fields.keys()}  # noqa: SIM118 - a space
            for group, fields in self._spaces.items()
            if isinstance(fields, spaces.Dict)
        }
        return observation, {**{name: part for name, part in rest.items() if part}, "has_reward": self.has_reward}


def _delay_in(reply: Started | Progress) -> dict[str, int]:
    return {"delay": reply["delay"]} if "delay" in reply else {}


def _describe_task(client: Client, task: str | None) -> Description:
    """The node with this task's contracts. The empty name is that of the node's first task."""
    return cast(Description, client._request(Describe(task or "")))


def _observation_space(contract: ObservationContract) -> spaces.Dict:
    sizes = {name: (camera["height"], camera["width"]) for name, camera in contract["cameras"].items()}
    deep = [name for name, camera in contract["cameras"].items() if camera["depth"]]
    fixed = {name: shape for name, shape in contract["state"].items() if -1 not in shape}
    groups: dict[str, dict[str, spaces.Space[Any]]] = {
        "images": {name: spaces.Box(0, 255, (*size, 3), np.uint8) for name, size in sizes.items()},
        "depth": {name: spaces.Box(0, np.inf, sizes[name], np.float32) for name in deep},
        "state": {name: spaces.Box(-np.inf, np.inf, shape, np.float64) for name, shape in fixed.items()},
    }
    if not any(groups.values()):
        raise UsageError("this node shows neither images nor state: start it without --state-only-smoke")
    return spaces.Dict({group: spaces.Dict(fields) for group, fields in groups.items() if fields})
