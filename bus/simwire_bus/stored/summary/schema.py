"""The fields of summary.json."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, NamedTuple

from simwire_bus.stored.protocol import ProtocolSpec
from simwire_bus.stored.records import (
    FULL_POINTS,
    Break,
    Budgets,
    Counters,
    Latency,
    Measurements,
    PolicyIdentity,
    Slot,
    Stage,
)
from simwire_bus.stored.run import Branch, Run, Scoring

NOT_ATTEMPTED, EVIDENCE_LOST = "not_attempted", "evidence_lost"
Interval = tuple[float, float]
FOLDER_REUSED = "the folder now holds another episode"
"""The `evidence_problem` of a retained row whose folder was used again."""


class Measure(NamedTuple):
    """What a headline is a mean of, and how its figures are written."""

    name: str
    style: str
    highest: float | None
    """None if it has no bounds. Otherwise it starts at 0."""
    change_unit: str
    change_scale: int
    """How many of `change_unit` make one of the measure's own."""
    change_style: str

    def shown(self, figure: float | None) -> str:
        return "-" if figure is None else format(figure, self.style)

    def shown_change(self, change: float) -> str:
        return format(self.change_scale * change, self.change_style)


MEASURES = {
    "success": Measure("rate", ".1%", 1, "percentage points", 100, "+.1f"),
    "points": Measure("points", ".1f", FULL_POINTS, "points", 1, "+.1f"),
    "return": Measure("return", ",.2f", None, "units of return", 1, "+,.2f"),
}


@dataclass(kw_only=True)
class Row(Measurements, Counters, Slot):
    """A scheduled episode and its last attempt. Paths are from the summary's directory."""

    success: bool | None = None
    end_reason: str = NOT_ATTEMPTED
    policy: PolicyIdentity | None = None
    attempts: int = 0
    breaks: tuple[Break, ...] = ()
    retained: bool = False
    """Whether another command played it."""
    evidence: str | None = None
    evidence_problem: str | None = None
    video: str | None = None

    @property
    def verdict(self) -> str:
        return {True: "success", False: "failure", None: "error" if self.error else "missing"}[self.success]

    def earned(self, scoring: Scoring) -> float:
        """The episode's figure in the scoring's measure: 0 or 1, its points, or its return.

        With no outcome, it is 0.
        """
        if scoring.measure == "success" or self.success is None:
            return float(bool(self.success))
        if scoring.measure == "return":
            return self.total_reward or 0.0
        return min(max(self.points or 0, 0), FULL_POINTS)

    @property
    def recorded_here(self) -> bool:
        return self.evidence is not None and Path(self.evidence).parent == Path("episodes")


@dataclass(frozen=True)
class Rate:
    """A success rate from 0 to 1, with its 95% interval and the samples that this rests on."""

    rate: float
    low: float
    high: float
    successes: int
    episodes: int
    clusters: int
    effective_n: float


@dataclass(frozen=True)
class Tally:
    """Episodes by how they ended. `missing` were not attempted, or are still running. A rate needs every outcome."""

    scheduled: int
    successes: int
    failures: int
    errors: int
    missing: int
    rate: Rate | None
    practice_errors: int = 0
    """Practice episodes count nowhere else, but an error in one costs its group the exams."""
    points: float | None = None
    """The mean, if every episode has an outcome with points."""
    points_interval: Interval | None = None
    """Its 95% interval, on a track that is scored by points."""
    total_reward: float | None = None
    max_reward: float | None = None
    """Likewise the means of the episodes' returns, and of their highest rewards."""
    return_interval: Interval | None = None
    """The 95% interval of the mean return, on a track that is scored by it."""
    stages: dict[Stage, int] = field(default_factory=dict)
    """The failures by how far they came. Empty unless some failure has a stage."""

    @property
    def all_errors(self) -> int:
        return self.errors + self.practice_errors

    def measured(self, measure: str) -> tuple[float | None, Interval | None]:
        """The mean in that measure, and its interval, which one episode does not have."""
        mean, interval = {
            "success": (self.rate.rate, (self.rate.low, self.rate.high)) if self.rate else (None, None),
            "points": (self.points, self.points_interval),
            "return": (self.total_reward, self.return_interval),
        }[measure]
        return mean, interval if self.scheduled > 1 else None


