"""Meta-World's env classes, made to compile their model once. Each env has a copy to itself until it closes."""

import ctypes
import os
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import mujoco
from metaworld.env_dict import MT50_V3

from simwire_bus.wire.limits import WARM_VARIABLE
from simwire_node.families.metaworld._shortcuts import shortcuts_for
from simwire_node.mujoco.model_lender import ModelLender

_Key = tuple[str, int, int]
"""A model's file, and the width and height of its pictures."""
_first_model: dict[_Key, ModelLender] = {}
"""A node that stays warm keeps it, since its next run most likely begins with the same task."""


def env_class(task: str, *, literal: bool) -> Any:
    """The literal construction takes the class as it is, which compiles for every env and has no shortcuts."""
    return MT50_V3[task] if literal else _compiling_once(task)


@cache
def _compiling_once(task: str) -> Any:
    native = MT50_V3[task]

    def initialize_simulation(env: Any) -> tuple[Any, Any]:
        env._lender = _compiled((env.fullpath, env.width, env.height))
        model = env._lender.lend()
        return model, mujoco.MjData(model)

    def close(env: Any) -> None:
        native.close(env)
        if lender := vars(env).pop("_lender", None):
            lender.take_back(env.model)

    methods = {"_initialize_simulation": initialize_simulation, "close": close, **shortcuts_for(native)}
    return type(native.__name__, (native,), methods)


def _compiled(key: _Key) -> ModelLender:
    if not _first_model and os.environ.get(WARM_VARIABLE):
        _first_model[key] = _latest_model(*key)
    return _first_model.get(key) or _latest_model(*key)


@lru_cache(maxsize=1)
def _latest_model(path: str, width: int, height: int) -> ModelLender:
    model = mujoco.MjModel.from_xml_path(path)
    model.vis.global_.offwidth, model.vis.global_.offheight = width, height
    with suppress(AttributeError):  # glibc alone has it, and would keep the compiler's scratch memory
        ctypes.CDLL(None).malloc_trim(0)
    return ModelLender(model)
