"""What a track declares. The one state machine reads these fields, and never a track's name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from numpy.typing import ArrayLike

from simwire_bus._records import Slot
from simwire_node._camera import Camera
from simwire_pins._catalog import TASKS

if TYPE_CHECKING:
    from simwire_node._simulator import Simulator

Orientation = Literal["rot180", "native"]

CONTROL_HZ = 80
ACTION_SIZE = 4
ACTION_LOW, ACTION_HIGH = -1.0, 1.0


class StateField(NamedTuple):
    """A float64 array that the policy may see. A length of -1 varies with the task or the moment."""

    shape: tuple[int, ...]
    read: Callable[["Simulator"], ArrayLike]


def task_by_task(tasks: Sequence[str], episodes: int) -> list[Slot]:
    return [Slot(task, episode, TASKS[task].bucket) for task in tasks for episode in range(episodes)]


@dataclass(frozen=True, kw_only=True)
class Track:
    name: str
    protocol_ids: Mapping[Orientation, str]
    """One for each image orientation that the track offers. The first is the default."""
    label: str
    """What its score is called. `{tasks}` and `{episodes}` are the schedule's counts."""
    headline: Literal["pooled", "buckets", "groups"] = "pooled"
    control_only: bool = False
    """Whether results are a control, to be reported apart from scores."""

    tasks: tuple[str, ...] = tuple(TASKS)
    layout: Callable[[Sequence[str], int], Sequence[Slot]] = task_by_task
    """The schedule, given the selected tasks and the episodes for each."""
    episodes: int = 1
    max_episodes: int | None = None
    """The most that `--episodes` may ask for. None if the track's count is the only one."""
    longer_track: str | None = None
    """The track that shows a policy the same and plays more episodes."""
    seed: int
    any_seed: bool = False
    seed_by_episode: bool = False
    """Whether episode i draws its goal under the seed plus i. Only the track's own seed is then its evaluation: any
    other is named in the protocol ID, and may draw none of that one's goals."""
    retry_interrupted: bool = False

    builder: str
    """`module:function` that turns a Placement into an Instance. It is a name so that a track loads no simulator."""
    setup_controls: int = 0

    cameras: tuple[Camera, ...]
    frames: Literal["every_control", "delivered", "on_request"] = "every_control"
    """What is drawn and recorded: each control, each observation sent, or only what `observe` asks for."""
    state: Mapping[str, StateField] = field(default_factory=dict)
    instructions: Mapping[str, str] = field(default_factory=dict)
    """Wording that differs from the catalog's."""
    varying: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each task, the names of the hidden conditions that change between episodes."""
    feedback: tuple[Literal["success", "controls"], ...] = ()

    verbs: tuple[str, ...] = ("describe", "reset", "step", "stop", "abort")
    action_dtype: Literal["float32", "float64"] = "float32"
    clip: Literal["none", "host", "node"] = "none"
    may_clip: bool = True
    """Whether `--clip-actions` is offered."""
    replan_interval: int | None = None

    horizon: int | None
    episode_seconds: float | None = None
    task_seconds: float | None = None
    grading: Literal["first_success", "final_state"] = "first_success"
    """Running out of time is graded like any other end under `final_state`, and is otherwise a policy error."""
    hand_in: bool = False
    """Whether each outcome's last trajectory is saved, and confirmed as `simwire grade` would."""

    def instruction(self, task: str) -> str:
        return self.instructions.get(task, TASKS[task].instruction)

    @property
    def own_seeds(self) -> range:
        """The seeds under which the track draws its goals by default."""
        return range(self.seed, self.seed + ((self.max_episodes or self.episodes) if self.seed_by_episode else 1))

    def draws_own_goal(self, seed: int, episode: int) -> bool:
        return seed + episode * self.seed_by_episode in self.own_seeds

    def overlap(self, seed: int, episodes: Iterable[int]) -> str | None:
        """Why these episodes may not be played under a seed that is not the track's own, if they may not."""
        shared = next((episode for episode in episodes if self.draws_own_goal(seed, episode)), None)
        if seed == self.seed or shared is None:
            return None
        own = self.own_seeds
        return (
            f"under seed {seed}, episode {shared} would have a goal of the {self.name} track's evaluation: episode i "
            f"draws under the seed plus i, and the evaluation has {own[0]} to {own[-1]}. "
            f"Use a seed of {own.stop} or more."
        )
