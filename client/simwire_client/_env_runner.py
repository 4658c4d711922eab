"""One env's side of the policy host: its episodes, told as what they wait for, so that the host can play several."""

import time
from collections.abc import Callable, Generator
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from simwire_bus.errors import SimwireError
from simwire_bus.stored.contracts import ActionContract, RoundParts
from simwire_bus.wire.actions import count_outside, read_rows, unbatched
from simwire_bus.wire.limits import MAX_TEXT_LENGTH
from simwire_bus.wire.log import checked_log
from simwire_bus.wire.messages import Call, Observe, Progress, Restart, Started, Step, Stop
from simwire_client._aliases import add_aliases
from simwire_client._hooks import Hooks
from simwire_client._seeding import seed_generators
from simwire_client.client import Client
from simwire_client.policy import OBSERVE, RESTART

_REQUESTS: dict[str | None, type[Call]] = {None: Stop, OBSERVE: Observe, RESTART: Restart}


class NodeWait(NamedTuple):
    """A wait for the node. The next batch waits too if it is `brief`, which nothing that resets an env is."""

    run: Callable[[], Any]
    brief: bool = False


class PolicyWait(NamedTuple):
    """A wait for the policy, which ends with a PolicyAnswer."""

    observation: dict[str, Any]
    info: dict[str, Any]


class PolicyAnswer(NamedTuple):
    """What the policy returned for one decision, with when it began and the usage that it reported."""

    answer: Any
    began: float
    usage: Any


_T = TypeVar("_T")
Waits = Generator[NodeWait | PolicyWait, Any, _T]


def refuse_extras(answer: Any, method: str, wanted: str) -> None:
    """Refuse a tuple such as (action, None) or (action, state), whose items are not all alike, as actions are."""
    if isinstance(answer, tuple) and len({_outline(item) for item in answer}) > 1:
        kinds = ", ".join("None" if item is None else type(item).__name__ for item in answer[:4])
        raise SimwireError(f"{method} returned a tuple of ({kinds}): return only {wanted}, and keep any state in self")


def _outline(item: Any) -> object:
    """An array's shape, or a list's, as far as the first items show it. A number has the shape ()."""
    if isinstance(item, (list, tuple)):
        return (len(item), *(shape if item and isinstance(shape := _outline(item[0]), tuple) else ()))
    return tuple(getattr(item, "shape", ())) if item is not None and not isinstance(item, dict) else None


def _structured(instruction: str, parts: RoundParts | None) -> dict[str, Any]:
    """The instruction in its parts, under ReAct-Manip's keys."""
    if parts is None:
        return {"task_instruction": instruction, "round_instruction": "", "round_index": None}
    return {"task_instruction": parts["task"], "round_instruction": parts["text"], "round_index": parts["index"]}


class EnvRunner:
    """Plays the episodes of one node, yielding whenever it waits for the node or the policy.

    `which` is what tells the policy that this env is meant. Without --batch it is empty.
    """

    def __init__(
        self, client: Client, policy: Any, contract: ActionContract, which: dict[str, int], seeded: bool
    ) -> None:
        self._client = client
        self._policy = policy
        self._hooks = Hooks(policy)
        self._contract = contract
        self._which = which
        self._seeded = seeded
        self._provider: str | None = None
        self._hooks.call("set_action_dim", n=contract["size"], **which)

    def play(self, may_go_on: Callable[[], bool], hear: Callable[[Exception], str]) -> Waits[None]:
        episodes = self._client.episodes()
        while may_go_on():
            self._hooks.call("before_claim")  # a bridge waits here for its server
            if not (started := (yield NodeWait(partial(next, episodes, None)))):
                return
            try:
                last = yield from self._run_episode(started)
            except Exception as error:  # noqa: BLE001 - whatever the policy raises ends only its episode
                yield NodeWait(partial(self._abort, hear(error)))
            else:
                if not last.get("diverged"):  # then it has not ended, and the next reset takes it up
                    self._hooks.call("end_episode", **last["feedback"], **self._which)

    def _abort(self, reason: str) -> None:
        if self._client.describe()["active"]:
            self._client.abort(reason)

    def _run_episode(self, started: Started) -> Waits[Progress]:
        self._provider, earlier, self._contract = None, self._contract, started["task_spec"]["action"]
        if self._contract["size"] != earlier["size"]:
            self._hooks.call("set_action_dim", n=self._contract["size"], **self._which)
        size, self._shown = self._contract["size"], started["task_spec"]["observation"]
        self._bounds = [np.broadcast_to(end, size).tolist() for end in (self._contract["low"], self._contract["high"])]
        known = {"seed": started["seed"], "task_spec": started["task_spec"], **self._which}
        if self._seeded:
            seed_generators(started["seed"])
        self._hooks.call("reset", **known)
        self._hooks.call("begin_episode", phase=started["phase"], episode_index=started["episode_index"], **known)
        progress = yield from self._turn(started)
        while not progress["done"]:
            progress = yield from self._turn(progress)
        return progress

    def _turn(self, reply: Started | Progress) -> Waits[Progress]:
        seen: dict[str, Any] = dict(reply["observation"])
        info = {"language_prompt": seen.pop("instruction"), "step": reply.get("step", 0), "log": {}, **self._which}
        if self._shown.get("structured_prompt"):
            info["language_prompt_structured"] = _structured(info["language_prompt"], seen.get("round"))
        if "aliases" in self._shown:
            add_aliases(seen, self._shown["aliases"])
        if "feedback" in seen:
            info["feedback"] = seen.pop("feedback")
        if "delay" in reply:
            info["delay"] = reply["delay"]
        choice = yield PolicyWait(seen, info)
        kind, fields = self._request(choice.answer)
        report = self._report(choice)  # only now: a GPU may still have been computing the answer
        answer = self._client._begin_call(kind, **fields, **report, log=checked_log(info.get("log") or None))
        progress: Progress = yield NodeWait(answer, brief=kind in (Step, Observe))
        return progress

    def _request(self, answer: Any) -> tuple[type[Call], dict[str, Any]]:
        if answer is None or (isinstance(answer, str) and answer in _REQUESTS):
            return _REQUESTS[answer], {}
        refuse_extras(answer, "act", "the action or the chunk")
        contract = self._contract
        rows = read_rows(unbatched(answer), contract["size"])
        if contract["clip"] == "host" and (clipped := count_outside(rows, *self._bounds)):
            return Step, {"actions": np.clip(rows, *self._bounds).tolist(), "clipped": clipped}
        return Step, {"actions": rows}

    def _report(self, choice: PolicyAnswer) -> dict[str, Any]:
        """The last call's time, and what the policy says of it. The provider is sent once an episode, or if new."""
        report = {"latency_s": time.perf_counter() - choice.began, "usage": choice.usage}
        provider = getattr(self._policy, "provider", None)
        provider = provider[:MAX_TEXT_LENGTH] if isinstance(provider, str) else None
        changed, self._provider = provider != self._provider, provider
        return {**report, "provider": provider if changed else None}
