"""The Python that runs the simulator: this one if it can, or else one that simwire keeps under SIMWIRE_HOME.

That environment has two layers, each in a folder that is named for what it holds. `packages-*` has the simulator and
all else that comes from a package index. `simwire-*` is a thin environment over it, with a copy of the running simwire.
So new code needs no network unless it asks for other packages, and never changes a layer that a running job uses.
"""

import fcntl
import hashlib
import importlib.metadata
import json
import platform
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from simwire import _environment_contents as contents
from simwire._environment_builder import Builder
from simwire_bus.errors import SimwireError
from simwire_bus.stored.files import try_lock, write_whole
from simwire_bus.stored.layout import simwire_home

_WHOLE = "whole"
"""The file that is written last in a layer. A layer without it is what a killed build left."""


class Wishes(NamedTuple):
    """What `simwire setup` was asked for. It is remembered, so that it holds after an upgrade too."""

    extras: tuple[str, ...] = ()
    python: str | None = None


def simulator_python() -> str:
    """The Python in which the harness, the node and the recorder run. Its environment is built on first use."""
    return sys.executable if simulator_is_here() else str(OwnEnvironment(remembered_wishes()).ensure())


def simulator_is_here() -> bool:
    """Whether this Python has all of the [node] extra, with the pinned versions."""
    try:
        for name, pinned in contents.node_packages().items():
            installed = importlib.metadata.distribution(name)
            if pinned and installed.version != pinned:
                return False
    except importlib.metadata.PackageNotFoundError:
        return False
    return True


def remembered_wishes() -> Wishes:
    path = _root() / "setup.json"
    try:
        stored = json.loads(path.read_bytes())
        return Wishes(tuple(stored["extras"]), stored["python"])
    except (FileNotFoundError, NotADirectoryError):
        return Wishes()
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SimwireError(f"cannot read {path} ({error}): delete it, and run `simwire setup`") from None


def set_up(extras: tuple[str, ...], python: str | None, *, rebuild: bool) -> Path:
    """Build the environment with these wishes added to the earlier ones, and return its Python."""
    with _turn_to_build() as lock:
        before = remembered_wishes()
        wishes = Wishes(tuple(sorted({*before.extras, *extras})), python or before.python)
        environment = OwnEnvironment(wishes)
        environment.build(lock, afresh=rebuild)
        write_whole(_root() / "setup.json", json.dumps(wishes._asdict()).encode())
    return environment.python


class OwnEnvironment:
    def __init__(self, wishes: Wishes) -> None:
        self._wishes = wishes
        self._requirements = contents.requirements("node", "bridges", *wishes.extras)
        self._files = contents.own_files()
        # Machines of several kinds may share a home, and an environment cannot be moved.
        place = [str(_root()), sys.platform, platform.machine(), wishes.python]
        self._packages = _layer("packages", json.dumps([place, self._requirements, contents.constraints()]).encode())
        code = (part for name, data in sorted(self._files.items()) for part in (name.encode(), data))
        self._code = _layer("simwire", self._packages.name.encode(), *code)
        self.python = self._code / "bin" / "python"

    def is_whole(self) -> bool:
        return _is_whole(self._packages) and _is_whole(self._code)

    def ensure(self) -> Path:
        if not self.is_whole():
            with _turn_to_build() as lock:
                self.build(lock)
        return self.python

    def build(self, lock: BinaryIO, *, afresh: bool = False) -> None:
        builder = Builder(_root(), lock)
        if afresh or not _is_whole(self._packages):
            _say(f"Building the simulator's environment in {_root()}. This is done once, and may take a few minutes.")
            python = builder.find_python(self._wishes.python)
            for layer in _root().glob(f"simwire-*/{_WHOLE}"):
                if layer.read_text() == self._packages.name:  # it may be for another version of Python
                    layer.unlink()
            _fill(self._packages, "", lambda: builder.install(self._packages, python, self._requirements, afresh))
        if not _is_whole(self._code):
            _say(f"Copying this version of simwire into the simulator's environment, {self._code}")
            _fill(self._code, self._packages.name, lambda: builder.overlay(self._code, self._packages, self._files))


def _root() -> Path:
    return simwire_home() / "environments"


def _layer(kind: str, *parts: bytes) -> Path:
    digest = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts))
    return _root() / f"{kind}-{digest.hexdigest()[:12]}"


def _is_whole(layer: Path) -> bool:
    """Its Python is a link, which leads nowhere once the Python that it was made from is uninstalled."""
    return (layer / _WHOLE).exists() and (layer / "bin" / "python").exists()


def _fill(layer: Path, beneath: str, fill: Callable[[], None]) -> None:
    (layer / _WHOLE).unlink(missing_ok=True)
    if layer.exists():
        shutil.rmtree(layer)
    fill()
    write_whole(layer / _WHOLE, beneath.encode())


@contextmanager
def _turn_to_build() -> Iterator[BinaryIO]:
    try:
        _root().mkdir(parents=True, exist_ok=True)
        with _wait_for(_root() / "build.lock") as lock:
            yield lock
    except OSError as error:
        raise SimwireError(
            f"cannot build the simulator's environment in {_root()} ({error}). "
            "Set SIMWIRE_HOME to a folder that you may write in, with 2 GB free."
        ) from None


def _wait_for(path: Path) -> BinaryIO:
    if not (lock := try_lock(path)):
        _say("Waiting for another process, which is building the simulator's environment.")
        fcntl.flock(lock := path.open("ab"), fcntl.LOCK_EX)
    return lock


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
