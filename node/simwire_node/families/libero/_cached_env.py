"""LIBERO's env without its repeated work. Every state is that of `LiteralEnv`, bit for bit."""

from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from simwire_node.families.libero._control import Control
from simwire_node.families.libero._literal_env import LiteralEnv
from simwire_node.spec.tasks import Task

_WRITTEN = ("body_pos", "body_quat", "site_rgba")
"""All that LIBERO writes into a model: the fixtures' poses, and which markers show."""
_idle: list["CachedEnv"] = []
"""The env that was closed last. A model takes up to 400 MB, and a node plays task by task."""


class CachedEnv(LiteralEnv):
    """An env that compiles its model once, and after `close` serves the task's next episode as if it were new."""

    def __init__(self, task: Task) -> None:
        self._compiled: dict[str, NDArray[Any]] = {}
        super().__init__(task)
        self.env._destroy_sim = lambda: None
        self._first_samplers = list(self.env.object_property_initializers)

    @staticmethod
    def of(task: Task) -> "CachedEnv":
        if _idle and _idle[0].task == task:
            return _idle.pop()
        while _idle:
            _idle.pop()._free()
        return CachedEnv(task)

    def reset(self) -> None:
        super().reset()
        self._control = Control(self.env)

    def skip_reset(self) -> None:
        """The draws read only poses, so no contacts are looked for."""
        options, flags = self.model.opt, self.model.opt.disableflags
        options.disableflags = flags | int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
        try:
            self._retried(self._draw)
        finally:
            options.disableflags = flags

    def step(self, action: NDArray[Any]) -> bool:
        self._control.run(action, self.on_sample)
        self.env._post_process()
        return bool(self.env._check_success())

    def close(self) -> None:
        self.on_sample = lambda: None
        self.env.object_property_initializers[:] = self._first_samplers
        while _idle:
            _idle.pop()._free()
        _idle.append(self)

    def _draw(self) -> None:
        """The parts of a reset that draw numbers. LIBERO's list of samplers grows each time that it is set up."""
        self.env._setup_placement_initializer(None)
        self.env._initialize_sim()
        self.env._reset_internal()

    def _initialize_sim(self, env: Any, problem: Any) -> None:
        if getattr(env, "sim", None) is None:
            super()._initialize_sim(env, problem)
            self._compiled = {name: np.array(getattr(env.sim.model._model, name)) for name in _WRITTEN}
            return
        model, data = self.model, self.data
        for name, values in self._compiled.items():
            getattr(model, name)[:] = values
        mujoco.mj_resetData(model, data)
        mujoco.mj_forward(model, data)
        mujoco.mj_forward(model, data)

    def _free(self) -> None:
        del self.env._destroy_sim
        super().close()
