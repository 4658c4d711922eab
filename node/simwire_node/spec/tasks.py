"""A family's tasks, and choosing among them by name."""

import difflib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from simwire_bus.errors import UsageError
from simwire_bus.stored.run import ActionSpace


@dataclass(frozen=True)
class Task:
    """`varying` names the hidden conditions that change between its episodes."""

    name: str
    bucket: str
    instruction: str
    actions: ActionSpace
    varying: tuple[str, ...] = ()


@dataclass(frozen=True)
class Catalog:
    """`buckets` are in the order of a report. Each of them names a set of tasks, and so does `all`."""

    tasks: Mapping[str, Task]
    buckets: tuple[str, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)

    def canonical_name(self, name: str) -> str:
        """A task's own name, given that or an alias in any letter case."""
        name = name.strip().lower()
        name = self.aliases.get(name, name)
        if name not in self.tasks:
            raise UsageError(f"unknown task {name[:80]!r}. {self.suggestion(name)}")
        return name

    def suggestion(self, name: str) -> str:
        nearest = difflib.get_close_matches(name[:80].lower(), [*self.tasks, *self.aliases, *self.buckets], 1, 0.5)
        guess = f"Did you mean {self.aliases.get(nearest[0], nearest[0])}? " if nearest else ""
        return f"{guess}`simwire tasks` lists all {len(self.tasks)}."

    def select(self, selection: str, offered: Collection[str]) -> tuple[str, ...]:
        """Canonical names, in the order given, for tasks and sets. A set chooses from those `offered`."""
        text = selection.lower()
        for bucket in self.buckets:
            text = re.sub(re.escape(bucket).replace("_", "[ -]"), bucket, text)
        named_as: dict[str, str] = {}
        for word in re.findall(r"[^,\s]+", text):
            for name in self._expand(word, offered):
                if name in named_as:
                    raise UsageError(
                        f"the task {name} is selected twice (by {named_as[name]} and {word}): name it once"
                    )
                named_as[name] = word
        if not named_as:
            raise UsageError(f"no task is selected: give task names, a bucket ({', '.join(self.buckets)}) or all")
        return tuple(named_as)

    def _expand(self, word: str, offered: Collection[str]) -> list[str]:
        if word == "all" or word in self.buckets:
            return [name for name in offered if word in ("all", self.tasks[name].bucket)]
        if (name := self.canonical_name(word)) not in offered:
            raise UsageError(f"this track has no task {name}; it has {', '.join(offered)}")
        return [name]
