"""A shard: a fixed share of a schedule, for one job of an array."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from simwire_bus.errors import UsageError
from simwire_bus.stored.records import Slot


class Shard(NamedTuple):
    """One of the parts into which `--shard` cuts a schedule."""

    number: int
    total: int

    @classmethod
    def read(cls, text: str) -> "Shard":
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
        if match is None or int(match[1]) >= int(match[2]):
            raise UsageError(f"--shard is {text[:80]!r}: write I/N with I from 0 to N - 1, such as 0/4 or 3/4")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def cut(self, slots: Sequence[Slot], *, by_task: bool) -> tuple[Slot, ...]:
        """Episodes are dealt out in turn. Those of a group stay together, and `by_task` so do those of a task."""
        names = [slot.task if by_task else slot.group or slot.name for slot in slots]
        units = list(dict.fromkeys(names))
        if self.total > len(units):
            kind = "tasks, each with one wall clock" if by_task else "groups" if slots[0].group else "episodes"
            raise UsageError(
                f"--shard asks for {self.total} shares, and the limit is the number of {kind}: {len(units)}"
            )
        ours = set(units[self.number :: self.total])
        return tuple(slot for slot, name in zip(slots, names, strict=True) if name in ours)
