"""Records that are both stored and sent: attempts and their results."""

from dataclasses import dataclass, field, fields
from datetime import datetime, timezone
from typing import Any, Literal

FORMAT_VERSION = 1
"""Of every stored record that has no FORMAT of its own: manifests with their event logs, and the ledger."""

FULL_POINTS = 100

EndReason = Literal[
    "success",
    "terminated",
    "truncated",
    "horizon",
    "call_cap",
    "stop",
    "wall_clock",
    "policy_error",
    "infrastructure_error",
]
Source = Literal["policy", "infrastructure"]
Stage = Literal["not_reached", "reached", "moved", "near_goal"]
STAGES: dict[Stage, str] = {
    "not_reached": "never reached the object",
    "reached": "reached the object",
    "moved": "moved the object",
    "near_goal": "came near the goal",
}
"""How far an episode came that did not succeed, in order."""


@dataclass
class Slot:
    """One scheduled episode. `episode` counts from 0 within the task.

    The slots of one `group` are played in order by one fresh policy process. `notes` are the harness's alone:
    a claim has them, and run.json, which a policy may find, does not. So they are no part of a slot's identity.
    """

    task: str
    episode: int
    bucket: str
    group: str | None = None
    phase: str = "evaluation"
    phase_index: int = 0
    notes: dict[str, Any] = field(default_factory=dict, compare=False)

    @property
    def name(self) -> str:
        return f"{self.task}-{self.episode}"


@dataclass(frozen=True)
class Budgets:
    """The limits of an episode; None is no limit. Results under different budgets are never merged."""

    max_steps: int | None
    max_policy_calls: int | None
    replan_interval: int | None
    episode_seconds: float | None = None
    task_seconds: float | None = None


@dataclass(frozen=True)
class PolicyIdentity:
    """Which policy played, as the harness named it. What is None was not looked at."""

    spec: str
    args: str = "{}"
    """The factory's keyword arguments, as JSON."""
    source_sha256: str | None = None
    imports_sha256: str | None = None
    """Of the modules that the source imports, apart from installed libraries. Only in format 2."""
    files: tuple[tuple[str, str], ...] | None = None
    """Each argument that names a file or a folder, with a digest of what is there. Only in format 2."""
    seeded: bool = False
    """Whether the host seeded the global random generators."""
    call: str | None = None
    """For a live model with neither arguments nor `weights`: a token of the call in which its run began."""
    named_files: tuple[tuple[str, str], ...] | None = None
    """Each file of weights or code that the arguments name, or that is in a folder that they name, with its digest."""
    weights: str | None = None
    """A digest of a live model's state_dict."""


@dataclass(frozen=True)
class Failure:
    """The error in which an attempt ended."""

    source: Source
    code: str
    message: str


@dataclass(frozen=True)
class Break:
    """An error after which an attempt was continued: the ID that it had, and the controls and seconds spent by then."""

    episode_id: str
    controls: int
    wall_s: float
    error: Failure
    charged_s: float | None = None
    unanswered_s: float = 0.0


@dataclass(frozen=True)
class Claim:
    """The permission to play one slot, taken before its reset. `attempt` counts from 1."""

    slot: Slot
    attempt: int
    seed: int
    budgets: Budgets
    episode_id: str
    run_id: str
    claimed: str
    policy: PolicyIdentity | None
    breaks: tuple[Break, ...] = ()
    pause_s: float = 0.0
    """How long the policy took between its group's last episode and this one. The task's clock counts it."""
    play_on: bool = False
    """Whether the episode goes on after a success, for training. Only a development node grants it."""

    @property
    def folder(self) -> str:
        """The name of the attempt's journal and of its evidence."""
        return self.slot.name if self.attempt == 1 else f"{self.slot.name}-attempt{self.attempt}"


@dataclass
class Counters:
    """The running counts of an episode."""

    policy_calls: int = 0
    action_decisions: int = 0
    controls: int = 0
    setup_controls: int = 0
    physics_ticks: int = 0
    """Of the policy's controls alone."""
    frames: int = 0
    clipped_actions: int = 0
    restarts: int = 0


@dataclass(frozen=True)
class Latency:
    """Seconds that the policy took for its calls."""

    calls: int
    total_s: float
    median_s: float
    max_s: float


@dataclass(kw_only=True)
class Measurements:
    """What a result and a row of the summary both state of an attempt. Whatever is unknown is None."""

    points: float | None = None
    reason: str | None = None
    """The task's own reason for the end."""
    total_reward: float | None = None
    """An outcome's return: the sum of the rewards of its controls, since its last restart."""
    max_reward: float | None = None
    """The highest of those rewards."""
    stage: Stage | None = None
    """Of a failure, on a task that names its object and its goal. It is a diagnosis, and changes no score."""
    error: Failure | None = None
    goal: list[float] | None = None
    initial_state_sha256: str | None = None
    final_state_sha256: str | None = None
    cleanup_error: str | None = None
    wall_s: float | None = None
    charged_s: float | None = None
    """The part of `wall_s` that the track's clocks count."""
    unanswered_s: float | None = None
    """With an error: how long the policy had had its last observation without deciding on it."""
    latency: Latency | None = None
    usage: dict[str, float] | None = None
    provider: str | None = None


@dataclass
class Result(Measurements):
    """How an attempt ended: in an outcome, or in an error with `success` None."""

    success: bool | None
    end_reason: EndReason
    counters: Counters


@dataclass(frozen=True)
class Attempt:
    """A ledger entry. It has no result while it is being played."""

    format_version: int
    claim: Claim
    result: Result | None
    output_dir: str | None = None
    """Where a scored attempt's evidence was recorded."""


@dataclass(frozen=True)
class BrokenAttempt:
    """What the harness tells its nodes of an attempt that ended in an error, and that they may take up.

    `record` is the ID of the attempt's part that went furthest, if any has a record; the state and the provider are
    those at its end. Once a control has run, only `policy` may go on.
    """

    claim: Claim
    latest: Break
    policy: PolicyIdentity | None
    record: str | None = None
    state_sha256: str | None = None
    provider: str | None = None


@dataclass(frozen=True)
class Resumption:
    """A place where a node may go on: at `slot`, which is `broken` or else was never attempted.

    In a group, `earlier` has the episodes before it, which the policy must go through again.
    """

    slot: str
    broken: BrokenAttempt | None = None
    earlier: tuple[Attempt, ...] = ()


REPLAY_DIFFERS = "replay_differs"
"""The code of the error that ends a continued episode whose record does not repeat."""
POLICY_DIFFERS = "policy_differs"
"""The code of the error that ends a continued group whose policy does not repeat its actions."""


def fields_of(record: Any) -> dict[str, Any]:
    """As `vars`, which for a record that was read has the file's order, and lacks what was left to its default."""
    return {each.name: getattr(record, each.name) for each in fields(record)}


def now() -> str:
    """The time as records state it: UTC, in ISO 8601."""
    return datetime.now(timezone.utc).isoformat(timespec="seconds")
