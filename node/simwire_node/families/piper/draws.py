"""The random numbers from which a task draws its instances and episodes."""

import random
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from simwire_node.spec.adaptation import DECIMALS, draw_strata, instance_name

Drawn = dict[str, Any]
"""Values by name, as JSON holds them: numbers, text, and lists and dicts of those."""
_T = TypeVar("_T")


class Draws:
    """All come from `random()`, whose sequence Python keeps for ever."""

    def __init__(self, seed: str) -> None:
        self.source = random.Random(seed)

    def uniform(self, low: float, high: float, decimals: int = DECIMALS) -> float:
        return round(low + (high - low) * self.source.random(), decimals)

    def integer(self, low: int, high: int) -> int:
        """Both ends can come up."""
        return low + int(self.source.random() * (high - low + 1))

    def choice(self, options: Sequence[_T]) -> _T:
        return options[self.integer(0, len(options) - 1)]

    def shuffled(self, items: Iterable[_T]) -> list[_T]:
        return sorted(items, key=lambda _: self.source.random())


def strata_of(task: str, hidden: Iterable[str], instance: int, seed: int) -> dict[str, list[int]]:
    """For each hidden value, its stratum in each episode of an instance."""
    shuffles = Draws(f"{instance_name('piper', task, instance, seed)} strata").source
    return {name: draw_strata(shuffles) for name in hidden}
