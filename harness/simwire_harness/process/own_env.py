"""A user's own Gymnasium envs: having them described for a new run, and finding them again for a stored one."""

import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from simwire_bus.caller import CallerPython
from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.options import RunOptions
from simwire_bus.stored.credentials import Redactor
from simwire_bus.stored.env import ENV_TRACK, EnvDescription
from simwire_bus.stored.files import write_whole
from simwire_bus.stored.layout import simwire_home
from simwire_bus.stored.run import Run, Settings
from simwire_harness.console import warn
from simwire_harness.policy.spec import checked_python
from simwire_harness.process.children import Children
from simwire_harness.process.jobs import JobProcess
from simwire_node.gym import jobs
from simwire_node.spec.env_family import DEFAULT_TIMEOUT, LOCATION_VARIABLE, EnvLocation

DOES_NOT_REPEAT = "does not repeat: before the run, the same seed and actions led it to other states"
_probed: dict[tuple[EnvLocation, jobs.ProbeEnv], jobs.EnvProbed] = {}
"""For a harness that plays many runs, as long as the env's files stay as they are."""


def settings_with_envs(options: RunOptions) -> Settings:
    """The options' settings, with a description of each env that they name. Nodes will then start where those are."""
    settings = options.settings
    if not settings.env:
        os.environ.pop(LOCATION_VARIABLE, None)
        if options.env_python or options.env_timeout:
            raise UsageError("--env-python and --env-timeout are for an env of your own: name that with --env")
        return settings
    if "track" in options.given and settings.track.strip().lower() != ENV_TRACK:
        raise UsageError("--env plays your own env in place of a track: leave out --track")
    arguments = settings.env_args or "{}"
    if Redactor().arguments(arguments) != arguments:
        raise UsageError("--env-args holds a credential, and is recorded: have the env read that from a variable")
    location = _location(options)
    location.make_current()
    asked = [
        jobs.ProbeEnv(each, arguments, settings.max_steps, settings.success_key) for each in settings.env.split(",")
    ]
    if new := [job for job in asked if not (known := _probed.get((location, job))) or not known.still_holds()]:
        for job, (probed,) in zip(new, _do_each(location, new), strict=True):
            _probed[location, job] = probed
            _show_findings(probed.env)
    envs = tuple(_probed[location, job].env for job in asked)
    if len({env.id for env in envs}) < len(envs):
        raise UsageError("--env names one env twice: name it once")
    with suppress(OSError):
        _note_of(envs).parent.mkdir(parents=True, exist_ok=True)
        write_whole(_note_of(envs), msgspec.json.encode(_with_timeout(location, None)))
    return replace(settings, track=ENV_TRACK, env_args=None if arguments == "{}" else arguments, envs=envs)


def find_envs(settings: Settings, options: RunOptions | None = None) -> None:
    """Have nodes start where this machine has a stored run's envs: where it last played them, or else right here.

    A run never names a program to start, since it may be someone else's.
    """
    if not (envs := settings.envs):
        return
    options = options or RunOptions()
    places = [_location(options)]
    if not options.env_python:
        with suppress(OSError, msgspec.DecodeError):
            noted = msgspec.json.decode(_note_of(envs).read_bytes(), type=EnvLocation)
            if Path(noted.python).exists() and Path(noted.folder).is_dir():
                places.insert(0, _with_timeout(noted, options.env_timeout))
    problems = []
    for location in dict.fromkeys(places):
        location.make_current()
        try:
            _do_each(location, [jobs.CheckEnvs(envs)])
        except SimwireError as error:
            problems.append(error)
        else:
            return
    if isinstance(problems[0], UsageError):
        raise SimwireError(
            f"this needs the run's env, {settings.env}, which {places[0].python} cannot import. Use the simwire of "
            "a Python that has it, in the folder that holds its module."
        )
    raise problems[0]


def find_envs_to_replay(run: Run, options: RunOptions | None = None) -> None:
    """Refuse a run whose envs do not repeat, and find those of any other."""
    if fickle := next((env for env in run.settings.envs if not env.repeats), None):
        raise SimwireError(
            f"{fickle.id} {DOES_NOT_REPEAT}. So its episodes cannot be played again from their record. "
            "`simwire verify` still checks the evidence."
        )
    find_envs(run.settings, options)


def _with_timeout(location: EnvLocation, timeout: float | None) -> EnvLocation:
    return msgspec.structs.replace(location, timeout=timeout or DEFAULT_TIMEOUT)


def _location(options: RunOptions) -> EnvLocation:
    caller, timeout = CallerPython.find(), options.env_timeout or DEFAULT_TIMEOUT
    if options.env_python:
        return EnvLocation(checked_python(options.env_python, "--env-python"), str(Path.cwd()), (), timeout)
    return EnvLocation(caller.executable, str(Path.cwd()), tuple(caller.path), timeout)


def _note_of(envs: tuple[EnvDescription, ...]) -> Path:
    """The file in which this machine notes where it has these envs."""
    names = sorted(f"{env.id} {env.sources.sha256} {env.simulators}" for env in envs)
    return simwire_home() / "env-locations-v1" / f"{hashlib.sha256(str(names).encode()).hexdigest()[:32]}.json"


def _do_each(location: EnvLocation, asked: "list[jobs.ProbeEnv] | list[jobs.CheckEnvs]") -> list[list[jobs.EnvProbed]]:
    """Each job in a process of its own, a few at a time."""
    title, main, at_once = "the env's process", f"{jobs.__name__}:main", min(os.cpu_count() or 1, 4)
    replies: list[list[jobs.EnvProbed]] = []
    for first in range(0, len(asked), at_once):
        with Children() as children:
            begun = [
                JobProcess[jobs.EnvProbed].start(children, title, location.python, main, jobs.EnvProbed)[0].do(job)
                for job in asked[first : first + at_once]
            ]
            replies += map(list, begun)
    return replies


def _show_findings(env: EnvDescription) -> None:
    if not env.repeats:
        warn(
            f"{env.id} {DOES_NOT_REPEAT}. It is scored and recorded, but cannot be replayed, and a broken episode "
            "cannot be continued. To mend that, draw all that is random from the env's `np_random`."
        )
