"""What `simwire.evaluate` and the harness that it starts tell each other. Both are always of one release."""

from typing import Any

import msgspec

from simwire_bus.options import Options
from simwire_bus.stored.run import Settings


class Rerun(msgspec.Struct):
    """An episode of the run in `root`, and the controls to branch from. If they are `compared`, each gets a folder."""

    root: str
    episode: str
    controls: list[int]
    compared: bool


class RunRequest(msgspec.Struct, tag=True):
    """Play a run with `eval`'s options, from this working directory. A `live` policy is played by the caller."""

    options: Options
    folder: str
    live: bool
    under: list[str] | None = None
    """If given, play these conditions too and compare the runs, as `simwire robustness` does."""
    weights: str | None = None
    """A digest of a live policy's weights, if it has a state_dict."""
    rerun: Rerun | None = None


class CompareRequest(msgspec.Struct, tag=True):
    """Compare runs, as `simwire compare` does, from this working directory."""

    runs: list[str]
    labels: list[str]
    baseline: str | None
    along: str | None
    output_dir: str | None
    copy_videos: bool
    folder: str


class MergeRequest(msgspec.Struct, tag=True):
    """Join shards, as `simwire merge` does, from this working directory."""

    shards: list[str]
    output_dir: str
    folder: str


class ReadRequest(msgspec.Struct, tag=True):
    """Replay the episode in `evidence`, for what its run did not keep.

    With a `camera`, answer a DrawnPicture for each of the `controls`, and otherwise a Moment for each state. After a
    restart a control comes again, and the later answer holds.
    """

    evidence: str
    folder: str
    geometry: bool = False
    camera: str | None = None
    controls: list[int] = []
    depth: bool = False
    renderer: str | None = None


class Moment(msgspec.Struct, tag=True):
    """The state that the track shows a policy after `control` controls, and the geometry if that was asked for."""

    control: int
    state: dict[str, Any]
    geometry: dict[str, Any] | None


class DrawnPicture(msgspec.Struct, tag=True):
    """An image or a depth map after `control` controls, as the evidence would store it."""

    control: int
    png: bytes


class TrainRequest(msgspec.Struct, tag=True):
    """Start development nodes for training envs, by default one for each task. Answer NodesReady, and keep them up."""

    settings: Settings
    count: int | None
    episodes: int
    """How many of each task's episodes the envs draw from."""
    folder: str


class NodesReady(msgspec.Struct, tag=True):
    endpoints: list[str]
    token: str
    tasks: list[str]
    """The selected ones, under their own names."""


class PlayRequest(msgspec.Struct, tag=True):
    """The caller's turn: play the live model on the nodes with these endpoints and actor keys, and answer PlayEnded."""

    nodes: list[tuple[str, str]]
    fresh: bool
    """Whether it must remember nothing of its earlier turns."""


class PlayEnded(msgspec.Struct, tag=True):
    """The caller's answer to a PlayRequest, when its live model has finished."""

    failed: bool


class Debugging(msgspec.Struct, tag=True):
    """A person is at a debugger's prompt in the live model."""


class ShowMessage(msgspec.Struct, tag=True):
    """A message for the caller to show."""

    text: str


class ShowProgress(msgspec.Struct, tag=True):
    """The run's progress, for the caller's progress bar."""

    ended: int
    successes: int
    scheduled: int


class RunEnded(msgspec.Struct, tag=True):
    """The answer to a CallerRequest: the folder of its summary or its page, or why there is none."""

    path: str | None = None
    complete: bool = False
    error: str | None = None
    bad_usage: bool = False


CallerRequest = RunRequest | CompareRequest | MergeRequest | ReadRequest | TrainRequest
Turn = PlayRequest | NodesReady | Moment | DrawnPicture | RunEnded
"""What the caller's own thread waits for."""
Message = CallerRequest | Turn | PlayEnded | Debugging | ShowMessage | ShowProgress
