"""The Python in which a track's simulator runs, made ready on first use, and the jobs that are done there.

It uses only the base install.
"""

import threading
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from simwire.environments.layers import Environment
from simwire.environments.pythons import SetupOptions, family_environment
from simwire_bus.caller import CallerPython
from simwire_bus.stored.env import ENV_TRACK
from simwire_bus.stored.layout import simwire_home
from simwire_harness.process.children import Children
from simwire_harness.process.jobs import JobProcess
from simwire_node.replay import jobs as replay_jobs
from simwire_node.serve import setup_jobs
from simwire_node.spec.env_family import EnvLocation
from simwire_node.spec.family import find_track

_PREPARING = threading.Lock()


def environment_of(track: str, options: SetupOptions | None = None) -> Environment | None:
    family, found = find_track(track)
    bare = family.bare_requirements
    return family_environment(family.name, found.name, family.requirements, family.pythons, options, bare)


def family_python(track: str) -> str:
    """Its environment is built and its assets are fetched, unless they are there."""
    if track == ENV_TRACK:
        return EnvLocation.current().python
    with _PREPARING:
        return _prepared(track, simwire_home())


@cache
def _prepared(track: str, _home: Path) -> str:
    environment, assets = environment_of(track), find_track(track)[0].assets
    python = str(environment.python()) if environment else CallerPython.find().executable
    if assets and not assets.folder.exists():
        list(_upkeep_in(python, setup_jobs.FetchAssets(track)))
    return python


def do_upkeep(job: setup_jobs.Job) -> Iterator[setup_jobs.Line]:
    return _upkeep_in(family_python(job.track), job)


def _upkeep_in(python: str, job: setup_jobs.Job) -> Iterator[setup_jobs.Line]:
    with Children() as children:
        title, main = "the simulator's process", f"{setup_jobs.__name__}:main"
        yield from JobProcess[setup_jobs.Line].start(children, title, python, main, setup_jobs.Line)[0].do(job)


ReplayProcess = JobProcess[replay_jobs.Reply]


def start_replay_process(track: str, children: Children) -> ReplayProcess:
    main = f"{replay_jobs.__name__}:main"
    return ReplayProcess.start(children, "a replay process", family_python(track), main, replay_jobs.Reply)[0]


def replay_in(
    process: ReplayProcess, job: replay_jobs.Job, on_frame: Callable[[replay_jobs.DrawnFrame], None] = lambda _: None
) -> replay_jobs.ReplayEnded:
    for reply in process.do(job):
        if isinstance(reply, replay_jobs.ReplayEnded):
            return reply
        if isinstance(reply, replay_jobs.DrawnFrame):
            on_frame(reply)
    raise AssertionError("a replay has a last reply")
