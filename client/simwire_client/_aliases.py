"""Other names for an observation's cameras, such as those of the benchmark that a track follows."""

import sys
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

_BY_CAMERA = ("images", "depth", "calibration")
_PYTREES = ("jax.tree_util", "torch.utils._pytree")
"""The modules whose `tree_map` would take a subclass of dict for a leaf."""
_Layout = tuple[tuple[str, ...], tuple[tuple[str, str], ...]]


class AliasedDict(dict[str, Any]):
    """A dict whose keys may also be looked up by an alias. Going through it gives each once, by its own name."""

    def __init__(self, items: Any = (), aliases: Mapping[str, str] | None = None) -> None:
        super().__init__(items)
        self._aliases = aliases or {}

    def __getitem__(self, key: str) -> Any:
        return super().__getitem__(self._own(key))

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(self._own(key), value)

    def __delitem__(self, key: str) -> None:
        super().__delitem__(self._own(key))

    def __contains__(self, key: Any) -> bool:
        return super().__contains__(self._own(key))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self), self._aliases)

    def get(self, key: str, default: Any = None) -> Any:
        return super().get(self._own(key), default)

    def pop(self, key: str, *default: Any) -> Any:
        return super().pop(self._own(key), *default)

    def copy(self) -> "AliasedDict":
        return AliasedDict(self, self._aliases)

    def _own(self, key: str) -> str:
        return key if super().__contains__(key) else self._aliases.get(key, key)


def add_aliases(observation: dict[str, Any], aliases: Mapping[str, str]) -> None:
    """Make each part of the observation that is keyed by camera answer to the aliases too."""
    for name in _BY_CAMERA:
        if name in observation:
            observation[name] = AliasedDict(observation[name], aliases)
    for module in _PYTREES:
        if module in sys.modules:
            _register_in(module)


@cache
def _register_in(module: str) -> None:
    def flatten(items: AliasedDict) -> tuple[list[Any], _Layout]:
        return list(items.values()), (tuple(items), tuple(items._aliases.items()))

    def unflatten(values: Iterable[Any], layout: _Layout) -> AliasedDict:
        return AliasedDict(zip(layout[0], values, strict=True), dict(layout[1]))

    if register := getattr(sys.modules[module], "register_pytree_node", None):
        is_jax = module.startswith("jax")
        register(AliasedDict, flatten, (lambda layout, values: unflatten(values, layout)) if is_jax else unflatten)
