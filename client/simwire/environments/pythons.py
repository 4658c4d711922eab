"""Which Python runs the harness and which a simulator, and the options of `simwire setup`, which are remembered."""

import subprocess
import sys
from collections.abc import Sequence

import msgspec

from simwire.environments import contents
from simwire.environments.layers import Environment, environments_folder, storage_errors
from simwire_bus.caller import CallerPython
from simwire_bus.errors import SimwireError
from simwire_bus.processes import python_command
from simwire_bus.stored.files import write_whole

_PYTHONS = ("3.11", "3.10", "3.12", "3.13", "3.14")
"""Those that simwire runs in. The first two are Meta-World's, so the two environments share their downloads."""


class SetupOptions(msgspec.Struct, frozen=True):
    """What `simwire setup` was asked for. It holds after an upgrade too."""

    extras: tuple[str, ...] = ()
    python: str | None = None

    @staticmethod
    def read() -> "SetupOptions":
        path = environments_folder() / "setup.json"
        try:
            return msgspec.json.decode(path.read_bytes(), type=SetupOptions)
        except (FileNotFoundError, NotADirectoryError):
            return SetupOptions()
        except (OSError, ValueError, msgspec.DecodeError) as error:
            raise SimwireError(f"cannot read {path} ({error}): delete it, and run `simwire setup`") from None

    def write(self) -> None:
        with storage_errors():
            write_whole(environments_folder() / "setup.json", msgspec.json.encode(self))


def harness_environment(options: SetupOptions | None = None) -> Environment | None:
    """simwire's own environment, or None if this Python has the `node` extra, and so all that the harness needs."""
    node = contents.requirements("node")
    if contents.installed(node - contents.requirements(), sys.path):
        return None
    options = options or SetupOptions.read()
    wanted = contents.requirements("harness") | contents.requirements("bridges")
    for extra in options.extras:
        wanted |= contents.requirements(extra) - node
    return Environment("simwire's own environment", frozenset(wanted), _PYTHONS, options.python)


def family_environment(
    name: str,
    track: str,
    requirements: Sequence[str],
    pythons: Sequence[str],
    options: SetupOptions | None = None,
    bare: Sequence[str] = (),
) -> Environment | None:
    """A family's environment, or None if the caller's Python has its requirements."""
    caller = CallerPython.find()
    if (not pythons or caller.version in pythons) and contents.installed([*requirements, *bare], caller.path):
        return None
    wanted, chosen = frozenset(contents.requirements() | {*requirements}), (options or SetupOptions.read()).python
    setup = f"simwire setup --track {track}"
    return Environment(f"the {name} environment", wanted, pythons or _PYTHONS, chosen, setup, bare)


def harness_python(track: str | None) -> str:
    """The Python of the harness and the recorder. While it is first built, so is that of the track to be played."""
    if not (environment := harness_environment()):
        return sys.executable
    if track is None or environment.is_built():
        return str(environment.python())
    command = python_command("simwire_harness.launcher:build_ahead", track)
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, env=CallerPython.environment()) as beside:
        try:
            return str(environment.python())
        except BaseException:
            beside.terminate()
            raise
