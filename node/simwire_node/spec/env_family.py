"""The family and the track of a run on the user's own Gymnasium envs, made from what was found out about them."""

import hashlib
import json
import os
import pkgutil
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller

import msgspec

from simwire_bus.errors import UsageError
from simwire_bus.flags import flag_of
from simwire_bus.stored.contracts import PinReceipt
from simwire_bus.stored.env import ENV_TRACK, RENDER_CAMERA, EnvDescription, ObservationLeaf
from simwire_bus.stored.run import Scoring, Settings
from simwire_node.spec.camera import Camera
from simwire_node.spec.family import Family
from simwire_node.spec.tasks import Catalog, Task
from simwire_node.spec.track import ActionRules, Clock, ObservationSpec, Schedule, StateField, Track

LOCATION_VARIABLE = "SIMWIRE_ENV_LOCATION"
DEFAULT_TIMEOUT = 300.0
EPISODES, SEED = 50, 1000
SUCCESS_KEYS = ("is_success", "success")
_OWN_SEEDS, _MOST_EPISODES = 1000, 100_000
_BUCKET = "envs"
_LONGEST_NAMED = 80
"""Each part of a protocol ID names a folder, so a longer one is left to the digest."""


class EnvLocation(msgspec.Struct, frozen=True):
    """Where this machine has the envs, and how long one may take for a call. No run stores it.

    The harness tells its children in a variable. `path` has further folders to import from, after the Python's own.
    """

    python: str
    folder: str
    path: tuple[str, ...] = ()
    timeout: float = DEFAULT_TIMEOUT

    @staticmethod
    def current() -> "EnvLocation":
        return msgspec.json.decode(os.environ[LOCATION_VARIABLE], type=EnvLocation)

    def make_current(self) -> None:
        os.environ[LOCATION_VARIABLE] = msgspec.json.encode(self).decode()


@dataclass(frozen=True, kw_only=True)
class EnvTask(Task):
    """An env as a task. `arguments` is the JSON of `gymnasium.make`'s keywords."""

    env: EnvDescription
    arguments: str
    horizon: int
    success_keys: tuple[str, ...]


def env_family(settings: Settings) -> tuple[Family, Track]:
    """The family of `settings.envs`, and its one track."""
    _refuse_what_an_env_decides(settings)
    envs, arguments = settings.envs, settings.env_args or "{}"
    tasks = {
        name: EnvTask(
            name,
            _BUCKET,
            settings.instruction or "",
            env.actions,
            env=env,
            arguments=arguments,
            horizon=_horizon(env, settings),
            success_keys=(settings.success_key,) if settings.success_key else SUCCESS_KEYS,
        )
        for name, env in zip(_task_names(envs), envs, strict=True)
    }
    observations = {name: _observation(task.env) for name, task in tasks.items()}
    clocks = {name: Clock(horizon=task.horizon, waits_for_first_action=True) for name, task in tasks.items()}
    most = min(max(settings.episodes or 0, _OWN_SEEDS), _MOST_EPISODES)
    track = Track(
        name=ENV_TRACK,
        protocol_ids={"native": _protocol_id(list(tasks.values()))},
        builder="simwire_node.gym.simulator:EnvSimulator",
        schedule=Schedule(
            tasks=tasks,
            episodes=EPISODES,
            max_episodes=most,
            seed=SEED,
            any_seed=True,
            seed_by_episode=True,
            retry_interrupted=True,
        ),
        observation=next(iter(observations.values())),
        observations=observations,
        actions=ActionRules(
            verbs=("describe", "reset", "step", "abort"),
            dtype="float32" if all(env.action_dtype == "float32" for env in envs) else "float64",
            clip="never",
            may_clip=False,
        ),
        clock=next(iter(clocks.values())),
        clocks=clocks if len(set(clocks.values())) > 1 else {},
        scoring=_scoring(envs),
    )
    family = Family(
        name=ENV_TRACK,
        catalog=Catalog(tasks, (_BUCKET,)),
        tracks=(track,),
        check_pin=partial(_check_pin, envs),
        views={Camera(RENDER_CAMERA, 0, 0): "native"},
    )
    return family, track


