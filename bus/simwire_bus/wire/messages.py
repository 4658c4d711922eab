"""Every request and reply of the wire, declared once. The node validates by these, and clients are typed by them."""

from dataclasses import dataclass
from typing import Any, TypedDict

from numpy.typing import NDArray

from simwire_bus.stored.contracts import (
    ActionContract,
    BridgePresets,
    Limits,
    ObservationContract,
    RoundParts,
    TaskSpec,
)
from simwire_bus.stored.records import Attempt, PolicyIdentity, Source
from simwire_bus.stored.run import Run

Array = NDArray[Any]


@dataclass(frozen=True)
class Describe:
    """Ask for the contracts and for where the node stands. A development node also describes any `task`."""

    task: str | None = None


@dataclass(frozen=True)
class Open:
    """Begin a policy's session: name the policy, and replace the actor key.

    Without `ask_again`, a single episode that is continued begins at its break, as suits a person or an agent.
    `credentials` are the policy's, which the node takes out of all that it says before that is stored.
    """

    policy: PolicyIdentity | None = None
    halt_after_errors: int | None = None
    lease_s: float | None = None
    ask_again: bool = True
    credentials: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reset:
    """Start the next episode. `after` is the node's latest episode; the other fields are for a development node."""

    after: str | None = None
    task: str | None = None
    seed: int | None = None
    index: int | None = None
    play_on: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Call:
    """A policy call within an episode, and what the policy cares to report about it."""

    episode: str
    seq: int
    latency_s: float | None = None
    usage: dict[str, float] | None = None
    provider: str | None = None
    log: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Step(Call):
    """Run one action or a chunk. `clipped` counts those of its actions that the sender clipped."""

    actions: Any = None
    clipped: int = 0


@dataclass(frozen=True, kw_only=True)
class Observe(Call):
    """Look without acting, with images."""


@dataclass(frozen=True, kw_only=True)
class Restart(Call):
    """Go back to the initial state, and discard the trajectory so far."""


@dataclass(frozen=True, kw_only=True)
class Stop(Call):
    """End the episode with an outcome."""


@dataclass(frozen=True, kw_only=True)
class Abort(Call):
    """End the episode with an error. Only the harness may blame the infrastructure."""

    reason: str = ""
    source: Source = "policy"


@dataclass(frozen=True)
class GetStatus:
    """Ask how the run is going; with `attempts`, also for every attempt at the schedule.

    `untimed` says that the policy is being debugged: from then on, an unscored run has no wall clock.
    """

    attempts: bool = False
    untimed: bool | None = None


@dataclass(frozen=True)
class Close:
    """Shut the node down. An active episode ends in an infrastructure error."""


class Calibration(TypedDict):
    """OpenCV's conventions: 3x3 intrinsics, and a 4x4 pose with x right, y down and z forward."""

    intrinsics: Array
    camera_to_world: Array


class _Observation(TypedDict):
    instruction: str
    images: dict[str, Array]


class Observation(_Observation, total=False):
    """All but the instruction and the images is absent unless the track declares it."""

    depth: dict[str, Array]
    calibration: dict[str, Calibration]
    state: dict[str, Array]
    oracle: dict[str, Any]
    round: RoundParts
    feedback: dict[str, float]
    raw: Any


class HarnessView(TypedDict):
    events_endpoint: str
    output_dir: str | None
    run: Run


class _RequiredDescription(TypedDict):
    track: str
    protocol_id: str
    dev: bool
    scored: bool
    oracle: list[str]
    verbs: list[str]
    observation: ObservationContract
    action: ActionContract
    limits: Limits
    bridge_presets: BridgePresets
    feedback: list[str]
    episode: str | None
    active: bool
    next_seq: int


class Description(_RequiredDescription, total=False):
    """What a node says of itself: its track, contracts, limits and present episode."""

    evaluator: HarnessView
    episodes: int
    training_seed: int | None
    seconds_left: float
    one_hot: dict[str, int]


class Session(TypedDict):
    actor_key: str


class _Started(TypedDict):
    episode: str
    next_seq: int
    seed: int
    phase: str
    episode_index: int
    task_spec: TaskSpec
    observation: Observation


class Started(_Started, total=False):
    """The reply to `reset`: an episode with its first observation.

    `seed` is for the policy's own use, and says nothing of the simulator's. A continued episode has its `step`.
    """

    step: int
    delay: int


class _Progress(TypedDict):
    episode: str
    next_seq: int
    done: bool
    executed: int
    step: int
    feedback: dict[str, Any]


class Progress(_Progress, total=False):
    """The reply to a policy call. Stop and abort have no observation.

    Under a delay, `delay` is the controls by which the next call will be late or, if measured, by which this one was.
    `diverged` says that a continued episode is `done` only in that the next reset takes it up at its break.
    """

    observation: Observation
    delay: int
    diverged: bool


class Playing(TypedDict):
    episode: str
    next_seq: int
    task: str
    index: int
    controls: int


class _Status(TypedDict):
    playing: Playing | None
    idle_s: float
    started: int
    outcomes: int
    remaining: bool
    problem: str | None


class Status(_Status, total=False):
    """The reply to `status`: what the node is playing, and what remains.

    `started` and `outcomes` count this session's episodes; `idle_s` is the wait for the actor so far.
    """

    attempts: list[Attempt]


class Closed(TypedDict):
    clean: bool


class ErrorBody(TypedDict):
    code: str
    message: str
    moved: bool
    ended: bool


VERBS: dict[str, tuple[type, type]] = {
    "describe": (Describe, Description),
    "open": (Open, Session),
    "reset": (Reset, Started),
    "step": (Step, Progress),
    "observe": (Observe, Progress),
    "restart": (Restart, Progress),
    "stop": (Stop, Progress),
    "abort": (Abort, Progress),
    "outcome": (GetStatus, Status),
    "close": (Close, Closed),
}
"""Each verb's request and reply."""
VERB_OF = {request: verb for verb, (request, _) in VERBS.items()}
EVALUATOR_VERBS = ("describe", "open", "abort", "outcome", "close")
