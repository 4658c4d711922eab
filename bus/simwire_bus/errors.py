"""The root exception, the fixed error codes of the wire, and the advice that many errors share."""

import shlex
import shutil
import sys
from enum import Enum
from importlib.util import find_spec
from pathlib import Path

OWN_ENVIRONMENT_FILE = "built-by-simwire"
"""At the root of an environment that simwire built, where nobody should run pip. It holds the setup command."""


class SimwireError(Exception):
    """The root of every error that simwire raises. The message names the cause and, where there is one, the fix."""


class UsageError(SimwireError):
    """An option, a name or a file given by the user is wrong. Nothing has run."""


class Code(str, Enum):
    """Why a request was refused. Only the codes in `ENDS_EPISODE` change anything."""

    BAD_MESSAGE = "bad_message"
    TOO_LARGE = "too_large"
    UNSUPPORTED_VERSION = "unsupported_version"
    UNAUTHENTICATED = "unauthenticated"
    UNKNOWN_VERB = "unknown_verb"
    FORBIDDEN = "forbidden"
    BAD_REQUEST = "bad_request"
    OUT_OF_SEQUENCE = "out_of_sequence"
    EPISODE_ACTIVE = "episode_active"
    EPISODE_OVER = "episode_over"
    SCHEDULE_DONE = "schedule_done"
    UNAVAILABLE = "unavailable"
    INVALID_ACTION = "invalid_action"
    SIMULATOR_FAILED = "simulator_failed"


ENDS_EPISODE = frozenset({Code.INVALID_ACTION, Code.SIMULATOR_FAILED})
MAY_HAVE_MOVED = frozenset({Code.SIMULATOR_FAILED})


class Refusal(SimwireError):
    """The node refused a request.

    `code` is one of the protocol's error codes, `moved` says whether the simulator may have moved, and `ended`
    whether the request ended the episode.
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code.value if isinstance(code, Code) else code
        self.message = message
        self.moved = code in MAY_HAVE_MOVED
        self.ended = code in ENDS_EPISODE

    def __str__(self) -> str:
        return self.message


def explain(error: BaseException) -> str:
    """One text for any exception: ours speak for themselves, and others need their type."""
    return str(error) if isinstance(error, SimwireError) else f"{type(error).__name__}: {error}"


def shortened(message: str, most: int) -> str:
    """At most that many characters of a message. Its middle gives way, since a traceback's cause is at its end."""
    if len(message) <= most:
        return message
    kept = (most - len(f" [... {len(message):,} characters left out ...] ")) // 2
    return f"{message[:kept]} [... {len(message) - 2 * kept:,} characters left out ...] {message[-kept:]}"


def in_built_environment() -> bool:
    return Path(sys.prefix, OWN_ENVIRONMENT_FILE).exists()


def install_command(*arguments: str) -> str:
    """A bare `pip` may belong to another Python, and the environment that `quickstart` makes with uv has none."""
    if in_built_environment():
        return f"{Path(sys.prefix, OWN_ENVIRONMENT_FILE).read_text()} --rebuild"
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *arguments])
    uv = shutil.which(Path(sys.prefix).parent / ".tools/bin/uv") or "uv"
    return shlex.join([str(uv), "pip", "install", "--python", sys.executable, *arguments])


def require_extra(extra: str, *modules: str) -> None:
    """Raise, naming the install command, unless the extra's modules are there. Nothing is imported."""
    if missing := [module for module in modules if find_spec(module) is None]:
        if in_built_environment():
            raise SimwireError(f"this needs {missing[0]}. Run: simwire setup --with {extra}")
        raise SimwireError(f"this needs {missing[0]}. In simwire's checkout, run: {install_command(f'.[{extra}]')}")
