"""The protocol of practice and then exams on one instance, which several tracks share. Its design is ReAct-Manip's."""

import random
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, TypeVar

import msgspec

from simwire_bus.stored.records import Slot
from simwire_bus.stored.run import Scoring
from simwire_node.spec.tasks import Task
from simwire_node.spec.track import ActionRules

INSTANCES, PRACTICES, EXAMS, STRATA = 3, 10, 5, 5
GROUP = PRACTICES + EXAMS
EPISODES = INSTANCES * GROUP
DECIMALS = 4
EPISODE_SECONDS, TASK_SECONDS = 1800.0, 3600.0

BANK_SEED = 0
"""The `--seed` that stands for a bank. Any other draws fresh instances."""

ACTION_RULES = ActionRules(may_clip=False, replan_interval=1)
SCORING = Scoring(
    label=f"adaptation on {{tasks}}: {INSTANCES} instances each, of {PRACTICES} practice episodes and {EXAMS} exams",
    headline="groups",
    cluster="group",
    uncounted_phases=("practice",),
    needs_whole=True,
)

_Name = TypeVar("_Name", bound=str)


class Domain(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The range of a hidden property. Its strata are equal parts of it, on its scale."""

    low: float
    high: float
    scale: Literal["linear", "log"] = "linear"
    unit: str

    def at(self, fraction: float) -> float:
        """The value that lies this far, from 0 to 1, through the range."""
        if self.scale == "log":
            return float(self.low * (self.high / self.low) ** fraction)
        return self.low + (self.high - self.low) * fraction


def phase_at(position: int) -> tuple[Literal["practice", "exam"], int]:
    """The phase of an episode at this place in its group, and its index in that phase."""
    return ("practice", position) if position < PRACTICES else ("exam", position - PRACTICES)


def instance_name(track: str, task: str, instance: int, seed: int) -> str:
    """The text that seeds all of an instance's draws."""
    name = f"simwire {track} {task} {instance}"
    return name if seed == BANK_SEED else f"{name} under seed {seed}"


def draw_strata(draws: random.Random) -> list[int]:
    """One for each episode of a group. Every block of five has each stratum once, in an order of its own."""
    return [stratum for _ in range(GROUP // STRATA) for stratum in sorted(range(STRATA), key=lambda _: draws.random())]


def draw_hidden(domains: Mapping[_Name, Domain], stratum: int, draws: random.Random) -> dict[_Name, float]:
    return {name: round(domain.at((stratum + draws.random()) / STRATA), DECIMALS) for name, domain in domains.items()}


def group_slots(task: Task, strata: Iterable[int | None]) -> Iterator[Slot]:
    """A task's slots, given each episode's stratum in the order of play."""
    for number, stratum in enumerate(strata):
        instance, position = divmod(number, GROUP)
        notes = {"instance": instance} | ({} if stratum is None else {"stratum": stratum})
        yield Slot(task.name, number, task.bucket, f"{task.name}/{instance}", *phase_at(position), notes)
