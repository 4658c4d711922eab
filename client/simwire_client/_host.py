"""The policy host: loads a Python policy, and plays one node's schedule with it, or a batch of nodes'.

Its argument is a file descriptor, from which it reads its HostConfig. It needs only the base install.
"""

import bdb
import importlib
import json
import pkgutil
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from simwire_bus.errors import Code, Refusal, SimwireError, UsageError, explain
from simwire_bus.wire.hosting import received_config
from simwire_bus.wire.limits import EXIT_CANNOT_LOAD
from simwire_client import timeouts
from simwire_client._env_runner import EnvRunner, NodeWait, PolicyAnswer, PolicyWait, refuse_extras
from simwire_client._hooks import Hooks
from simwire_client._modules import evaluation_mode, unwrapped
from simwire_client._seeding import LOADING_SEED, seed_generators
from simwire_client.agent import AgentPolicy, adapted
from simwire_client.client import Client


def load_policy(spec: str, arguments: dict[str, Any], *, batched: bool = False, seeded: bool = False) -> Any:
    """Call the factory that `spec` names, looking in the working directory first."""
    sys.path.insert(0, str(Path.cwd()))
    seed = seed_generators if seeded else lambda _: None
    seed(LOADING_SEED)
    factory = _import_factory(spec)
    seed(LOADING_SEED)  # again, since the import may have loaded torch
    policy = adapted(unwrapped(factory(**arguments)))
    check_methods(policy, f"{spec} returned a {type(policy).__name__}, which has no", batched=batched)
    return policy


def check_methods(policy: Any, lacks: str, *, batched: bool) -> None:
    batches = getattr(policy, "act_batch", None)
    if batched and not callable(batches):
        raise UsageError(
            f"{lacks} act_batch method, and --batch needs one. Write `def act_batch(self, observations, infos)`, "
            "which returns an action or a chunk for each observation, or use --workers in place of --batch."
        )
    if not batched and not callable(getattr(policy, "act", None)):
        advice = ": to have its act_batch called, add --batch N" if callable(batches) else ""
        raise UsageError(f"{lacks} act(observation, info) method{advice}")


def _import_factory(spec: str) -> Any:
    """Import the policy's factory.

    Any other error than a failed import is a fault in the module, and keeps its traceback.
    """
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
    """Plays a policy on one node, or on a batch of them.

    All of the policy's code runs in the calling thread. In a batch, other threads wait for the nodes.

    `on_error` hears of what ends an episode in an error, and says whether to start any more.
    """

    def __init__(
        self,
        clients: Sequence[Client],
        policy: Any,
        on_error: Callable[[Exception], bool],
        *,
        batched: bool,
        seeded: bool,
    ) -> None:
        self._policy, self._hooks, self._batched = policy, Hooks(policy), batched
        self._on_error, self._halted = on_error, False
        node = clients[0].describe()
        if getattr(policy, "requires_geometry_truth", False) and "geometry" not in node["oracle"]:
            raise UsageError(
                "this policy sets requires_geometry_truth, which no scored run allows: "
                "run it with --oracle --geometry and without --profile"
            )
        if isinstance(policy, AgentPolicy):
            policy.attach(node)
        env = ["env"] * batched
        if batched:
            self._hooks.check("set_batch_size", ["n"])
            self._hooks.call("set_batch_size", n=len(clients))
        self._hooks.check("set_action_dim", ["n", *env])
        runners = [
            EnvRunner(client, policy, node["action"], dict.fromkeys(env, n), seeded) for n, client in enumerate(clients)
        ]
        self._hooks.check("reset", ["seed", "task_spec", *env])
        self._hooks.check("begin_episode", ["phase", "episode_index", "seed", "task_spec", *env])
        self._hooks.check(*(("act_batch", ["observations", "infos"]) if batched else ("act", ["observation", "info"])))
        self._hooks.check("end_episode", [*node["feedback"], *env])
        if len(clients) > 1:
            for hook in ("reset", "begin_episode", "end_episode"):
                self._hooks.check_takes_env(hook)
        self._failures: list[Exception] = []
        self._plays = [runner.play(lambda: not (self._failures or self._halted), self._hear) for runner in runners]
        self._pool = ThreadPoolExecutor(len(runners))
        self._policy_waits: dict[int, PolicyWait] = {}
        self._brief: dict[int, NodeWait] = {}
        """Their requests are on their way, and the next batch needs them all, so this thread waits for each in turn."""
        self._node_waits: dict[Future[Any], int] = {}
        """The others, which run in threads, with the env of each."""

    def play_schedule(self) -> None:
        """Play until no episode is left.

        If one env cannot go on, the others finish their episodes and start no more.
        """
        with self._pool, evaluation_mode(self._policy):
            for env in range(len(self._plays)):
                self._resume(env, lambda: None)
            while self._policy_waits or self._brief or self._node_waits:
                self._take_replies()
                if self._policy_waits:
                    self._decide()
        if self._failures:
            raise self._failures[0]

    def _hear(self, error: Exception) -> str:
        self._halted |= not self._on_error(error)
        return _described(error)

    def _take_replies(self) -> None:
        """Until every env that is in mid-episode has its question."""
        while self._brief:
            env = next(iter(self._brief))
            self._resume(env, self._brief.pop(env).run)
        while self._node_waits and (
            done := wait(self._node_waits, 0 if self._policy_waits else None, FIRST_COMPLETED).done
        ):
            for future in done:
                self._resume(self._node_waits.pop(future), future.result)

    def _decide(self) -> None:
        envs = sorted(self._policy_waits)
        try:
            choices = self._ask([self._policy_waits.pop(env) for env in envs])
        except Exception as error:  # noqa: BLE001 - it ends only the episodes in this call
            outcomes = [partial(_fail, self._hear(error))] * len(envs)
        else:
            outcomes = [partial(choices.__getitem__, row) for row in range(len(envs))]
        for env, outcome in zip(envs, outcomes, strict=True):
            self._resume(env, outcome)

    def _ask(self, questions: list[PolicyWait]) -> list[PolicyAnswer]:
        began, count = time.perf_counter(), len(questions)
        if not self._batched:
            answer = self._hooks.call("act", observation=questions[0].observation, info=questions[0].info)
            return [PolicyAnswer(answer, began, getattr(self._policy, "last_usage", None))]
        observations, infos = map(list, zip(*questions, strict=True))
        returned = self._hooks.call("act_batch", observations=observations, infos=infos)
        refuse_extras(returned, "act_batch", "the list or array of actions")
        answers = _one_each(returned, count, "act_batch")
        usages = _shares(getattr(self._policy, "last_usage", None), count)
        return [PolicyAnswer(answer, began, usage) for answer, usage in zip(answers, usages, strict=True)]

    def _resume(self, env: int, outcome: Callable[[], Any]) -> None:
        """Give an env what it waited for, and let it play until it has to wait again."""
        while wanted := self._advance(env, outcome):
            if isinstance(wanted, PolicyWait):
                self._policy_waits[env] = wanted
                return
            if wanted.brief:
                self._brief[env] = wanted
                return
            if len(self._plays) > 1:
                self._node_waits[self._pool.submit(wanted.run)] = env
                return
            outcome = wanted.run

    def _advance(self, env: int, outcome: Callable[[], Any]) -> NodeWait | PolicyWait | None:
        play = self._plays[env]
        try:
            resume = partial(play.send, outcome())
        except Exception as error:  # noqa: BLE001 - it is raised where the env waits
            resume = partial(play.throw, error)
        try:
            return resume()
        except StopIteration:
            pass
        except Exception as error:  # noqa: BLE001 - it is raised when the other envs have finished
            self._failures.append(error)
        return None


