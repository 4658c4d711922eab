"""LIBERO's own env, called as the evaluators call it, but with no GL: simwire draws what its cameras would."""

import importlib
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from simwire_bus.errors import SimwireError
from simwire_node.families.libero._loading import libero_envs
from simwire_node.spec.tasks import Task
from simwire_pins.libero.files import package_folder

_MOST_TRIES = 100


class LiteralEnv:
    """One task's env, in which every reset is a hard one. Its draws come from NumPy's global generator.

    `on_sample` is called whenever LIBERO would read its sensors and cameras.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        self.on_sample: Callable[[], None] = lambda: None
        envs, robosuite = libero_envs(), importlib.import_module("robosuite")
        self._placement_error = robosuite.utils.errors.RandomizationError
        path = str(package_folder("libero") / f"libero/bddl_files/{task.bucket}/{task.name}.bddl")
        problem = envs.TASK_MAPPING[envs.bddl_utils.get_problem_info(path)["problem_name"]]
        # LIBERO checks the name of the class.
        hooked = type(problem.__name__, (problem,), {"_initialize_sim": lambda env: self._initialize_sim(env, problem)})
        self.env: Any = self._retried(
            lambda: hooked(
                path,
                robots=["Panda"],
                controller_configs=robosuite.load_controller_config(default_controller="OSC_POSE"),
                initialization_noise=None,
                use_camera_obs=False,
                has_offscreen_renderer=False,
            )
        )
        sensor = robosuite.utils.observables.sensor("image")(lambda _cache: self.on_sample() or 0.0)
        self.env.add_observable(robosuite.utils.observables.Observable("simwire", sensor, sampling_rate=20))

    @property
    def model(self) -> Any:
        return self.env.sim.model._model

    @property
    def data(self) -> Any:
        return self.env.sim.data._data

    def reset(self) -> None:
        self._retried(self.env.reset)

    def skip_reset(self) -> None:
        """A reset of an earlier episode, of which only the effect on later resets counts."""
        self.reset()

    def set_state(self, state: NDArray[np.float64]) -> None:
        """LIBERO's `set_init_state`."""
        self.env.sim.set_state_from_flattened(state)
        self.env.sim.forward()
        self.env._check_success()
        self.env._post_process()
        self.env._update_observables(force=True)

    def step(self, action: NDArray[Any]) -> bool:
        """One control, and whether the goal holds after it."""
        return bool(self.env.step(action)[2])

    def close(self) -> None:
        self.env.close()

    def _initialize_sim(self, env: Any, problem: Any) -> None:
        """Making a GL context calls `forward` once more, which changes where the solver starts."""
        problem._initialize_sim(env)
        mujoco.mj_forward(env.sim.model._model, env.sim.data._data)
        mujoco.MjModel.from_xml_string("<mujoco/>")  # MuJoCo keeps the last source that it compiled, here 300 MB

    def _retried(self, place: Callable[[], Any]) -> Any:
        """Objects that find no room are drawn again, as in LIBERO. Unlike there, any other error is raised."""
        for _ in range(_MOST_TRIES):
            try:
                return place()
            except self._placement_error:
                continue
        raise SimwireError(f"LIBERO found no room for the objects of {self.task.name} in {_MOST_TRIES} tries")
