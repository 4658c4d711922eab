"""The 50 tasks of MT50 in native order, with StarVLA's buckets and the instructions that checkpoints are trained on.

The instructions in catalog.tsv are benchmark data from Meta-World, LeRobot and StarVLA. They must not be reworded.
"""

import difflib
import re
from collections.abc import Iterable
from importlib.resources import files
from typing import NamedTuple

BUCKETS = ("easy", "medium", "hard", "very_hard")
ALIASES = {
    "nut-assembly-v3": "assembly-v3",
    "nut-disassemble-v3": "disassemble-v3",
    "door-v3": "door-open-v3",
    "peg-insertion-side-v3": "peg-insert-side-v3",
    "sweep-into-goal-v3": "sweep-into-v3",
}


class Task(NamedTuple):
    name: str
    bucket: str
    instruction: str


_LINES = files("simwire_pins").joinpath("catalog.tsv").read_text("utf-8").splitlines()
TASKS = {task.name: task for task in (Task(*line.split("\t")) for line in _LINES)}


def canonical_name(name: str) -> str:
    """A task's own name, given that or an alias in any letter case. Raises ValueError for any other."""
    name = name.strip().lower()
    name = ALIASES.get(name, name)
    if name not in TASKS:
        raise ValueError(f"unknown task {name[:80]!r}. {suggestion(name)}")
    return name


def suggestion(name: str) -> str:
    """What to tell someone who named an unknown task."""
    nearest = difflib.get_close_matches(name[:80].lower(), [*TASKS, *ALIASES, *BUCKETS], n=1, cutoff=0.5)
    guess = f"Did you mean {ALIASES.get(nearest[0], nearest[0])}? " if nearest else ""
    return f"{guess}`simwire tasks` lists all 50."


def select_tasks(selection: str | Iterable[str], among: Iterable[str] = TASKS) -> tuple[str, ...]:
    """Canonical names, in the order given, for tasks, buckets or `all`. The last two choose from `among`."""
    text = selection if isinstance(selection, str) else ",".join(selection)
    words = re.findall(r"[^,\s]+", re.sub(r"very[ -]hard", "very_hard", text.lower()))
    offered = tuple(among)
    named_as: dict[str, str] = {}
    for word in words:
        for name in _expand(word, offered):
            if name in named_as:
                raise ValueError(f"the task {name} is selected twice (by {named_as[name]} and {word}): name it once")
            named_as[name] = word
    if not named_as:
        raise ValueError(f"no task is selected: give task names, a bucket ({', '.join(BUCKETS)}) or all")
    return tuple(named_as)


def _expand(word: str, offered: tuple[str, ...]) -> Iterable[str]:
    if word == "all" or word in BUCKETS:
        return [name for name in offered if word in ("all", TASKS[name].bucket)]
    name = canonical_name(word)
    if name not in offered:
        raise ValueError(f"this track has no task {name}; it has {', '.join(offered)}")
    return [name]
