"""Making the layers of the simulator's environment, with uv."""

import json
import os
import subprocess
import sys
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from simwire import _environment_contents as contents
from simwire_bus.errors import OWN_ENVIRONMENT_FILE, SimwireError

_TESTED_PYTHON, _OLDER_PYTHON = "3.11", "3.10"
_FOR_THE_CALLERS_PACKAGES = ("PYTHONPATH", "PYTHONHOME", "UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE_NEWER")
_NO_PYTHON = (
    "the simulator needs Python 3.11 or 3.10, and none was found or could be downloaded. Install one, for example "
    "with `conda create --name py311 python=3.11`, and run `simwire setup --python PATH` with the path of its python."
)
_NO_PACKAGES = (
    "the simulator's packages could not be installed. If this machine has no network, run `simwire setup` on one that "
    "has and that shares this SIMWIRE_HOME, or while building your image. To use a mirror of PyPI, set "
    "UV_DEFAULT_INDEX to its URL: uv does not read pip's settings."
)
_DESCRIBE = "import json, sys; print(json.dumps(['%d.%d' % sys.version_info[:2], sys.path]))"


@dataclass(frozen=True)
class Builder:
    """Each command inherits `lock`, so that one which outlives a killed build keeps the next build waiting."""

    root: Path
    lock: BinaryIO

    def find_python(self, wished: str | None) -> str:
        """One that is on this machine or, failing that, a version for uv to download."""
        running = f"{sys.version_info.major}.{sys.version_info.minor}"
        if wished and Path(wished).exists():
            version, _ = self._describe(wished)
            if version not in (_TESTED_PYTHON, _OLDER_PYTHON):
                raise SimwireError(f"{wished} is Python {version}, and the simulator needs 3.11 or 3.10")
            return wished
        for version in (_TESTED_PYTHON, _OLDER_PYTHON):
            if version == running:
                return sys.executable
            with suppress(SimwireError):
                return self._uv("python", "find", "--system", "--no-project", f"cpython@{version}").strip()
        return _TESTED_PYTHON

    def install(self, layer: Path, python: str, requirements: Sequence[str], afresh: bool) -> None:
        """`afresh` passes over uv's cache, whose files may be the very ones that were damaged in an environment."""
        self._uv("venv", "--no-project", "--python", python, layer, failure=_NO_PYTHON)
        version, _ = self._describe(layer / "bin/python")
        tested = contents.constraints()
        # Some of the tested versions have dropped the older Python, which gets the last ones before them.
        (layer / "constraints.txt").write_text(tested if version == _TESTED_PYTHON else tested.replace("==", "<="))
        options = ["--python", "bin/python", "--constraint", "constraints.txt"]
        options += ["--directory", str(layer), *["--no-cache"] * afresh]
        self._uv("pip", "install", *options, *requirements, failure=_NO_PACKAGES)

    def overlay(self, layer: Path, beneath: Path, files: Mapping[str, bytes]) -> None:
        """An environment that sees `files` and the packages `beneath`, and nothing else, whatever PYTHONPATH says.

        The variable itself stays as it is, for the policy's Python.
        """
        self._uv("venv", "--no-project", "--python", beneath / "bin/python", layer)
        (site,) = layer.glob("lib/python*/site-packages")
        for name, data in files.items():
            (site / name).parent.mkdir(parents=True, exist_ok=True)
            (site / name).write_bytes(data)
        _, path = self._describe(layer / "bin/python")
        path.append(str(beneath / site.relative_to(layer)))
        (site / "simwire.pth").write_text(f"import sys; sys.path[:] = {path!a}\n")
        (layer / OWN_ENVIRONMENT_FILE).touch()
        self._run(layer / "bin/python", "-I", "-m", "compileall", "-q", site)

    def _describe(self, python: str | Path) -> tuple[str, list[str]]:
        """Its version, and its sys.path."""
        version, path = json.loads(self._run(python, "-I", "-c", _DESCRIBE, failure=f"{python} is no Python."))
        return version, path

    def _uv(self, *arguments: str | Path, failure: str = "uv failed.") -> str:
        from uv import find_uv_bin

        return self._run(find_uv_bin(), "--color", "never", *arguments, failure=failure)

    def _run(self, *command: str | Path, failure: str = "the simulator's environment could not be built.") -> str:
        """It runs away from the caller's project, whose settings for uv are about other packages."""
        inherited = {name: value for name, value in os.environ.items() if name not in _FOR_THE_CALLERS_PACKAGES}
        done = subprocess.run(
            command,
            cwd=self.root,
            env={"UV_COMPILE_BYTECODE": "1", **inherited},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            pass_fds=[self.lock.fileno()],
        )
        if done.returncode:
            said = textwrap.indent("\n".join((done.stdout + done.stderr).strip().splitlines()[-12:]), "    ")
            raise SimwireError(f"{failure}\n{Path(command[0]).name} said:\n{said}")
        return done.stdout
