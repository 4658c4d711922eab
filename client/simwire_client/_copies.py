"""A batch played by one copy of a policy for each env, as suits the built-in ones, which load no model."""

import pkgutil
from typing import Any

from simwire_client._hooks import Hooks


class PolicyCopies:
    """A batched policy made of one copy of a plain policy for each env."""

    def __init__(self, factory: str, arguments: dict[str, Any]) -> None:
        self._factory, self._arguments = pkgutil.resolve_name(factory), arguments

    def set_batch_size(self, n: int) -> None:
        self._copies = [Hooks(self._factory(**self._arguments)) for _ in range(n)]

    def reset(self, env: int, **known: Any) -> None:
        self._copies[env].call("reset", **known)

    def act_batch(self, observations: list[dict[str, Any]], infos: list[dict[str, Any]]) -> list[Any]:
        asked = zip(observations, infos, strict=True)
        return [self._copies[info["env"]].call("act", observation=seen, info=info) for seen, info in asked]
