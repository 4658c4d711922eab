"""Finding out what an env is, before its first attempt: its spaces, its sources, its success, and if it repeats."""

import importlib.metadata
import json
import math
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from numbers import Real
from typing import Any

import gymnasium
from gymnasium import spaces

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.action_space import exact_rate
from simwire_bus.stored.env import EnvDescription
from simwire_node.gym._actions import describe_actions
from simwire_node.gym._env import Answer, WatchedEnv
from simwire_node.gym._observations import KeyPath, describe_leaves, leaves_of
from simwire_node.gym._sources import LoadedFiles, is_installed, mentions
from simwire_node.gym._watchdog import EnvFailed
from simwire_node.gym.loading import ELSEWHERE, import_env_module, version_of
from simwire_node.gym.simulator import observation_digest
from simwire_node.spec.env_family import SUCCESS_KEYS

_SIMULATORS = {
    **{name: name for name in ("mujoco", "dm_control", "robosuite", "pybullet", "pymunk", "sapien", "brax", "ale_py")},
    "Box2D": "box2d",
    "pydrake": "drake",
    "genesis": "genesis-world",
}
"""The distributions, by their modules, whose version is a part of any env that loads them."""
_LEAST_COMPARED, _MOST_COMPARED, _COMPARING_SECONDS = 10, 500, 0.1
_MOST_SEARCHED = 10_000
_USUAL_HZ = 30


@dataclass
class _Trial:
    """Random actions from one seed, and a digest of what the reset and each of them led to."""

    pictures: list[KeyPath]
    actions: list[Any] = field(default_factory=list)
    digests: list[tuple[str, bool, bool]] = field(default_factory=list)

    def note(self, answer: Answer) -> None:
        digest = observation_digest(leaves_of(answer.observation), self.pictures, answer.reward)
        self.digests.append((digest, answer.terminated, answer.truncated))

    def reset(self, observation: Any) -> None:
        self.note(Answer(observation, 0.0, False, False, {}))


def probe(typed_id: str, arguments: str, max_steps: int | None, success_key: str | None) -> EnvDescription:
    """It must be the first env that this process loads, or the modules of others would be missed or counted."""
    loaded = LoadedFiles()
    module, env_id = _import(typed_id)
    search_path = list(sys.path)
    with closing(_make(env_id, arguments)) as watched:
        registered, time_limit = watched.env.unwrapped.spec.id, watched.env.spec.max_episode_steps
    limit = {"max_episode_steps": max_steps or time_limit}
    if not limit["max_episode_steps"]:
        raise UsageError(f"{registered} has no time limit, so an episode might never end: give one with --max-steps")
    with closing(WatchedEnv(registered, arguments, 0, **limit)) as watched:
        env = watched.env
        try:
            _check_inner_limits(env, max_steps)
            _check_observation_space(env.observation_space)
            actions = describe_actions(env.action_space, _rate_of(env))
            images, state = describe_leaves(leaves_of(first := watched.reset()))
        except UsageError as error:
            raise UsageError(f"{registered} cannot be played: {error}") from None
        trial = _Trial([leaf.path for leaf in images])
        trial.reset(first)
        answers = _play(watched, trial)
        seen = dict(_checked(next(answers), success_key).info)
        packages = _packages_of(env, module)
        sources = loaded.sources(packages, _texts_in(json.loads(arguments)), search_path)
        versions = ((name, version_of(name)) for imported, name in _SIMULATORS.items() if imported in sys.modules)
        simulators = tuple((name, version) for name, version in versions if version)
        key, dtype = _find_success_key(answers, seen, success_key), env.action_space.dtype.name
        del env, answers
    if success_key and not key and not mentions(sources, success_key):
        raise UsageError(
            f"{registered} gave no {success_key[:80]!r} in a whole episode of random actions, and its code does not "
            f"mention it. The keys of its info are: {', '.join(map(str, seen)) or 'none':.400}. "
            "Name one of those with --success-key."
        )
    return EnvDescription(
        id=registered,
        module=module,
        package=packages[0],
        version=_version_of_package(packages[0]),
        simulators=simulators,
        sources=sources,
        time_limit=time_limit,
        actions=actions,
        action_dtype=dtype,
        images=images,
        state=state,
        success_key=success_key or key,
        success_unseen=bool(success_key and not key),
        repeats=_repeats(registered, arguments, limit, trial),
    )


def _import(typed_id: str) -> tuple[str | None, str]:
    """The module that registers an ID, imported, and the rest of the ID. A namespace is often its module's name."""
    module, _, env_id = typed_id.rpartition(":")
    namespace = env_id.rpartition("/")[0]
    if not module and namespace.isidentifier() and env_id not in gymnasium.registry and find_spec(namespace):
        module = namespace
    if module and not all(map(str.isidentifier, module.split("."))):
        raise UsageError(f"{module[:80]!r} is no module's name: write the ID as in my_package.envs:MyEnv-v0")
    if module:
        import_env_module(module)
    return module or None, env_id


