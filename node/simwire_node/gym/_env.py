"""One instance of a user's env, whose every call is watched, and whose answers are checked."""

import gc
import json
import math
import random
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from simwire_bus.errors import SimwireError
from simwire_node.gym._watchdog import Watchdog
from simwire_node.spec.env_family import EnvLocation


class Answer(NamedTuple):
    """What an env's `step` returned."""

    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: Mapping[str, Any]

    def tells_of_success(self, key: str) -> bool:
        value = self.info.get(key)
        if value is None or isinstance(value, (bool, np.bool_)):
            return bool(value)
        if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf" or np.asarray(value).item() not in (0, 1):
            raise SimwireError(
                f"the env's info[{key!r}] is {value!r:.80}, and success must be true or false, or 1 or 0. "
                "Name a key that is with --success-key, or add one in a wrapper."
            )
        return bool(np.asarray(value).item())


class WatchedEnv:
    """The global generators are seeded too, so that an env which draws from them owes nothing to earlier episodes."""

    def __init__(self, env_id: str, arguments: str, seed: int, **overrides: Any) -> None:
        self._id, self._seed = env_id, seed
        self._watchdog = Watchdog(EnvLocation.current().timeout)
        keywords = {"disable_env_checker": True, **json.loads(arguments), **overrides}
        _seed_generators(seed)
        try:
            self.env: Any = self._watchdog.call(f"making {env_id}", gymnasium.make, env_id, **keywords)
        except BaseException:
            self._watchdog.close()
            raise

    def reset(self) -> Any:
        _seed_generators(self._seed)
        answer = self._watchdog.call("the env's reset", self.env.reset, seed=self._seed)
        if not (isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], Mapping)):
            raise SimwireError(f"the reset of {self._id} must return (observation, info), as Gymnasium's envs do")
        return answer[0]

    def step(self, action: Any) -> Answer:
        observation, reward, terminated, truncated, info = self._watchdog.call("the env's step", self.env.step, action)
        try:
            reward = float(reward.item() if isinstance(reward, np.ndarray) else reward)
            answer = Answer(observation, reward, bool(terminated), bool(truncated), info or {})
        except (TypeError, ValueError):
            raise SimwireError(
                f"the step of {self._id} must give one reward and two flags, and gave {reward!r:.80}, "
                f"{terminated!r:.80} and {truncated!r:.80}"
            ) from None
        if not math.isfinite(reward):
            raise SimwireError(f"the step of {self._id} gave the reward {reward}")
        return answer

    def render(self) -> Any:
        with _physics_put_back(self.env.unwrapped):
            image = self._watchdog.call("the env's render", self.env.render)
        if not (isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.shape[2:] == (3,)):
            raise SimwireError(f'the render of {self._id} must give a uint8 RGB array under render_mode="rgb_array"')
        return image

    def close(self) -> None:
        """It is collected at once: a GL context that is freed in the middle of the next episode spoils its frames."""
        try:
            self._watchdog.call("the env's close", self.env.close)
        finally:
            self._watchdog.close()
            self.env = None
            gc.collect()
            _freeze_once()


@contextmanager
def _physics_put_back(env: Any) -> Iterator[None]:
    """Restore a MuJoCo env's data afterwards. Fetch's `render` runs mj_forward, which changes the next step."""
    mujoco, data = sys.modules.get("mujoco"), getattr(env, "data", None)
    if not (mujoco and hasattr(mujoco, "mj_copyData") and isinstance(data, mujoco.MjData)):
        yield
        return
    saved = mujoco.MjData(data.model)
    mujoco.mj_copyData(saved, data.model, data)
    yield
    mujoco.mj_copyData(data, data.model, saved)


@cache
def _freeze_once() -> None:
    """What the first env has imported lives on, and later collections need not walk it."""
    gc.freeze()


def _seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
