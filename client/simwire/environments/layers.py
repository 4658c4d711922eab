"""Building an environment, in two layers that are each named for what they hold.

`packages-*` has all that comes from a package index. `simwire-*` is a thin environment over it, with a copy of the
running simwire, so new code needs no network unless it asks for other packages.

A layer is built apart, appears whole, and is never changed or removed, since a job on any machine may be using it. One
that this machine cannot use gets a successor, with the next number at the end of its name.
"""

import errno
import fcntl
import hashlib
import json
import os
import platform
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from simwire.environments import contents
from simwire.environments._uv import run_uv
from simwire_bus.caller import CallerPython
from simwire_bus.errors import OWN_ENVIRONMENT_FILE, SimwireError
from simwire_bus.stored.folders import draft_folder, publish
from simwire_bus.stored.layout import simwire_home

_STANDARD_LIBRARY = "standard-library"
"""A link to a file of the Python that a layer was made from. It leads nowhere on a machine that lacks that Python."""
_DESCRIBE = "import json, os, sys; print(json.dumps(['%d.%d' % sys.version_info[:2], os.__file__, sys.path]))"
_OLD_VERSIONS = "numpy,scipy"
"""Their tested versions have no wheels for new Pythons, which get later ones instead of compiling them."""


class PythonFacts(NamedTuple):
    """What a Python interpreter says of itself."""

    version: str
    library_file: str
    path: list[str]


def describe_python(python: str | Path) -> PythonFacts:
    try:
        done = subprocess.run([python, "-I", "-S", "-c", _DESCRIBE], stdin=subprocess.DEVNULL, capture_output=True)
        return PythonFacts(*json.loads(done.stdout))
    except (OSError, ValueError):
        raise SimwireError(f"{python} is no Python that runs on this machine") from None


def environments_folder() -> Path:
    return simwire_home() / "environments"


@dataclass(frozen=True)
class Environment:
    """A virtual environment that simwire builds on first use.

    `pythons` are the versions that will do, the best first. `setup` is the command that builds it ahead of time.
    """

    title: str
    requirements: frozenset[str]
    pythons: Sequence[str]
    chosen_python: str | None = None
    setup: str = "simwire setup"
    bare_requirements: Sequence[str] = ()
    """Installed without their own requirements."""

    def python(self, *, rebuild: bool = False) -> Path:
        """Return the environment's Python, built if need be.

        `rebuild` passes over uv's cache, whose files a damaged layer shares.
        """
        with storage_errors():
            packages = _layer(self._name, lambda draft: self._install(draft, rebuild), rebuild)
            files = contents.own_files()
            code = (part for name, data in sorted(files.items()) for part in (name.encode(), data))
            name = _named("simwire", packages.name.encode(), *code)
            return _layer(name, lambda draft: self._overlay(draft, packages, files)) / "bin/python"

    def is_built(self) -> bool:
        return _usable(self._name) is not None

    def is_built_from_another(self, python: str) -> bool:
        layer = _usable(self._name)
        return layer is not None and not (layer / _STANDARD_LIBRARY).samefile(describe_python(python).library_file)

    def compile_bytecode(self) -> None:
        """Compile all of the environment's modules ahead of time.

        For an image or a read-only share. Elsewhere Python compiles what it imports, which is far less.
        """
        python = self.python()
        folders = [str(python.parent.with_name("lib")), f"{_usable(self._name)}/lib"]
        but_for_tests = ["-x", "site-packages/.*/tests/"]
        subprocess.run([python, "-I", "-m", "compileall", "-qq", "-j0", *but_for_tests, *folders], capture_output=True)

    @property
    def _name(self) -> str:
        """Machines of several kinds may share a home, and a layer cannot be moved to another."""
        place = [str(environments_folder()), sys.platform, platform.machine(), self.pythons]
        wanted = [*sorted(self.requirements), *(f"--no-deps {each}" for each in self.bare_requirements)]
        return _named("packages", json.dumps([place, wanted, contents.tested_versions()]).encode())

    def _install(self, draft: Path, afresh: bool) -> None:
        root = environments_folder()
        _say(f"Building {self.title} in {root}. This is done once, and may take a few minutes.")
        _make_venv(draft, self._find_python(), self._no_python())
        (draft / "requirements.in").write_text("\n".join(sorted(self.requirements)))
        # uv keeps each version that its output already names, unless a requirement or the Python rules that out.
        (draft / "requirements.txt").write_text(contents.tested_versions())
        failure = (
            f"the packages of {self.title} could not be installed. If this machine has no network, run `{self.setup}` "
            "on one that has and that shares this SIMWIRE_HOME, or while building your image. To use a mirror of PyPI, "
            "set UV_DEFAULT_INDEX to its URL: uv does not read pip's settings."
        )
        if advice := self._built_elsewhere():
            failure = advice
        options = ["--directory", str(draft), "--python", "bin/python", "--only-binary", _OLD_VERSIONS]
        if afresh:
            options.append("--no-cache")
        run_uv(
            root,
            "pip",
            "compile",
            *options,
            "--no-header",
            "requirements.in",
            "-o",
            "requirements.txt",
            failure=failure,
        )
        wanted = ["-r", "requirements.txt", *self.bare_requirements]
        run_uv(root, "pip", "install", *options, "--no-deps", *wanted, failure=failure)

    def _find_python(self) -> str:
        """One that is on this machine or, failing that, a version for uv to download."""
        with suppress(SimwireError):
            if self.chosen_python and describe_python(self.chosen_python).version in self.pythons:
                return self.chosen_python
        caller, where = CallerPython.find(), {"UV_PYTHON_INSTALL_DIR": os.environ.get("UV_PYTHON_INSTALL_DIR", "")}
        for version in self.pythons:
            if version == caller.version:
                return caller.executable
            with suppress(SimwireError, OSError):
                find = ("python", "find", "--system", "--no-project", f"cpython@{version}")
                return run_uv(environments_folder(), *find, failure="", **where).strip()
        return self.pythons[0]

    def _no_python(self) -> str:
        return self._built_elsewhere() or (
            f"{self.title} needs Python {' or '.join(self.pythons)}, and none was found or could be downloaded. "
            f"Install one, for example with `conda create --name simwire python={self.pythons[0]}`, and run "
            f"`{self.setup} --python PATH` with the path of its python."
        )

    def _built_elsewhere(self) -> str | None:
        if _usable(self._name) or not (layers := _numbered(self._name)):
            return None
        return (
            f"{self.title} was built from {(layers[-1] / 'bin/python').resolve()}, which this machine lacks, and no "
            "other could be built here. Put a Python where every machine sees it, for example with conda, and run "
            f"`{self.setup} --python PATH` where there is a network."
        )

    def _overlay(self, draft: Path, packages: Path, files: dict[str, bytes]) -> None:
        """Build the upper layer, which holds a copy of simwire.

        It sees `files` and the packages, and nothing of PYTHONPATH, even where Ray starts it.
        """
        _make_venv(draft, packages / "bin/python", f"simwire could not be copied into {self.title}.")
        (site,) = draft.glob("lib/python*/site-packages")
        for name, data in files.items():
            (site / name).parent.mkdir(parents=True, exist_ok=True)
            (site / name).write_bytes(data)
        library, inner = describe_python(draft / "bin/python").path, site.relative_to(draft)
        own = f"sys.path[:] = [*{library!a}, sys.prefix + '/{inner}']"
        (site / "simwire.pth").write_text(f"import site, sys; {own}; site.addsitedir({str(packages / inner)!a})\n")
        (draft / OWN_ENVIRONMENT_FILE).write_text(self.setup)