def _make(env_id: str, arguments: str) -> WatchedEnv:
    try:
        return WatchedEnv(env_id, arguments, 0)
    except EnvFailed as error:
        cause = error.__cause__
        if isinstance(cause, (gymnasium.error.UnregisteredEnv, gymnasium.error.DeprecatedEnv)):
            raise UsageError(
                f"{sys.executable} has no env {env_id[:80]}: {cause} Put the module that calls gymnasium.register "
                f"before the ID, as in my_envs:MyEnv-v0. {ELSEWHERE}"
            ) from None
        raise UsageError(str(error)) from None


def _check_inner_limits(env: Any, max_steps: int | None) -> None:
    """An env that wraps another registered one has that one's time limit inside it, which `make` cannot raise."""
    while max_steps and env is not env.unwrapped:
        if isinstance(env, gymnasium.wrappers.TimeLimit) and env._max_episode_steps < max_steps:
            raise UsageError(
                f"a TimeLimit inside it ends each episode after {env._max_episode_steps} steps, before --max-steps "
                "does. Make the inner env with max_episode_steps=-1."
            )
        env = env.env


def _check_observation_space(space: Any) -> None:
    if isinstance(space, (spaces.Dict, spaces.Tuple)):
        for part in space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces:
            _check_observation_space(part)
    elif type(space).__name__ in ("Sequence", "Graph", "OneOf"):
        raise UsageError(
            f"its observation space has a {type(space).__name__}, and simwire carries only observations of one form: "
            "register the env with a wrapper that pads it"
        )


def _rate_of(env: Any) -> float:
    """Controls a second. `render_fps` comes first, since some envs' `dt` is that of their physics."""
    fps, step = env.metadata.get("render_fps"), getattr(env.unwrapped, "dt", None)
    rates = (fps, 1 / float(step) if isinstance(step, Real) and step else None, _USUAL_HZ)
    rate = exact_rate(next(float(rate) for rate in rates if isinstance(rate, Real) and 0.001 < float(rate) < math.inf))
    return int(rate) if rate.denominator == 1 else float(rate)


def _play(watched: WatchedEnv, trial: _Trial) -> Iterator[Answer]:
    """Random steps to the end of the episode. They may well break an env, so only an error in the first is raised."""
    space, over = watched.env.action_space, False
    space.seed(0)
    while not over and len(trial.actions) < _MOST_SEARCHED:
        action = space.sample()
        try:
            answer = watched.step(action.copy())
        except SimwireError:
            if trial.actions:
                return
            raise
        trial.actions.append(action)
        trial.note(answer)
        over = answer.terminated or answer.truncated
        yield answer


def _checked(answer: Answer, success_key: str | None) -> Answer:
    for key in [success_key] if success_key else SUCCESS_KEYS:
        answer.tells_of_success(key)
    return answer


def _find_success_key(answers: Iterator[Answer], seen: dict[str, Any], given: str | None) -> str | None:
    """Play on until there are enough steps to compare and a key has been seen, which some envs give only at the end."""
    wanted, enough_at = [given] if given else SUCCESS_KEYS, time.monotonic() + _COMPARING_SECONDS
    for count, answer in enumerate(answers, 2):
        seen.update({key: value for key, value in _checked(answer, given).info.items() if value is not None})
        enough = count >= _MOST_COMPARED or (count >= _LEAST_COMPARED and time.monotonic() > enough_at)
        if enough and any(seen.get(key) is not None for key in wanted):
            break
    return next((key for key in wanted if seen.get(key) is not None), None)


def _repeats(env_id: str, arguments: str, limit: dict[str, Any], first: _Trial) -> bool:
    """Whether a new env, after another's episode, does again what the first did."""
    again, deadline = _Trial(first.pictures), time.monotonic() + 2 * _COMPARING_SECONDS
    with closing(WatchedEnv(env_id, arguments, 1, **limit)) as other:
        other.reset()
    with closing(WatchedEnv(env_id, arguments, 0, **limit)) as watched, suppress(EnvFailed):
        again.reset(watched.reset())
        for action in first.actions[:_MOST_COMPARED]:
            again.note(watched.step(action))
            if again.digests[-1][1:] != (False, False) or (
                len(again.digests) > _LEAST_COMPARED and time.monotonic() > deadline
            ):
                break
        return again.digests == first.digests[: len(again.digests)]
    return False


def _packages_of(env: Any, module: str | None) -> list[str]:
    """The top-level packages of the env's class, first, and of whatever registers, makes or wraps it."""
    entry_point = env.unwrapped.spec.entry_point
    maker = entry_point.partition(":")[0] if isinstance(entry_point, str) else getattr(entry_point, "__module__", None)
    own, others = type(env.unwrapped).__module__, [module, maker]
    while env is not env.unwrapped:
        others.append(type(env).__module__)
        env = env.env
    tops = (name.partition(".")[0] for name in others if name)
    return list(dict.fromkeys([own.partition(".")[0], *(name for name in tops if name != "gymnasium")]))


def _version_of_package(package: str) -> str | None:
    """Only an installed package has one. The content of the user's own says all."""
    if not is_installed(package):
        return None
    distributions = [package] if version_of(package) else importlib.metadata.packages_distributions().get(package, [])
    return next(map(version_of, distributions), None)


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
