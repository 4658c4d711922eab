"""What a track declares: one small record for each concern. Code reads these, and never a track's name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_bus.stored.records import Slot
from simwire_bus.stored.run import Orientation, Scoring
from simwire_node.spec.camera import Camera
from simwire_node.spec.tasks import Task

TRAINING_SEED = 2000


def task_by_task(tasks: Sequence[Task], episodes: int) -> list[Slot]:
    return [Slot(task.name, episode, task.bucket) for task in tasks for episode in range(episodes)]


class FreshInstances(NamedTuple):
    """How a track with a bank draws instances outside it, under any seed but its own. They are never scored."""

    layout: Callable[[Sequence[Task], int], Sequence[Slot]]
    """Makes the slots from the selected tasks and the seed."""
    builder: str
    """It takes the place of the track's."""


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Which episodes are played. `layout` makes the slots from the selected tasks and the episodes for each."""

    tasks: Mapping[str, Task]
    layout: Callable[[Sequence[Task], int], Sequence[Slot]] = task_by_task
    episodes: int = 1
    max_episodes: int | None = None
    """The most that `--episodes` may ask for. None if the track's count is the only one."""
    longer_track: str | None = None
    """The track that shows a policy the same and plays more episodes."""
    tracks_of_sets: Mapping[str, str] = field(default_factory=dict)
    """For a set of tasks that is a benchmark with rules of its own, the track that plays it when it is selected."""
    seed: int = 0
    any_seed: bool = False
    """Whether `--seed` may change it."""
    seed_by_episode: bool = False
    """Whether episode i draws its goal under the seed plus i. Only the track's own seed is then its evaluation: any
    other is named in the protocol ID, and may draw none of that one's goals."""
    saved_goals: bool = False
    """Whether the goals are a saved list, the same under every seed. TRAINING_SEED alone draws others, and is named in
    the protocol ID."""
    trains_on_own_goals: bool = False
    """Whether the benchmark itself tests on its training goals, so that training on them is no leak."""
    retry_interrupted: bool = False
    """Whether `--retry-interrupted` is allowed."""
    bank: str | None = None
    """`module:function` that rebuilds the track's saved episodes, for `simwire bank`."""
    fresh: FreshInstances | None = None
    """Set `any_seed` with it."""

    def fresh_under(self, seed: int) -> FreshInstances | None:
        return None if seed == self.seed else self.fresh

    def slots(self, tasks: Iterable[str], episodes: int, seed: int) -> Sequence[Slot]:
        selected, fresh = [self.tasks[name] for name in tasks], self.fresh_under(seed)
        return fresh.layout(selected, seed) if fresh else self.layout(selected, episodes)

    @property
    def own_seeds(self) -> range:
        """The seeds under which the track draws its goals by default."""
        return range(self.seed, self.seed + ((self.max_episodes or self.episodes) if self.seed_by_episode else 1))

    @property
    def training_seed(self) -> int | None:
        """The seed of the goals to train on. None if the track has only those that it scores."""
        if self.trains_on_own_goals:
            return self.seed
        if not self.any_seed:
            return None
        overlaps = self.own_seeds.stop > TRAINING_SEED and (self.seed_by_episode or self.seed == TRAINING_SEED)
        return self.own_seeds.stop if overlaps else TRAINING_SEED

    def draws_own_goal(self, seed: int, episode: int) -> bool:
        if self.saved_goals:
            return seed != TRAINING_SEED
        return seed + episode * self.seed_by_episode in self.own_seeds

    def is_another_protocol(self, seed: int) -> bool:
        if self.saved_goals:
            return seed == TRAINING_SEED
        return (self.seed_by_episode or self.fresh is not None) and seed != self.seed

    def overlap(self, seed: int, episodes: Iterable[int]) -> str | None:
        """Why these episodes may not be played under a seed that is not the track's own, if they may not."""
        own, shared = self.own_seeds, next((n for n in episodes if self.draws_own_goal(seed, n)), None)
        if seed == self.seed or self.saved_goals or shared is None:
            return None
        return (
            f"under seed {seed}, episode {shared} would have a goal of the track's evaluation: episode i draws under "
            f"the seed plus i, and the evaluation has {own[0]} to {own[-1]}. Use a seed of {own.stop} or more."
        )


class StateField(NamedTuple):
    """An array that `read` takes from the simulator. A length of -1 varies. `names` label it in a dataset."""

    shape: tuple[int, ...]
    read: Callable[[Any], ArrayLike]
    names: Sequence[str] = ()
    dtype: str | None = "float64"
    """None keeps the simulator's own."""
    one_hot: int = 0
    """If the field is one index: the length of the one-hot vector that a training env shows in its place."""