@contextmanager
def storage_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "the disk is full. Free 2 GB, or set" if full else "it cannot be written. Set"
        raise SimwireError(
            f"cannot build an environment in {environments_folder()}: {cause} SIMWIRE_HOME to a folder that you may "
            f"write in, with 2 GB free.\n{error}"
        ) from None


def _make_venv(folder: Path, python: str | Path, failure: str) -> None:
    root = environments_folder()
    venv = ("venv", "--no-project", "--relocatable", "--python", python, folder)
    run_uv(root, *venv, failure=failure, UV_PYTHON_INSTALL_DIR=str(root / "uv-pythons"))
    (folder / _STANDARD_LIBRARY).symlink_to(describe_python(folder / "bin/python").library_file)


def _named(kind: str, *parts: bytes) -> str:
    return f"{kind}-{hashlib.sha256(b''.join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:12]}"


def _numbered(name: str) -> list[Path]:
    return sorted(environments_folder().glob(f"{name}-[0-9][0-9][0-9]"))


def _usable(name: str) -> Path | None:
    """The latest layer of this name whose Python is on this machine."""
    links = ("bin/python", _STANDARD_LIBRARY)
    runs = (layer for layer in reversed(_numbered(name)) if all(os.access(layer / link, os.R_OK) for link in links))
    return next(runs, None)


def _layer(name: str, fill: Callable[[Path], None], rebuild: bool = False) -> Path:
    """The lock only spares work. Builds that it cannot keep apart each have a draft, and the first to end is used."""
    if not rebuild and (layer := _usable(name)):
        return layer
    root = environments_folder()
    root.mkdir(parents=True, exist_ok=True)
    with (root / f".{name}.lock").open("ab") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            _say("Waiting for another process, which is building an environment.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        except OSError:
            pass  # the storage has no locks
        if not rebuild and (layer := _usable(name)):
            return layer
        with draft_folder(root) as draft:
            fill(draft)
            while True:
                number = max((int(each.name[-3:]) for each in _numbered(name)), default=0) + 1
                if not rebuild and (layer := _usable(name)):
                    return layer
                if publish(draft, layer := root / f"{name}-{number:03}"):
                    return layer


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