def _fail(reason: str) -> PolicyAnswer:
    raise SimwireError(reason)


def _one_each(values: Any, count: int, source: str) -> list[Any]:
    listed = isinstance(values, (list, tuple)) or len(getattr(values, "shape", ())) > 0
    if not listed or len(values) != count:
        given = f"{len(values)}" if listed else "None" if values is None else f"a {type(values).__name__}"
        raise SimwireError(
            f"{source} must give a list with one item for each observation, here {count}, and gave {given}. "
            "The number changes from call to call."
        )
    return list(values)


def _shares(usage: Any, count: int) -> list[Any]:
    """A usage that is given for a whole call is split evenly, so that the run's totals are true."""
    if isinstance(usage, Mapping):
        return [{name: amount / count for name, amount in usage.items()}] * count
    return [None] * count if usage is None else _one_each(usage, count, "last_usage")


def _described(error: Exception) -> str:
    if not isinstance(error, bdb.BdbQuit):
        return explain(error)
    return "the policy stopped at a breakpoint, and the debugger was quit or had no terminal (it gets one with --pdb)"


def _show(error: Exception, *, debugging: bool) -> bool:
    """Print the traceback of an error that is not ours. Under --pdb the debugger opens on it, and the run stops."""
    if not isinstance(error, (SimwireError, bdb.BdbQuit)):
        traceback.print_exception(error)
        if debugging:
            post_mortem(error)
    return not debugging


def post_mortem(error: Exception) -> None:
    import pdb

    pdb.post_mortem(error.__traceback__)


def main() -> int:
    config = received_config()
    timeouts.policy_timeout, show, batched = config.timeout, partial(_show, debugging=config.pdb), bool(config.batch)
    status = EXIT_CANNOT_LOAD
    try:
        with ExitStack() as stack:
            clients = [stack.enter_context(Client(*node)) for node in config.batch]
            clients = clients or [stack.enter_context(Client(config.endpoint))]
            policy = load_policy(config.factory, json.loads(config.arguments), batched=batched, seeded=config.seeded)
            host = Host(clients, policy, show, batched=batched, seeded=config.seeded)
            status = 1
            host.play_schedule()
    except Exception as error:  # noqa: BLE001 - the edge of the process
        if not (isinstance(error, Refusal) and error.code == Code.UNAVAILABLE):  # the harness reports that
            show(error)
            print(f"Policy host: {_described(error)}", file=sys.stderr)
        return status if isinstance(error, UsageError) or not isinstance(error, SimwireError) else 1
    return 0