@dataclass(frozen=True, kw_only=True)
class ObservationSpec:
    """What a policy is shown."""

    cameras: tuple[Camera, ...]
    frames: Literal["every_control", "delivered", "on_request"] = "every_control"
    """What is drawn and recorded: each control, each observation sent, or only what `observe` asks for."""
    state: Mapping[str, StateField] = field(default_factory=dict)
    privileged: bool = False
    """Whether `state` holds what no robot could measure."""
    raw: bool = False
    """Whether it also gets the simulator's own observation, in its own form."""
    feedback: tuple[Literal["success", "controls", "points", "reason"], ...] = ()
    """What it is told when an episode ends in an outcome."""
    running_feedback: tuple[str, ...] = ()
    """The keys of the simulator's `feedback` that come with every observation."""
    camera_aliases: Mapping[str, str] = field(default_factory=dict)
    """Other names that a policy or `--cameras` may use, each with the camera's own."""
    structured_prompt: bool = False
    """Whether `info` also has `language_prompt_structured`, as ReAct-Manip's policies expect."""
    composite_video: bool = False
    """Whether the evidence also has one video of all the cameras. It takes the recorder longer."""

    def read_state(self, simulator: Any) -> dict[str, NDArray[Any]]:
        return {name: np.array(each.read(simulator), each.dtype) for name, each in self.state.items()}


@dataclass(frozen=True, kw_only=True)
class ActionRules:
    """How a policy's calls are taken. `may_clip` offers `--clip-actions`."""

    verbs: tuple[str, ...] = ("describe", "reset", "step", "stop", "abort")
    """What a policy may send. There are also `observe` and `restart`."""
    dtype: Literal["float32", "float64"] = "float32"
    clip: Literal["none", "host", "node", "never"] = "none"
    """Who clips a value that is out of range. With `none` it is a policy error, and with `never` it runs as it is."""
    may_clip: bool = True
    replan_interval: int | None = None
    """The most actions of a chunk that run."""


@dataclass(frozen=True, kw_only=True)
class Clock:
    """An episode's limits: in controls, and in seconds."""

    horizon: int | None
    waits_at_horizon: bool = False
    """Whether the horizon ends an episode only when a step tries to pass it, so that a policy may still restart."""
    setup_controls: int = 0
    """Controls that hold the robot still before the first observation."""
    waits_for_first_action: bool = False
    """Whether a delay spares the first decision, since no action is known that holds the robot still."""
    episode_seconds: float | None = None
    task_seconds: float | None = None
    """Seconds for one episode, and for all of a task's."""
    charges_simulator: bool = False
    """Whether those seconds are of the wall clock. Otherwise the time to simulate, draw and record is left out."""
    timeout_is_outcome: bool = False
    """Whether an episode that runs out of seconds is graded as it stands. Otherwise that is a policy error."""


class HandIn(NamedTuple):
    """The hash of each task's one instance, which labels a trajectory, and the camera that films it."""

    instances: Mapping[str, str]
    camera: str


class Release(NamedTuple):
    """The last release that had an earlier version of a track whole, and the tasks that this one no longer has so."""

    name: str
    changed: frozenset[str]
    """In their scene, their draws or their rules."""
    reworded: frozenset[str]
    """Their instructions are kept, but not the paraphrases of those."""


@dataclass(frozen=True, kw_only=True)
class Track:
    """The rules of one evaluation on a family's tasks."""

    name: str
    """What `--track` takes: in lower case, with `-` and no `_`, and unlike every other track's."""
    protocol_ids: Mapping[Orientation, str]
    """One for each image orientation that the track offers. The first is the default."""
    builder: str
    """`module:callable` that makes a Simulator of an EpisodeSpec. It is a name so that a track loads no simulator."""
    schedule: Schedule
    observation: ObservationSpec
    actions: ActionRules = field(default_factory=ActionRules)
    clock: Clock
    scoring: Scoring
    hand_in: HandIn | None = None
    """Saves each episode's last trajectory. `simwire grade` serves only the first track that has one."""
    full_action: str | None = None
    """`module:function` that gives a task's ActionScale by its name. Only a node calls it."""
    observations: Mapping[str, ObservationSpec] = field(default_factory=dict)
    clocks: Mapping[str, Clock] = field(default_factory=dict)
    """These two are by task, for the tasks that `observation` or `clock` does not hold for."""
    earlier: tuple["Track", ...] = ()
    """The versions that this one replaces, oldest first. Stored runs replay and continue under theirs, as `name@1`."""
    release: Release | None = None
    """On an earlier version that is only partly kept."""

    def observation_of(self, task: str) -> ObservationSpec:
        return self.observations.get(task, self.observation)

    def clock_of(self, task: str) -> Clock:
        return self.clocks.get(task, self.clock)

    @property
    def shared_clock(self) -> Clock:
        """The limits that all the tasks have in common, with None for one in which they differ."""
        clocks = [self.clock_of(task) for task in self.schedule.tasks]
        limits = {name: {getattr(c, name) for c in clocks} for name in ("horizon", "episode_seconds", "task_seconds")}
        shared: dict[str, Any] = {name: values.pop() if len(values) == 1 else None for name, values in limits.items()}
        return replace(self.clock, **shared)
