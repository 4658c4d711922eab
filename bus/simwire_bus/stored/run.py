"""run.json: all that is needed to judge a run, with no simulator and no track installed."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal

from simwire_bus.stored.action_space import ActionSpace
from simwire_bus.stored.conditions import Conditions, read_conditions
from simwire_bus.stored.protocol import ProtocolSpec
from simwire_bus.stored.records import Budgets, Slot, fields_of

Orientation = Literal["rot180", "native"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The schedule options. None stands for the track's own value."""

    track: str = "mt50"
    tasks: str = "all"
    schedule: Literal["fast", "full"] | None = None
    seed: int | None = None
    episodes: int | None = None
    instances: str | None = None
    max_steps: int | None = None
    max_policy_calls: int | None = None
    replan_interval: int | None = None
    budget_mode: Literal["horizon"] = "horizon"
    episode_seconds: float | None = None
    task_seconds: float | None = None
    image_orientation: Orientation | None = None
    renderer: Literal["native", "raster"] = "native"
    delay: str | None = None
    perturb: str | None = None
    cameras: str | None = None
    construction: Literal["cached", "literal"] = "cached"
    evidence: Literal["frames", "video", "actions"] = "frames"
    clip_actions: bool = False
    oracle: bool = False
    geometry: bool = False
    state_only_smoke: bool = False
    shard: str | None = None
    profile: str | None = None
    dev: bool = False

    @property
    def imposed(self) -> Conditions:
        return read_conditions(self.delay, self.perturb, self.cameras)

    @property
    def shows_geometry(self) -> bool:
        return self.oracle and self.geometry

    def overrides(self, stated: "Settings") -> list[str]:
        """Of the settings that change no outcome, and so may vary within a run, those that are not as `stated`."""
        return [
            name for name in ("construction", "evidence", "geometry") if getattr(self, name) != getattr(stated, name)
        ]


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """How outcomes become a result."""

    label: str
    """What the result is called. `{tasks}` and `{episodes}` stand for the schedule's counts."""
    grading: Literal["first_success", "final_state"] = "first_success"
    measure: Literal["success", "points", "return"] = "success"
    """What the headline is a mean of: successes, from 0 to 1, points, from 0 to 100, or returns."""
    headline: Literal["pooled", "buckets", "groups"] = "pooled"
    cluster: Literal["goal", "group", "episode"] = "goal"
    """What the episodes share that are not independent samples."""
    uncounted_phases: tuple[str, ...] = ()
    needs_whole: bool = False
    """Whether only the whole schedule has a headline."""
    control_only: bool = False
    """Whether results are a control, to be reported apart from scores."""
    hand_in: bool = False
    """Whether each outcome's last trajectory is saved, and confirmed as `simwire grade` would."""
    buckets: tuple[str, ...] = ()
    whole: tuple[int, int] = (0, 0)
    """The track's own number of tasks, and of episodes a task. A plan fills in this and the two above."""

    def counts(self, slot: Slot) -> bool:
        return slot.phase not in self.uncounted_phases

    def cluster_of(self, slot: Slot, goal: Sequence[float] | None) -> Hashable:
        """What `slot` shares with the episodes that it is not independent of. None if there are none."""
        if self.cluster == "goal" and goal:
            return (slot.task, *goal)
        return slot.group if self.cluster == "group" else None


@dataclass(frozen=True)
class Run:
    """Written when the run begins, and never again. `settings` are enough to set up the same conditions."""

    FORMAT: ClassVar[int] = 3
    format_version: int
    run_id: str
    created: str
    track: str
    protocol_id: str
    protocol: ProtocolSpec
    profile: str | None
    seed: int
    budgets: Budgets
    settings: Settings
    scoring: Scoring
    actions: ActionSpace
    task_actions: dict[str, ActionSpace]
    """Of the tasks whose actions are not as above."""
    schedule: tuple[Slot, ...]
    task_budgets: dict[str, Budgets] = field(default_factory=dict)
    """Of the tasks with limits of their own. `budgets` then has None for a limit that is left to each task."""
    shared_seeds: bool = False
    """Whether episode i of every task is reset under the seed plus i, so that the tasks share their random draws."""

    @cached_property
    def slots(self) -> dict[str, Slot]:
        """The schedule, by name."""
        return {slot.name: slot for slot in self.schedule}

    def budgets_of(self, task: str) -> Budgets:
        return self.task_budgets.get(task, self.budgets)

    def actions_of(self, task: str) -> ActionSpace:
        return self.task_actions.get(task, self.actions)

    def conditions(self) -> dict[str, object]:
        """What two runs must share for their results to be merged. A scored run's folder is named by their hash."""
        names = {"track": self.track, "protocol": self.protocol_id, "profile": self.profile and self.profile.casefold()}
        return {
            **names,
            "seed": self.seed,
            **fields_of(self.budgets),
            **({"task_budgets": sorted(self.task_budgets.items())} if self.task_budgets else {}),
            "schedule": [slot.name for slot in self.schedule],
        }


def differences(first: Mapping[str, object], second: Mapping[str, object]) -> str:
    """The keys on which two sets of conditions differ, with both values where they are short."""
    return "; ".join(
        f"{key} differs" if isinstance(first.get(key, []), list) else f"{key} {first[key]}, not {second[key]}"
        for key in {**first, **second}
        if first.get(key) != second.get(key)
    )
