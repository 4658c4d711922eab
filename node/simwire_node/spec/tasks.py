"""A family's tasks, and choosing among them by name."""

import difflib
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from simwire_bus.errors import UsageError
from simwire_bus.stored.action_space import ActionSpace


@dataclass(frozen=True)
class Task:
    """One of a family's tasks. `varying` names the hidden conditions that change between its episodes."""

    name: str
    bucket: str
    instruction: str
    actions: ActionSpace
    varying: tuple[str, ...] = ()


@dataclass(frozen=True)
class Catalog:
    """A family's tasks, with their buckets and named sets.

    `buckets` are in the order of a report. Each of them names a set of tasks, and so does `all`.
    """

    tasks: Mapping[str, Task]
    buckets: tuple[str, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)
    sets: Mapping[str, Callable[[], Sequence[str]]] = field(default_factory=dict)
    """Further sets, each with an order of its own. One is listed only when it is selected."""
    short_names: Mapping[str, str] = field(default_factory=dict)
    """For a task whose name is too long for a table, the alias that stands for it there."""
    optional: tuple[str, ...] = ()
    """The buckets that are benchmarks of their own, and that `all` leaves out."""

    def __post_init__(self) -> None:
        taken = {name.lower() for name in ("all", *self.buckets, *self.sets)}
        for name in self.tasks:
            if not re.fullmatch(r"\w[\w.+-]*", name) or name.lower() in taken:
                raise UsageError(
                    f"a task cannot be named {name!r}: use letters, digits and . _ + -, and a name that no other task, "
                    "bucket or set has in any letter case"
                )
            taken.add(name.lower())

    def canonical_name(self, name: str) -> str:
        """A task's own name, given that or an alias in any letter case."""
        name = name.strip().lower()
        for spelling, task in (*self.aliases.items(), *zip(self.tasks, self.tasks, strict=True)):
            if spelling.lower() == name:
                return task
        raise UsageError(f"unknown task {name[:80]!r}. {self.suggestion(name)}")

    def suggestion(self, name: str) -> str:
        meant = {each.lower(): each for each in (*self.tasks, *self.buckets, *self.sets)} | dict(self.aliases)
        nearest = difflib.get_close_matches(name[:80].lower(), meant, 1, 0.5)
        guess = f"Did you mean {meant[nearest[0]]}? " if nearest else ""
        return f"{guess}`simwire tasks` lists all {len(self.tasks)}."

    def words(self, selection: str) -> list[str]:
        """The names in a selection. A set's is spelled as the catalog has it, however its parts were joined."""
        text = selection.lower()
        for name in (*self.buckets, *self.sets):
            spellings = "[ _-]".join(map(re.escape, re.split("[_-]", name.lower())))
            text = re.sub(rf"(?<![^,\s]){spellings}(?![^,\s])", name, text)
        return re.findall(r"[^,\s]+", text)

    def select(self, selection: str, offered: Collection[str]) -> tuple[str, ...]:
        """Canonical names, in the order given, for tasks and sets. A bucket chooses from those `offered`."""
        named_as: dict[str, str] = {}
        for word in self.words(selection):
            for name in self._expand(word, offered):
                if name in named_as:
                    raise UsageError(
                        f"the task {name} is selected twice (by {named_as[name]} and {word}): name it once"
                    )
                named_as[name] = word
        if not named_as:
            raise UsageError(f"no task is selected: give task names, a bucket ({', '.join(self.buckets)}) or all")
        return tuple(named_as)

    def short_name(self, task: str) -> str:
        return self.short_names.get(task, task)

    def abridged(self, tasks: Collection[str]) -> list[str]:
        """The fewest and shortest words that select these tasks."""
        partial = {task.bucket for name, task in self.tasks.items() if name not in tasks}
        chosen = (task for name, task in self.tasks.items() if name in tasks)
        return list(dict.fromkeys(self.short_name(t.name) if t.bucket in partial else t.bucket for t in chosen))

    def whole(self, selected: Collection[str], offered: Collection[str]) -> list[str]:
        """The tasks of the benchmarks that a selection is a part of."""
        benchmarks = set(map(self._benchmark_of, selected))
        return [name for name in offered if self._benchmark_of(name) in benchmarks]

    def _benchmark_of(self, task: str) -> str:
        return bucket if (bucket := self.tasks[task].bucket) in self.optional else "all"

    def _expand(self, word: str, offered: Collection[str]) -> list[str]:
        if word == "all" or word in self.buckets:
            return [name for name in offered if word in (self._benchmark_of(name), self.tasks[name].bucket)]
        names = list(self.sets[word]()) if word in self.sets else [self.canonical_name(word)]
        if lacking := [name for name in names if name not in offered]:
            which = f", which is in {word}" if word in self.sets else ""
            raise UsageError(f"this track has no task {lacking[0]}{which}; it has {', '.join(offered)}")
        return names
