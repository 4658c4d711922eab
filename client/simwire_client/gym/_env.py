"""One development node as a Gymnasium env."""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Protocol, cast

import gymnasium
import numpy as np

from simwire_bus.errors import Code, Refusal, SimwireError, UsageError
from simwire_bus.wire.actions import read_rows
from simwire_bus.wire.codec import Part
from simwire_bus.wire.limits import ACTOR_KEY_VARIABLE, TOKEN_VARIABLE
from simwire_bus.wire.messages import Array, Describe, Description, Observation, Progress, Started, Step
from simwire_client.client import Client
from simwire_client.flat import FlatLayout
from simwire_client.gym._spaces import action_space, flat_space, nested_space

_FIRST_CONTACT_SECONDS = 10.0
_TRUNCATING_REASONS = ("truncated", "horizon", "call_cap", "wall_clock")
Info = dict[str, Any]
Stepped = tuple[Any, float, bool, bool, Info]


class NodeOwner(Protocol):
    """What started an env's node, and ends it when the env is closed."""

    def check(self) -> None:
        """Raise, with the cause, if the node has ended."""

    def close(self) -> None: ...


class _Client(Client):
    def __init__(self, endpoint: str | None, key: str | None, owner: NodeOwner | None) -> None:
        super().__init__(endpoint, key)
        self._owner = owner
        if owner is None:
            patience, self._timeout = self._timeout, _FIRST_CONTACT_SECONDS
            try:
                self.describe()
            except BaseException:
                self.close()
                raise
            self._timeout = patience

    def describe_task(self, task: str) -> Description:
        """The node with this task's contracts. The empty name is that of the node's first task."""
        return cast(Description, self._request(Describe(task)))

    def _send(self, request: object) -> list[Part]:
        self._while_waiting()
        return super()._send(request)

    def _while_waiting(self) -> None:
        if self._owner:
            self._owner.check()


