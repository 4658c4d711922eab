"""A user's own Gymnasium env: how its options are read, and what a run states of it."""

import json
import re
from dataclasses import dataclass, field

from simwire_bus.stored.action_space import ActionSpace

ENV_TRACK = "gym"
"""The track that a run states when it plays a user's envs."""
RENDER_CAMERA = "render"
"""The name under which a replay films an env through its `render()`."""
_LONGEST_TEXT = 16_384


@dataclass(frozen=True)
class ObservationLeaf:
    """One array of an env's observation. `path` has the keys and indices that lead to it."""

    name: str
    path: tuple[str | int, ...]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class EnvSources:
    """The code and the files of an env. `files` are those that do not follow from the names of its `packages`."""

    packages: tuple[str, ...]
    files: tuple[str, ...]
    sha256: str


@dataclass(frozen=True, kw_only=True)
class EnvDescription:
    """What was found out about one env before its first attempt. With the run's settings, it makes a task."""

    id: str
    """As it is registered, with its version."""
    module: str | None
    """The module that registers it, if Gymnasium does not."""
    package: str
    version: str | None
    simulators: tuple[tuple[str, str], ...]
    """The physics engines that it loads, each with its version."""
    sources: EnvSources
    time_limit: int | None
    actions: ActionSpace
    action_dtype: str
    images: tuple[ObservationLeaf, ...]
    state: tuple[ObservationLeaf, ...]
    success_key: str | None
    """The key of `info` that tells of success, if any does."""
    success_unseen: bool = field(default=False, compare=False)
    """Whether the user named that key, and random actions never made the env give it."""
    repeats: bool = field(compare=False)
    """Whether a seed and some actions led to the same states twice. It is a finding, and no part of what the env is."""


def read_env_ids(text: str) -> str:
    """Gymnasium IDs, with one comma between them."""
    ids = re.findall(r"[^,\s]+", re.sub(r"\s*:\s*", ":", read_text(text).lstrip("\ufeff")))
    if not ids:
        raise ValueError("it is empty: give an ID such as gym_pusht:gym_pusht/PushT-v0")
    if twice := next((each for each in ids if ids.count(each) > 1), None):
        raise ValueError(f"it has {twice[:80]} twice: name it once")
    return ",".join(ids)


def read_text(text: str) -> str:
    """A text that is stored with every episode."""
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"it has {len(text):,} characters, and the limit is {_LONGEST_TEXT:,}")
    if re.search("[\ud800-\udfff]", text):
        raise ValueError("it is not valid UTF-8")
    return text


def read_env_args(text: str) -> str:
    """A JSON object, in its one spelling. Only the outermost keys are sorted, since an env may heed a dict's order."""
    try:
        arguments = json.loads(read_text(text).lstrip("\ufeff"))
    except json.JSONDecodeError:
        arguments = None
    if not isinstance(arguments, dict):
        raise ValueError(f"""it must be a JSON object, such as '{{"obs_type": "pixels"}}', not {text[:80]!r}""")
    return json.dumps(dict(sorted(arguments.items())))
