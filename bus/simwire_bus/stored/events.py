"""What a node tells its journal and its subscribers. Events are numbered from 0 within an episode."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from simwire_bus.stored.contracts import Provenance, RoundParts, TaskSpec
from simwire_bus.stored.records import Claim, Counters, Result
from simwire_bus.stored.run import Scoring, Settings

EVENT_TOPIC = b"event"
FRAME_TOPIC = b"frame"
"""Frames have a topic of their own, so that they are sent only to subscribers that want pixels."""
AGAIN_TOPIC = b"again"
"""A frame that is sent once more, for a recorder that missed it."""

NativeCall = Literal["build", "reset", "setup", "control", "render", "close"]


@dataclass
class EpisodeStart:
    """The first event."""

    claim: Claim
    protocol_id: str
    task_spec: TaskSpec
    provenance: Provenance
    frame_every_control: bool
    keep_images: bool
    scoring: Scoring | None = None
    settings: Settings | None = None
    """Those of the command that played it. An episode of format 1 has neither these nor the scoring."""
    overrides: list[str] = field(default_factory=list)
    """The settings in which that command, taking a run up again, departed from run.json."""
    composite_video: bool = False
    """Whether all the cameras are also recorded side by side, in one video."""

    @property
    def evidence(self) -> Literal["frames", "video", "actions"]:
        return self.settings.evidence if self.settings else "frames" if self.keep_images else "video"

    @property
    def hz(self) -> float:
        """Controls a second, which is the rate of the episode's videos too."""
        return self.task_spec["action"]["control_hz"]


@dataclass
class LoggedImage:
    """An image that a policy logged: rows of values, or of RGB triples. `data` has them in order, little-endian."""

    dtype: Literal["uint8", "float32"]
    shape: list[int]
    data: bytes

    def array(self) -> NDArray[Any]:
        return np.frombuffer(self.data, np.dtype(self.dtype).newbyteorder("<")).reshape(self.shape)


LoggedValue = float | str | LoggedImage | None
"""A number that is not finite is None."""


@dataclass
class Decision:
    """A policy call. `proposed` is the length of its chunk."""

    verb: str
    seq: int
    latency_s: float
    proposed: int = 0
    clipped: int = 0
    usage: dict[str, float] | None = None
    latency_known: bool = True
    """If not, `latency_s` is only an upper bound: the call came while the node was drawing."""
    actions: list[list[float]] | None = None
    """Those of the chunk that are to run, so that an episode which breaks in mid-chunk can finish it."""
    log: dict[str, LoggedValue] | None = None


@dataclass
class Delay:
    """The decision before this event arrives `controls` controls late: those after `control`, if the episode lasts.

    The first `from_chunk` of them play the rest of the last chunk, and in the others the robot holds still.
    """

    control: int
    controls: int
    from_chunk: int


@dataclass
class NativeStart:
    """Written before a call into the simulator. `control` counts the policy's controls from 1, and 0 is setup."""

    call: NativeCall
    control: int
    action: list[float] | None = None


@dataclass
class NativeEnd:
    """Written after the call. A start with no end is uncertain."""

    call: NativeCall
    control: int
    reward: float | None = None
    success: bool | None = None
    ticks: int = 0
    details: dict[str, Any] | None = None
    error: str | None = None
    distances: tuple[float | None, float | None] | None = None
    """After a control, if the task names them: metres from the hand to the object, and from that to its goal."""


@dataclass
class Frame:
    """The view after `control` controls. In stored evidence, each image and depth map is replaced by its hashes."""

    index: int
    control: int
    instruction: str
    task: str
    counters: Counters
    images: dict[str, Any]
    depth: dict[str, Any]
    state: dict[str, Any]
    calibration: dict[str, Any]
    feedback: dict[str, float] = field(default_factory=dict)


@dataclass
class Geometry:
    """The true geometry after `control` controls."""

    control: int
    geometry: dict[str, Any]


@dataclass
class Instruction:
    """What is asked after `control` controls, and until the next such event. Before the first, the task's own holds."""

    control: int
    instruction: str
    round: RoundParts | None = None


@dataclass
class EpisodeEnd:
    """The last event, with the episode's result."""

    result: Result


Event = EpisodeStart | Decision | Delay | NativeStart | NativeEnd | Frame | Geometry | Instruction | EpisodeEnd
EVENT_KINDS: dict[str, type[Event]] = {
    "episode_start": EpisodeStart,
    "decision": Decision,
    "delay": Delay,
    "native_start": NativeStart,
    "native_end": NativeEnd,
    "frame": Frame,
    "geometry": Geometry,
    "instruction": Instruction,
    "episode_end": EpisodeEnd,
}
KIND_OF = {event: kind for kind, event in EVENT_KINDS.items()}
