"""What a track declares. The one state machine reads these fields, and never a track's name."""

from collections.abc import Callable, Mapping, Sequence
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
    seed: int
    any_seed: bool = False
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
