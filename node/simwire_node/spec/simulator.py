"""What the state machine needs of one episode's simulator."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_bus.errors import SimwireError
from simwire_bus.stored.records import Slot
from simwire_node.spec.camera import Camera
from simwire_node.spec.tasks import Task


class EpisodeSpec(NamedTuple):
    """Which episode to build, the dtype of its actions, and whether to build it by the reference procedure."""

    task: Task
    slot: Slot
    seed: int
    dtype: str
    literal: bool
    cameras: tuple[Camera, ...] = ()
    """Those that `snapshot` will be asked for."""


class Transition(NamedTuple):
    """What one control came to. `ticks` counts its physics steps."""

    reward: float
    success: bool
    ticks: int
    terminated: bool = False
    truncated: bool = False


class Round(NamedTuple):
    """An instruction in its parts: the task's, which stays, and the present round's. `index` counts from 0."""

    task: str
    text: str
    index: int  # type: ignore[assignment]


class Subgoal(NamedTuple):
    """An object that has to get somewhere, as it stands now. Lengths are in metres."""

    place: Sequence[float]
    from_hand: float
    from_goal: float | None
    """None if reaching it is all that is asked."""
    is_touched: Callable[[], bool]
    """Whether the robot is in contact with it."""
    is_met: bool = False


class Simulator(ABC):
    """One episode's simulator. It is built, `reset` once, given any setup controls, stepped, and closed."""

    observation: NDArray[np.float64]
    """The simulator's own whole observation, for the oracle and for a privileged export."""
    reward = 0.0
    """The last control's. Only the default `state_sha256` reads it."""
    success = False
    points: float | None = None
    """With `success`, the grade of the present state. None on a task that gives no points."""
    reason: str | None = None
    """The task's own reason for the end, once it has one. A policy may be told it, so it names nothing hidden."""
    round: Round | None = None
    """Set by a task that asks for one thing after another. `instruction` follows it."""

    def __init__(self, spec: EpisodeSpec) -> None:
        self.spec = spec
        self.task = spec.task.name
        self._instruction = spec.task.instruction

    @property
    def instruction(self) -> str:
        """What is asked now, as a whole."""
        return f"{self.round.task} {self.round.text}".strip() if self.round else self._instruction

    @instruction.setter
    def instruction(self, text: str) -> None:
        self._instruction = text

    @property
    def feedback(self) -> Mapping[str, float]:
        """How the episode stands, such as its score. A track may tell a policy, so it holds nothing hidden."""
        return {}

    @abstractmethod
    def reset(self) -> dict[str, Any]:
        """Go to the initial state. The result is for the evidence alone; its `goal` lists what placed the episode."""

    @abstractmethod
    def step(self, action: ArrayLike) -> Transition: ...

    def state_sha256(self) -> str:
        """A digest of the state, which a replay must repeat. Override it to cover what `observation` does not show."""
        return hashlib.sha256(np.append(np.asarray(self.observation, np.float64), self.reward).tobytes()).hexdigest()

    def snapshot(self, cameras: Sequence[Camera]) -> Any:
        """What the cameras see now, in the form that the family's `Graphics` takes. It must not change the state.

        By default that is an RGB image for each camera's name, or a function that gives those later. Such a function
        may be called after further controls, and always before `close`.
        """
        raise SimwireError(f"{self.task} draws no pictures: give its simulator a `snapshot`, or its track no cameras")

    def raw_observation(self, images: Mapping[str, NDArray[Any]], state: Mapping[str, NDArray[Any]]) -> Any:
        """Its observation in its own form, made of the arrays that the policy is shown. See `ObservationSpec.raw`."""
        raise SimwireError(f"{self.task} has no observation of its own to show")

    def hold_action(self) -> ArrayLike:
        """The action that keeps the robot where `reset` left it. Override it if an absolute column's value varies."""
        return self.spec.task.actions.hold

    def settle(self) -> Transition:
        """One setup control, which must not end the episode."""
        transition = self.step(np.array(self.hold_action()))
        if transition.success or transition.terminated or transition.truncated:
            raise SimwireError(f"initialisation error: {self.task} was over after its setup control")
        return transition

    def geometry(self) -> dict[str, Any]:
        """The true geometry of the present state, as docs/reference/geometry.md gives it. See `Family.has_geometry`."""
        raise SimwireError(f"{self.task} has no geometry truth: leave out --geometry")

    def subgoals(self) -> Sequence[Subgoal]:
        """After a control: the same parts of the goal each time. With none, the task's failures have no stage."""
        return ()

    def close(self) -> None:  # noqa: B027 - most have nothing to free
        pass
