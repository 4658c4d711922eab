"""What `simwire.evaluate` and the harness that it starts tell each other. Both are always of one release."""

import msgspec

from simwire_bus.options import Options
from simwire_bus.stored.run import Settings


class RunRequest(msgspec.Struct, tag=True):
    """Play a run with `eval`'s options, from this working directory. A `live` policy is played by the caller."""

    options: Options
    folder: str
    live: bool
    under: list[str] | None = None
    """If given, play these conditions too and compare the runs, as `simwire robustness` does."""
    weights: str | None = None
    """A digest of a live policy's weights, if it has a state_dict."""


class CompareRequest(msgspec.Struct, tag=True):
    """Compare runs, as `simwire compare` does, from this working directory."""

    runs: list[str]
    labels: list[str]
    baseline: str | None
    along: str | None
    output_dir: str | None
    copy_videos: bool
    folder: str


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


CallerRequest = RunRequest | CompareRequest | TrainRequest
Message = CallerRequest | NodesReady | PlayRequest | PlayEnded | Debugging | ShowMessage | ShowProgress | RunEnded
