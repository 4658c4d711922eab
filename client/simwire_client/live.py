"""The policy host for a live model: an object of the calling program, played in that program's own thread."""

import bdb
import copy
import inspect
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from simwire_bus.errors import Code, Refusal, SimwireError, UsageError, explain
from simwire_client._host import Host, check_methods, post_mortem
from simwire_client._modules import unwrapped
from simwire_client._seeding import generators_put_back, turn_at_generators
from simwire_client._weights import weights_digest
from simwire_client.agent import AgentPolicy, adapted
from simwire_client.client import Client

_NOT_THE_MODELS = (Code.SIMULATOR_FAILED, Code.UNAVAILABLE, Code.EPISODE_OVER)


class _RunOver(SimwireError):
    """The harness has stopped the nodes, and it is the one that knows why."""


class _Client(Client):
    def __init__(self, endpoint: str, key: str, is_over: Callable[[], bool]) -> None:
        super().__init__(endpoint, key)
        self._is_over = is_over

    def _while_waiting(self) -> None:
        if self._is_over():
            raise _RunOver("the run is over")


@dataclass
class LiveHost:
    """The policy host for a live model, in the caller's own thread.

    `error` is the first that was the model's own. No episode is started after it.
    """

    model: Any
    batched: bool
    seeded: bool
    pdb: bool
    error: Exception | None = None

    def __post_init__(self) -> None:
        self.model = unwrapped(self.model)
        if inspect.isclass(self.model):
            raise UsageError(f"{self.name} is a class: pass an instance of it, as in {self.model.__name__}()")
        self.model = adapted(self.model)
        if self.batched and _is_function(self.model):
            raise UsageError(
                f"`batch` needs an act_batch method, and {self.name} has none. If it takes a list of observations and "
                "a list of infos, pass types.SimpleNamespace(act_batch=your_function)."
            )
        check_methods(_policy_of(self.model), f"the model, a {self.name}, has no", batched=self.batched)

    @property
    def name(self) -> str:
        model = self.model.agent if isinstance(self.model, AgentPolicy) else self.model
        named = model if hasattr(model, "__qualname__") else type(model)
        return f"{named.__module__}.{named.__qualname__}"

    @cached_property
    def weights(self) -> str | None:
        """A digest of the model's `state_dict`, or None if it has none."""
        return weights_digest(self.model)

    def turn(self) -> AbstractContextManager[None]:
        """Wait until this model may play. Take it before the run is ordered, so that no clock runs meanwhile."""
        return turn_at_generators(seeded=self.seeded)

    def play(self, nodes: Sequence[tuple[str, str]], is_over: Callable[[], bool], *, fresh: bool) -> None:
        try:
            with ExitStack() as stack:
                clients = [stack.enter_context(_Client(endpoint, key, is_over)) for endpoint, key in nodes]
                if self.seeded:
                    stack.enter_context(generators_put_back())
                policy = _policy_of(self._copy() if fresh else self.model)
                Host(clients, policy, self._hear, batched=self.batched, seeded=self.seeded).play_schedule()
        except Exception as error:  # noqa: BLE001 - it is raised again once the evidence is stored
            self._hear(error)

    def _copy(self) -> Any:
        try:
            return copy.deepcopy(self.model)
        except (TypeError, RuntimeError, copy.Error) as error:
            raise UsageError(
                f"on this track each group of episodes gets a copy of the model, and {self.name} cannot be copied "
                f'({explain(error)}). Give it a __deepcopy__ method, or pass "module:factory" in its place.'
            ) from error

    def _hear(self, error: Exception) -> bool:
        others = isinstance(error, _RunOver) or (isinstance(error, Refusal) and error.code in _NOT_THE_MODELS)
        if not (others or self.error):
            self.error = error
            if self.pdb and not isinstance(error, (SimwireError, bdb.BdbQuit)):
                post_mortem(error)
        return False


def _is_function(model: Any) -> bool:
    return callable(model) and not (hasattr(model, "act") or hasattr(model, "act_batch"))


def _policy_of(model: Any) -> Any:
    return SimpleNamespace(act=model) if _is_function(model) else model
