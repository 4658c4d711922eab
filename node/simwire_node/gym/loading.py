"""Importing a user's env into this process, and checking that it is the one that a run describes."""

import ctypes
import importlib
import importlib.metadata
import os
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cache
from importlib.util import find_spec

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.contracts import PinReceipt
from simwire_bus.stored.env import EnvDescription
from simwire_node.gym._sources import Stamp, digest, files_of, stamps_of
from simwire_node.gym._watchdog import EnvFailed, Watchdog
from simwire_node.spec.env_family import EnvLocation

ELSEWHERE = "Run simwire in the folder that holds the module, and name the Python that has the env with --env-python."
_HEADLESS_GL = {"egl": "libEGL.so.1", "osmesa": "libOSMesa.so.8"}
_checked: dict[EnvDescription, list[Stamp]] = {}


@cache
def enter_location() -> None:
    """Let this process import what the user's own would, and draw on a machine with no screen."""
    location = EnvLocation.current()
    os.chdir(location.folder)
    sys.path[:] = dict.fromkeys([location.folder, *sys.path, *location.path])
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        for variable in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):
            os.environ.setdefault(variable, "dummy")
        for backend, library in _HEADLESS_GL.items():
            with suppress(OSError):
                ctypes.CDLL(library)
                os.environ.setdefault("MUJOCO_GL", os.environ.get("PYOPENGL_PLATFORM") or backend)
                break
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if not find_spec("gymnasium"):
        raise UsageError(f"{sys.executable} has no Gymnasium. Name the Python that has the env with --env-python.")
    importlib.import_module("gymnasium")


def import_env_module(module: str) -> None:
    if module in sys.modules:
        return
    with closing(Watchdog(EnvLocation.current().timeout)) as watchdog:
        try:
            watchdog.call(f"importing {module}", importlib.import_module, module)
        except EnvFailed as error:
            if isinstance(missing := error.__cause__, ModuleNotFoundError):
                raise UsageError(f"cannot import {module} with {sys.executable}: {missing}. {ELSEWHERE}") from None
            raise


@cache
def version_of(distribution: str) -> str | None:
    with suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(distribution)
    return None


def check_envs(envs: Sequence[EnvDescription]) -> PinReceipt:
    """Import the envs, and raise unless they are as described. Later calls read only files that have been written."""
    enter_location()
    for env in envs:
        if env not in _checked or stamps_of(stamp[0] for stamp in _checked[env]) != _checked[env]:
            _checked[env] = _check(env)
    versions = {name: str(version_of(name)) for name in ("gymnasium", "numpy")}
    for env in envs:
        versions |= {env.package: env.version or "unversioned", **dict(env.simulators)}
    inventory = ",".join(dict.fromkeys(env.sources.sha256 for env in envs))
    files = {stamp[0] for env in envs for stamp in _checked[env]}
    return {"versions": versions, "inventory_sha256": inventory, "files": len(files)}


def _check(env: EnvDescription) -> list[Stamp]:
    if env.module:
        import_env_module(env.module)
    for name, version in env.simulators:
        if version_of(name) != version:
            raise SimwireError(
                f"the run's {env.id} has {name} {version}, and {sys.executable} has {version_of(name) or 'none'}. "
                "Use the Python that has that version."
            )
    files = files_of(env.sources.packages, env.sources.files)
    stamps = stamps_of(files.values())
    if digest(files) != env.sources.sha256:
        package = " ".join(filter(None, [env.package, env.version]))
        raise SimwireError(
            f"{env.id} is not the env that the run began with: the files of {package} differ in {sys.executable}. "
            "Put back what they were, or begin a new run."
        )
    return stamps
