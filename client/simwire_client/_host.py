"""The policy host: loads a Python policy, and plays a node's schedule with it as any other client would.

Its arguments are `module:factory` and the factory's keyword arguments as JSON. It needs only the base install.
A harness of another release may start it, so this module and `main` keep their names.
"""

import importlib
import json
import pkgutil
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import numpy as np

from simwire_bus.errors import Code, Refusal, SimwireError, UsageError, explain
from simwire_bus.wire.actions import read_chunk, unbatched
from simwire_bus.wire.limits import EXIT_CANNOT_LOAD, MAX_TEXT_LENGTH
from simwire_bus.wire.messages import Call, Description, Observation, Observe, Progress, Restart, Started, Step, Stop
from simwire_client._hooks import Hooks
from simwire_client._outputs import watch_outputs
from simwire_client._seeding import LOADING_SEED, seed_if_asked
from simwire_client.client import Client
from simwire_client.policy import OBSERVE, RESTART

_REQUESTS: dict[str | None, type[Call]] = {None: Stop, OBSERVE: Observe, RESTART: Restart}


def load_policy(spec: str, arguments: dict[str, Any]) -> Any:
    """Call the factory that `spec` names, looking in the working directory first."""
    sys.path.insert(0, str(Path.cwd()))
    seed_if_asked(LOADING_SEED)
    factory = _import_factory(spec)
    seed_if_asked(LOADING_SEED)  # again, since the import may have loaded torch
    policy = factory(**arguments)
    if not callable(getattr(policy, "act", None)):
        raise UsageError(f"{spec} returned a {type(policy).__name__}, which has no act(observation, info) method")
    return policy


def _import_factory(spec: str) -> Any:
    """Any other error than a failed import is a fault in the module, and keeps its traceback."""
    try:
        importlib.import_module(spec.partition(":")[0])
    except ImportError as error:
        raise UsageError(
            f"cannot import the policy {spec} with {sys.executable}: {explain(error)}. Run simwire in the folder that "
            "holds the module, and name the environment that has its packages with --policy-python."
        ) from error
    advice = "After the colon, name the class or function that makes the policy"
    try:
        factory = pkgutil.resolve_name(spec)
    except AttributeError as error:
        raise UsageError(f"cannot import the policy {spec}: {explain(error)}. {advice}.") from error
    if not callable(factory):
        raise UsageError(f"{spec} is a {type(factory).__name__}, which cannot be called. {advice}.")
    return factory


class Host:
    def __init__(self, client: Client, policy: Any) -> None:
        self._client = client
        self._policy = policy
        self._hooks = Hooks(policy)
        self._node: Description = client.describe()
        self._provider: str | None = None
        if getattr(policy, "requires_geometry_truth", False) and "geometry" not in self._node["oracle"]:
            raise UsageError(
                "this policy sets requires_geometry_truth, which no scored run allows: "
                "run it with --oracle --geometry and without --profile"
            )
        self._hooks.check("set_action_dim", ["n"])
        self._contract = self._node["action"]
        self._hooks.call("set_action_dim", n=self._contract["size"])
        self._hooks.check("reset", ["seed", "task_spec"])
        self._hooks.check("begin_episode", ["phase", "episode_index", "seed", "task_spec"])
        self._hooks.check("act", ["observation", "info"])
        self._hooks.check("end_episode", self._node["feedback"])

    def play_schedule(self) -> None:
        for started in self._client.episodes():
            feedback = self._play(started)
            if feedback is not None:
                self._hooks.call("end_episode", **feedback)

    def _play(self, started: Started) -> dict[str, Any] | None:
        """Play one episode, and return its feedback, or None after an error."""
        try:
            return self._run_episode(started)
        except Exception as error:  # noqa: BLE001 - whatever the policy raises ends only its episode
            if not isinstance(error, SimwireError):
                traceback.print_exc()
            if self._client.describe()["active"]:
                self._client.abort(explain(error))
            return None

    def _run_episode(self, started: Started) -> dict[str, Any]:
        self._provider, earlier, self._contract = None, self._contract, started["task_spec"]["action"]
        if self._contract["size"] != earlier["size"]:
            self._hooks.call("set_action_dim", n=self._contract["size"])
        known = {"seed": started["seed"], "task_spec": started["task_spec"]}
        seed_if_asked(started["seed"])
        self._hooks.call("reset", **known)
        self._hooks.call("begin_episode", phase=started["phase"], episode_index=started["episode_index"], **known)
        progress = self._decide(started["observation"], 0)
        while not progress["done"]:
            progress = self._decide(progress["observation"], progress["step"])
        return progress["feedback"]

    def _decide(self, observation: Observation, step: int) -> Progress:
        seen = dict(observation)
        info = {"language_prompt": seen.pop("instruction"), "step": step}
        began = time.perf_counter()
        answer = self._hooks.call("act", observation=seen, info=info)
        if answer is None or (isinstance(answer, str) and answer in _REQUESTS):
            return self._client._call(_REQUESTS[answer], **self._report(began))
        contract = self._contract
        chunk = read_chunk(unbatched(answer), contract["size"])
        report = self._report(began)  # only now: a GPU may still have been computing the answer
        sent = np.clip(chunk, contract["low"], contract["high"]) if contract["clip"] == "host" else chunk
        clipped = int((sent != chunk).any(axis=1).sum())
        return self._client._call(Step, actions=sent.tolist(), clipped=clipped, **report)

    def _report(self, began: float) -> dict[str, Any]:
        """The last call's time, and what the policy says of it. The provider is sent once an episode, or if new."""
        report = {"latency_s": time.perf_counter() - began, "usage": getattr(self._policy, "last_usage", None)}
        provider = getattr(self._policy, "provider", None)
        provider = provider[:MAX_TEXT_LENGTH] if isinstance(provider, str) else None
        changed, self._provider = provider != self._provider, provider
        return {**report, "provider": provider if changed else None}


def main() -> int:
    spec, arguments = sys.argv[1:]
    del sys.argv[1:]  # a policy's module may parse the command line when it is imported
    status = EXIT_CANNOT_LOAD
    try:
        with Client() as client:
            watch_outputs()
            policy = load_policy(spec, json.loads(arguments))
            host = Host(client, policy)
            status = 1
            host.play_schedule()
    except Exception as error:  # noqa: BLE001 - the edge of the process
        if not isinstance(error, SimwireError):
            traceback.print_exc()
        if not (isinstance(error, Refusal) and error.code == Code.UNAVAILABLE):  # the harness reports that
            print(f"Policy host: {explain(error)}", file=sys.stderr)
        return status if isinstance(error, UsageError) or not isinstance(error, SimwireError) else 1
    return 0