def refuse_env_options(settings: Settings) -> None:
    """Refuse the options of an env in settings that describe none."""
    if settings.env:
        raise UsageError("this command plays only simwire's own tracks: leave out --env")
    if given := [flag_of(name) for name in ("env_args", "instruction", "success_key") if getattr(settings, name)]:
        raise UsageError(f"{given[0]} is for an env of your own: name that with --env, or leave out {given[0]}")


def _refuse_what_an_env_decides(settings: Settings) -> None:
    given = {"--cameras": settings.imposed.cameras, "--state-only-smoke": settings.state_only_smoke}
    if flag := next((flag for flag, value in given.items() if value), None):
        raise UsageError(f"a policy gets the env's own observation, which only --env-args can change: leave out {flag}")


def _check_pin(envs: Sequence[EnvDescription]) -> PinReceipt:
    receipt: PinReceipt = pkgutil.resolve_name("simwire_node.gym.loading:check_envs")(envs)
    return receipt


def _horizon(env: EnvDescription, settings: Settings) -> int:
    if horizon := settings.max_steps or env.time_limit:
        return horizon
    raise UsageError(f"{env.id} has no time limit, so an episode might never end: give one with --max-steps")


def _task_names(envs: Sequence[EnvDescription]) -> list[str]:
    """Each ID without its namespace, unless two would then be alike."""
    short = [_plain(env.id.rpartition("/")[2]) for env in envs]
    folded = [name.lower() for name in short]
    return [name if folded.count(name.lower()) == 1 else _plain(env.id) for name, env in zip(short, envs, strict=True)]


def _observation(env: EnvDescription) -> ObservationSpec:
    state = {leaf.name: StateField(leaf.shape, methodcaller("value_at", leaf.path), dtype=None) for leaf in env.state}
    return ObservationSpec(cameras=tuple(map(_camera, env.images)), state=state, raw=True)


def _camera(leaf: ObservationLeaf) -> Camera:
    height, width = leaf.shape[:2] if leaf.shape[2] == 3 else leaf.shape[1:]
    return Camera(leaf.name, width, height)


def _scoring(envs: Sequence[EnvDescription]) -> Scoring:
    silent = [env.id for env in envs if env.success_key is None]
    if 0 < len(silent) < len(envs):
        telling = next(env.id for env in envs if env.success_key)
        raise UsageError(
            f"{telling} is scored by its successes and {silent[0]}, which reports none, by its return. "
            "No score has both: evaluate them in separate runs."
        )
    scoring = Scoring(label="{tasks} with {episodes} each", grading="any_step", cluster="episode")
    return replace(scoring, measure="return", has_success=False) if silent else scoring


def _protocol_id(tasks: Sequence[EnvTask]) -> str:
    """The envs and their arguments in words, as far as they fit, and a digest of all that makes the tasks."""
    tasks = sorted(tasks, key=lambda task: task.name)
    packages = sorted({"-".join(filter(None, [task.env.package, task.env.version])) for task in tasks})
    arguments = [f"{name}={_word(value)}" for name, value in json.loads(tasks[0].arguments).items()]
    horizons = sorted({task.horizon for task in tasks})
    parts = [
        _listed(packages, "packages"),
        _listed([task.name for task in tasks], "envs"),
        _listed(arguments, "arguments"),
        f"control{horizons[0]}" if len(horizons) == 1 else "",
    ]
    alike = [replace(task, env=replace(task.env, module=None, repeats=True, success_unseen=False)) for task in tasks]
    digest = hashlib.sha256(msgspec.json.encode(alike)).hexdigest()[:12]
    return "/".join([ENV_TRACK, *filter(None, parts), f"{digest}-v1"])


def _word(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _listed(names: Sequence[str], kind: str) -> str:
    text = ",".join(_plain(name, also="=") for name in names)
    return text if len(text) <= _LONGEST_NAMED else f"{len(names)}-{kind}"


def _plain(text: str, also: str = "") -> str:
    """A name that is safe as that of a task or a file."""
    return re.sub(rf"[^\w.{also}-]+", "_", text, flags=re.ASCII).lstrip(".-")