@dataclass(frozen=True, kw_only=True)
class Summary:
    """All that is said about a run. It follows from run.json and the rows, so `verify` can compute it again."""

    FORMAT: ClassVar[int] = Run.FORMAT
    format_version: int = FORMAT
    run_id: str
    track: str
    protocol_id: str
    protocol: ProtocolSpec
    label: str
    profile: str | None
    seed: int
    budgets: Budgets
    scoring: Scoring
    shared_seeds: bool = False
    short_names: dict[str, str] = field(default_factory=dict)
    scored: bool
    complete: bool
    partial: bool
    """Whether the schedule is less than the track's own."""
    shard: str | None = None
    branch: Branch | None = None
    control_only: bool
    mixed: bool = False
    """Whether more than one policy played."""
    score: float | None
    """With the next three, in the scoring's measure: a rate from 0 to 1, points from 0 to 100, or a return."""
    headline: str
    interval: Interval | None
    lower_bound: float | None
    """What the headline comes to if no other episode succeeds, or earns a point. Returns have no such bound."""
    overall: Tally
    """Practice episodes are left out here, and in the buckets and tasks. Its rate is the pooled one."""
    bucket_mean: Rate | None
    buckets: dict[str, Tally]
    tasks: dict[str, Tally]
    groups: dict[str, Tally] = field(default_factory=dict)
    """Each group's exams. A rate is the group's score, and an invalid group has none."""
    task_budgets: dict[str, Budgets] = field(default_factory=dict)
    totals: Counters
    retried: int
    continued: int = 0
    """Episodes that went on after an error. Each row's `breaks` has the causes."""
    latency: Latency | None
    """The median is that of the episodes' medians. None if that of any outcome is unknown."""
    warnings: list[str] = field(default_factory=list)
    episodes: list[Row]

    def short_name(self, task: str) -> str:
        return self.short_names.get(task, task)

    @property
    def counted(self) -> list[Row]:
        return list(filter(self.scoring.counts, self.episodes))

    @property
    def title(self) -> str:
        specs = dict.fromkeys(row.policy.spec for row in self.episodes if row.policy)
        return self.profile or ", ".join(specs) or "an unnamed policy"

    @property
    def measure(self) -> Measure:
        return MEASURES[self.scoring.measure]

    @property
    def by_success(self) -> bool:
        return self.scoring.measure == "success"

    @property
    def by_points(self) -> bool:
        return self.scoring.measure == "points"

    @property
    def by_return(self) -> bool:
        return self.scoring.measure == "return"

    @property
    def has_success(self) -> bool:
        """Whether a count of successes means anything."""
        return self.scoring.has_success or self.overall.successes > 0

    def verdict_of(self, row: Row) -> str:
        """The row's verdict as it is shown: with no notion of success, an outcome is no failure."""
        return "played" if row.success is False and not self.has_success else row.verdict

    @property
    def has_points(self) -> bool:
        return any(row.points is not None for row in self.episodes)

    @property
    def has_rewards(self) -> bool:
        """Whether rewards can be shown.

        They cannot if the simulator gives none, or the run's format did not sum them.
        """
        return self.by_return or any(row.total_reward or row.max_reward for row in self.episodes)

    @property
    def shown_interval(self) -> Interval | None:
        """That of one episode says nothing, and is not shown."""
        return self.interval if self.overall.scheduled > 1 else None

    @property
    def figure_name(self) -> str:
        """The word for the headline: only a scored run that is no control has a score."""
        if self.scored and not self.control_only:
            return "score"
        return {"success": "success rate", "points": "headline", "return": "return"}[self.scoring.measure]

    def shown(self, figure: float, *, unit: bool = False) -> str:
        """The headline, or one of its bounds, as text."""
        return self.measure.shown(figure) + (" points" if unit and self.by_points else "")
