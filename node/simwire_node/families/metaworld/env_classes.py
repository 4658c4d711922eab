"""Meta-World's env classes, made to compile their model once. Each env still gets a copy that is its own."""

import copy
import ctypes
import os
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import mujoco
from metaworld.env_dict import MT50_V3

from simwire_bus.wire.limits import WARM_VARIABLE
from simwire_node.families.metaworld._shortcuts import shortcuts_for

_first_model: dict[str, Any] = {}
"""A node that stays warm keeps it, since its next run most likely begins with the same task."""


def env_class(task: str, *, literal: bool) -> Any:
    """The literal construction takes the class as it is, which compiles for every env and has no shortcuts."""
    return MT50_V3[task] if literal else _compiling_once(task)


@cache
def _compiling_once(task: str) -> Any:
    def initialize_simulation(env: Any) -> tuple[Any, Any]:
        model = copy.copy(_compiled(env.fullpath))
        model.vis.global_.offwidth, model.vis.global_.offheight = env.width, env.height
        return model, mujoco.MjData(model)

    native = MT50_V3[task]
    return type(native.__name__, (native,), {"_initialize_simulation": initialize_simulation, **shortcuts_for(native)})


def _compiled(path: str) -> Any:
    if not _first_model and os.environ.get(WARM_VARIABLE):
        _first_model[path] = _latest_model(path)
    return _first_model.get(path) or _latest_model(path)


@lru_cache(maxsize=1)
def _latest_model(path: str) -> Any:
    model = mujoco.MjModel.from_xml_path(path)
    with suppress(AttributeError):  # glibc alone has it, and would keep the compiler's scratch memory
        ctypes.CDLL(None).malloc_trim(0)
    return model
