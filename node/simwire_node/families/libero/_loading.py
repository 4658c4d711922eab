"""Importing robosuite and LIBERO so that they ask nothing, load no GL, and write nothing that others share."""

import importlib
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from simwire_node.families.libero.assets import ASSETS
from simwire_pins.libero.files import package_folder


@cache
def libero_envs() -> Any:
    """The module `libero.libero.envs`, which reads the pinned assets."""
    with tempfile.TemporaryDirectory(prefix="simwire-") as settings:
        Path(settings, "config.yaml").touch()
        plotting = {"MPLCONFIGDIR": settings, "MPLBACKEND": "agg"}  # a notebook names a backend that is not here
        with _variables(LIBERO_CONFIG_PATH=settings, MUJOCO_GL="disable", CUDA_VISIBLE_DEVICES="", **plotting):
            _set_macros()
            vars(importlib.import_module("libero.libero"))["_assets_path_cache"] = str(ASSETS.folder)
            return importlib.import_module("libero.libero.envs")


def _set_macros() -> None:
    """robosuite acts on its settings as it is imported, so they are loaded first. A user's private ones are not."""
    spec = importlib.util.spec_from_file_location("robosuite.macros", package_folder("robosuite") / "macros.py")
    assert spec and spec.loader
    macros = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(macros)
    vars(macros).update(FILE_LOGGING_LEVEL=None, MUJOCO_GPU_RENDERING=False)
    sys.modules.update({"robosuite.macros": macros, "robosuite.macros_private": ModuleType("macros_private")})


@contextmanager
def _variables(**values: str) -> Iterator[None]:
    """Set these for a while. What the imports set is undone too, such as OpenCV's path for libraries."""
    before = dict(os.environ)
    os.environ.update(values)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