class NodeEnv(gymnasium.Env[Any, Array]):
    """An env on a development node, which it needs to itself.

    `key` defaults to RSI_SIM_SERVER_TOKEN, and then to SIMWIRE_ACTOR_KEY. Only the token gets reward and success.
    Each reset draws one of the tasks in `task`, and one of its first `episodes` episodes under `simulator_seed`, which
    defaults to the node's training seed, so that the goals of the track's evaluation stay unseen.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 - Gymnasium reads it before it makes an env

    def __init__(
        self,
        endpoint: str | None = None,
        key: str | None = None,
        *,
        task: str | Sequence[str] | None = None,
        simulator_seed: int | None = None,
        episodes: int = 1000,
        terminate_on_success: bool = False,
        flat: bool = False,
        render_mode: str | None = None,
        owner: NodeOwner | None = None,
    ) -> None:
        if episodes < 1:
            raise UsageError(f"episodes is {episodes}, and must be at least 1")
        self._tasks = [task] if isinstance(task, str) else list(task or [""])
        self._flat, self._play_on, self._owner, self.render_mode = flat, not terminate_on_success, owner, render_mode
        self._latest: Observation | None = None
        self._running = self._closed = False
        key = key or os.environ.get(TOKEN_VARIABLE, "").strip() or os.environ.get(ACTOR_KEY_VARIABLE)
        self._client = _Client(endpoint, key, owner)
        try:
            self._set_up(simulator_seed, episodes)
        except BaseException:
            self._client.close()
            raise

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        """Start an episode, drawn under `seed`. `options` may name its `task`, `simulator_seed` and `index`."""
        return self.begin_reset(seed=seed, options=options)()

    def step(self, action: Array) -> Stepped:
        """Run one control, after those of any delay. The action is clipped to its space."""
        return self.begin_step(self.read_action(action))()

    def render(self) -> Any:
        """The first camera's latest image."""
        if self.render_mode is None or self._latest is None:
            return None
        return self._latest["images"][next(iter(self._layout.cameras))].copy()

    def close(self) -> None:
        """Drop the connection. A node that the env did not start goes on."""
        self._running, self._closed = False, True
        self._client.close()
        if self._owner:
            self._owner.close()

    def begin_reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> Callable[[], tuple[Any, Info]]:
        """Send a reset, and return what waits for its result. In between, other envs can be sent theirs."""
        if self._closed:
            raise UsageError("the env is closed: make another")
        super().reset(seed=seed)
        choice: dict[str, Any] = {"task": None, "simulator_seed": self._seed, "index": None}
        if unknown := set(options or ()) - set(choice):
            raise UsageError(f"reset has no option {min(unknown)!r}: its options are {', '.join(choice)}")
        choice |= options or {}
        task = choice["task"] or self._tasks[self.np_random.integers(len(self._tasks))]
        drawn = int(self.np_random.integers(min(self._episodes, self._described(task)["episodes"])))
        index = drawn if choice["index"] is None else choice["index"]
        self._running = False
        reply = self._client._begin_reset(task=task, seed=choice["simulator_seed"], index=index, play_on=self._play_on)

        def finish() -> tuple[Any, Info]:
            started = reply()
            self._running, self._limits = True, started["task_spec"].get("limits", self._node["limits"])
            observation, info = self._observation_and_info(started)
            return observation, {**info, "index": index, **({"task": task} if task else {})}

        return finish

    def read_action(self, action: Array) -> list[float]:
        """The action as numbers, if it is valid and an episode is running. Nothing moves."""
        if not self._running:
            raise gymnasium.error.ResetNeeded("no episode is running: call reset")
        proposed = read_rows(action, len(self._lows))
        if len(proposed) != 1:
            raise UsageError(f"an env's step takes one action, not {len(proposed)}")
        return proposed[0]

    def begin_step(self, proposed: list[float]) -> Callable[[], Stepped]:
        """Send what `read_action` gave, and return what waits for the result. If that is interrupted, reset."""
        sent = list(map(min, map(max, proposed, self._lows), self._highs))
        self._running = False
        reply = self._client._begin_call(Step, actions=[sent], clipped=int(sent != proposed))

        def finish() -> Stepped:
            try:
                return self._stepped(reply())
            except Refusal as refusal:
                if refusal.code == Code.OUT_OF_SEQUENCE:
                    raise SimwireError("another client has used this node: each env needs a node of its own") from None
                raise

        return finish

    def _set_up(self, simulator_seed: int | None, episodes: int) -> None:
        if not self._client.describe()["dev"]:
            raise UsageError("a Gymnasium env resets freely, which a schedule forbids: use `simwire serve --dev`")
        self._node = node = self._client.describe_task(self._tasks[0])
        self._layout = layout = FlatLayout(node["observation"], node.get("one_hot", {}))
        modes = ["rgb_array"] if layout.cameras else []
        self.metadata = {"render_modes": modes, "render_fps": node["action"]["control_hz"]}
        if self.render_mode not in (None, *modes):
            raise UsageError("render_mode must be None, or rgb_array on a track that sends images with each step")
        self.has_reward = "evaluator" in node
        self.observation_space = flat_space(layout) if self._flat else nested_space(layout, node["observation"])
        self.action_space = actions = action_space(node["action"])
        self._lows, self._highs = (
            np.full(actions.shape, bound, float).tolist() for bound in (node["action"]["low"], node["action"]["high"])
        )
        self._seed = node["training_seed"] if simulator_seed is None else simulator_seed
        if self._seed is None:
            warnings.warn(
                f"the {node['track']} track has only the episodes that it scores, so a policy that is trained in this "
                "env has seen that test. Use the env for debugging, and another track for training.",
                stacklevel=3,
            )
        self._episodes, self._limits = episodes, node["limits"]
        self._descriptions: dict[str, Description] = {}
        limits = [self._described(task)["limits"]["max_steps"] for task in self._tasks]
        self.horizon = max(filter(None, limits)) if all(limits) else None
        """The most controls that an episode can have."""

    def _described(self, task: str) -> Description:
        """The node's description of a task, which has to fit this env's spaces."""
        if task not in self._descriptions:
            other = self._client.describe_task(task)
            if (other["action"], other["observation"]) != (self._node["action"], self._node["observation"]):
                raise UsageError(
                    f"{task} has other actions or observations than this env's spaces: "
                    "make another env, with that as its task"
                )
            self._descriptions[task] = other
        return self._descriptions[task]

    def _stepped(self, progress: Progress) -> Stepped:
        feedback, done = progress["feedback"], progress["done"]
        self._running = not done
        observation, info = self._observation_and_info(progress)
        if self.has_reward:
            info["success"] = feedback["succeeding"]
            if done:
                info["is_success"] = feedback["success"]
        info |= {name: value for name in ("points", "reason") if (value := feedback.get(name)) is not None}
        truncated = done and self._is_truncated(progress)
        return observation, float(feedback.get("reward", 0)), done and not truncated, truncated, info

    def _is_truncated(self, progress: Progress) -> bool:
        """Whether a limit ended the episode. Without the token the node gives no reason, so the counts must tell."""
        if self.has_reward:
            return progress["feedback"]["end_reason"] in _TRUNCATING_REASONS
        limits = self._limits
        return progress["step"] == limits["max_steps"] or progress["next_seq"] - 1 == limits["max_policy_calls"]

    def _observation_and_info(self, reply: Started | Progress) -> tuple[Any, Info]:
        """Divide the node's observation into what has a fixed shape, and the rest as info."""
        seen = self._latest = reply["observation"]
        rest: Info = {**seen, "has_reward": self.has_reward}
        observation: Any = self._layout.flatten(seen) if self._flat else {}
        for group in ("images", "depth", "state"):
            arrays = rest.pop(group, {})
            fixed = self._layout.lengths if group == "state" else self._layout.cameras
            if others := {name: array for name, array in arrays.items() if name not in fixed}:
                rest[group] = others
            if not self._flat and len(others) < len(arrays):
                observation[group] = {name: array.copy() for name, array in arrays.items() if name in fixed}
        if "delay" in reply:
            rest["delay"] = reply["delay"]
        return observation, rest
