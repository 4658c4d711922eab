"""An excerpt: some instances of a track that plays in groups, or their first episodes. It is never scored."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from simwire_bus.errors import UsageError
from simwire_bus.stored.records import Slot
from simwire_bus.stored.run import Settings
from simwire_node.spec.track import Track


@dataclass(frozen=True)
class Excerpt:
    """The part of a schedule that the user chose.

    Instances are a task's groups, counted from 0. None is all of them, or all of their episodes.
    """

    instances: tuple[int, ...] | None
    episodes: int | None

    def cut(self, slots: Iterable[Slot]) -> Iterator[Slot]:
        for _, of_task in groupby(slots, lambda slot: slot.task):
            for number, group in enumerate(_groups(of_task)):
                if self.instances is None or number in self.instances:
                    yield from group[: self.episodes]


def groups_of(track: Track) -> list[list[Slot]]:
    """The groups of the track's first task, which every other task has too. Empty if the track has no groups."""
    schedule = track.schedule
    return _groups(schedule.layout([next(iter(schedule.tasks.values()))], schedule.episodes))


def excerpt_of(settings: Settings, track: Track) -> Excerpt | None:
    """None if the settings leave the track's groups whole, or if it has none."""
    groups = groups_of(track)
    if not groups:
        if settings.instances is not None:
            raise UsageError(f"the {track.name} track does not play instances in groups: leave out --instances")
        return None
    size = len(groups[0])
    episodes = None if settings.episodes in (size, track.schedule.episodes) else settings.episodes
    if episodes and episodes > size:
        raise UsageError(f"--episodes is {episodes}, and an instance of the {track.name} track has {size}")
    excerpt = Excerpt(_instances(settings.instances, len(groups)), episodes)
    if excerpt == Excerpt(None, None):
        return None
    option = "--instances" if excerpt.instances else "--episodes"
    if settings.profile is not None:
        raise UsageError(f"only whole tasks of the {track.name} track are scored: leave out --profile, or {option}")
    if settings.dev:
        raise UsageError(f"a development node resets to any episode of any instance: leave out {option}")
    return excerpt


def _instances(text: str | None, count: int) -> tuple[int, ...] | None:
    if text is None or text.strip().lower() == "all":
        return None
    words, known = set(re.findall(r"[^,\s]+", text)), [str(number) for number in range(count)]
    if not words or not words <= set(known):
        raise UsageError(f"--instances is {text[:80]!r}: give one or more of {', '.join(known)}, with commas between")
    return None if len(words) == count else tuple(sorted(map(int, words)))


def _groups(slots: Iterable[Slot]) -> list[list[Slot]]:
    return [list(group) for name, group in groupby(slots, lambda slot: slot.group) if name]
