"""`make_env` and `make_vec`: Gymnasium envs on development nodes that they start and stop themselves."""

import importlib.util
import os
import sys
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

from simwire._harness import HarnessProcess
from simwire._progress import Display
from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.options import Options
from simwire_bus.wire import calling

if TYPE_CHECKING:
    from gymnasium.vector import AutoresetMode
    from typing_extensions import Unpack

    from simwire_client.gym import NodeEnv, NodeVectorEnv

_EPISODES = 1000
_MOST_ENVS = 1024
_Names = str | Sequence[str]


class EnvOptions(TypedDict, total=False):
    """The keywords of `evaluate` that a training env takes. `episodes` is how many of each task it draws from."""

    tasks: _Names
    seed: int
    episodes: int
    max_steps: int
    renderer: str
    cameras: _Names
    perturb: _Names
    delay: int | str
    image_orientation: str
    oracle: bool
    geometry: bool
    construction: str


class _Nodes:
    """The nodes of one env or one vector env. They end with `close`, with this object, or with this process."""

    def __init__(self, request: calling.TrainRequest) -> None:
        self._harness, self._process = HarnessProcess(Display().show, request), os.getpid()
        self._closing = weakref.finalize(self, self._harness.close)
        self._end: calling.RunEnded | None = None
        try:
            self._harness.send(request)
            if not isinstance(turn := self._harness.next_turn(), calling.NodesReady):
                self._raise(turn)
        except BaseException:
            self.close()
            raise
        assert isinstance(turn, calling.NodesReady)
        self.ready = turn

    def check(self) -> None:
        if os.getpid() != self._process:
            raise UsageError("this env was made in another process: call make_env in the process that steps it")
        if self._end or self._harness.has_spoken():
            self._raise(self._end or self._harness.next_turn())

    def close(self) -> None:
        self._closing()

    def _raise(self, turn: object) -> None:
        assert isinstance(turn, calling.RunEnded)
        self._end = turn
        raise (UsageError if turn.bad_usage else SimwireError)(turn.error)


def make_env(
    track: str = Options.track,
    task: _Names | None = None,
    *,
    terminate_on_success: bool = False,
    render_mode: str | None = None,
    **options: "Unpack[EnvOptions]",
) -> "NodeEnv":
    """A Gymnasium env to train on, with a simulator's process of its own. Close it, or use it in a `with` block.

    If `task` selects several, each reset draws one. An episode goes on after a success, unless `terminate_on_success`.
    `seed` chooses the goals, which by default are not those that the track scores. The other keywords are `evaluate`'s.
    """
    _require("gymnasium", "gymnasium")
    from gymnasium.envs.registration import EnvSpec

    from simwire_client.gym import NodeEnv

    own: dict[str, Any] = {"terminate_on_success": terminate_on_success, "render_mode": render_mode}
    with _started(track, task, 1, options) as (ready, arguments):
        env = NodeEnv(ready.endpoints[0], ready.token, task=ready.tasks, **arguments, **own)
    keywords = {"track": track, "task": task, **own, **options}
    env.spec = EnvSpec("simwire/Training-v0", "simwire:make_env", max_episode_steps=env.horizon, kwargs=keywords)
    return env


@overload
def make_vec(
    track: str = ...,
    task: _Names | None = ...,
    num_envs: int | None = ...,
    *,
    autoreset_mode: "AutoresetMode | str | None" = ...,
    sb3: Literal[False] = ...,
    terminate_on_success: bool = ...,
    render_mode: str | None = ...,
    **options: "Unpack[EnvOptions]",
) -> "NodeVectorEnv": ...
@overload
def make_vec(
    track: str = ...,
    task: _Names | None = ...,
    num_envs: int | None = ...,
    *,
    sb3: Literal[True],
    terminate_on_success: bool = ...,
    render_mode: str | None = ...,
    **options: "Unpack[EnvOptions]",
) -> Any: ...
def make_vec(
    track: str = Options.track,
    task: _Names | None = None,
    num_envs: int | None = None,
    *,
    autoreset_mode: "AutoresetMode | str | None" = None,
    sb3: bool = False,
    terminate_on_success: bool = False,
    render_mode: str | None = None,
    **options: "Unpack[EnvOptions]",
) -> Any:
    """Several of `make_env`'s envs, stepped at once: a Gymnasium VectorEnv or, with `sb3`, stable-baselines3's VecEnv.

    By default there is one env for each task. More take the tasks in turn, and fewer share them out.
    """
    _require("gymnasium", "gymnasium")
    from simwire_client.gym import NodeVectorEnv, read_autoreset_mode

    if num_envs is not None and (isinstance(num_envs, bool) or num_envs not in range(1, _MOST_ENVS + 1)):
        raise UsageError(f"num_envs is {num_envs!r}, and must be a whole number from 1 to {_MOST_ENVS}")
    if sb3:
        _require("stable_baselines3", "stable-baselines3")
        if autoreset_mode is not None:
            raise UsageError("stable-baselines3 resets an env in the step that ends it: leave out autoreset_mode")
    mode = read_autoreset_mode("disabled" if sb3 else autoreset_mode or "next_step")
    own: dict[str, Any] = {"terminate_on_success": terminate_on_success, "render_mode": render_mode}
    with _started(track, task, num_envs and int(num_envs), options) as (ready, arguments):
        count = len(ready.endpoints)
        shares = [ready.tasks[i % len(ready.tasks) :: count] for i in range(count)]
        envs = NodeVectorEnv(ready.endpoints, ready.token, task=shares, autoreset_mode=mode, **arguments, **own)
        if not sb3:
            return envs
        from stable_baselines3.common.vec_env import VecMonitor

        from simwire_client.gym.sb3 import NodeVecEnv

        return VecMonitor(NodeVecEnv(envs))


@contextmanager
def _started(
    track: str, task: _Names | None, count: int | None, keywords: Mapping[str, object]
) -> Iterator[tuple[calling.NodesReady, dict[str, Any]]]:
    """Start the nodes, and give the arguments of an env on them. They are stopped if that env cannot be made."""
    if task is not None and keywords.get("tasks") is not None:
        raise UsageError("give task or tasks, not both")
    if unknown := [name for name in keywords if name not in EnvOptions.__annotations__]:
        known = ", ".join(["track", "task", "terminate_on_success", "render_mode", *EnvOptions.__annotations__])
        raise UsageError(f"a training env has no option {unknown[0]!r}. Its options are {known}.")
    selection = keywords.get("tasks") if task is None else task
    asked = Options().updated({**keywords, "track": track, "tasks": selection}, "the call")
    settings, episodes = replace(asked.settings, dev=True, episodes=None), asked.episodes or _EPISODES
    nodes = _Nodes(calling.TrainRequest(settings, count, episodes, str(Path.cwd())))
    try:
        yield nodes.ready, {"simulator_seed": asked.seed, "episodes": episodes, "flat": True, "owner": nodes}
    except BaseException:
        nodes.close()
        raise


def _require(module: str, package: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise UsageError(f"this env needs {package}, which {sys.executable} lacks: pip install {package}")
