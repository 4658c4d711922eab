"""Workers on a Ray cluster. Each is the same worker as on one machine, and the ledger is still the only queue."""

import logging
import os
import secrets
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from simwire_bus.caller import CALLER_VARIABLE, FAMILIES_VARIABLE
from simwire_bus.errors import SimwireError, in_built_environment
from simwire_bus.stored.files import is_locked, locked
from simwire_bus.stored.layout import simwire_home
from simwire_bus.wire.messages import Status
from simwire_harness.process.family_python import family_python
from simwire_harness.run.evaluate import Job, work
from simwire_node.spec.env_family import LOCATION_VARIABLE

_CONNECT_SECONDS = 10.0
_PLACEMENT_SECONDS = 600.0
_STOP_SECONDS = 60.0
_KEEP_GPUS = {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1", "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}
"""Older releases of Ray hide every GPU from an actor that reserves none. The oldest know only the first of these."""
_RESTART = "Start Ray on each machine with this simwire and this SIMWIRE_HOME: `simwire ray stop`, `simwire ray start`."


class _Worker:
    """A Ray actor, so that it can be asked to stop while it works."""

    def __init__(self) -> None:
        self._stopping = threading.Event()

    def enter(self, folder: str, home: str, beacons: list[str], prefix: str | None = None) -> None:
        """Stand where the command was given, and make sure that the storage is really shared, and its locks too.

        `prefix` is the command's environment, if simwire built that. A worker in another would run other code.
        """
        if prefix not in (None, sys.prefix):
            raise SimwireError(f"the Ray node {os.uname().nodename} runs in {sys.prefix}, not in {prefix}. {_RESTART}")
        for beacon in map(Path, beacons):
            if not beacon.exists():
                raise SimwireError(f"{beacon.parent} is not shared with the Ray node {os.uname().nodename}")
            if not is_locked(beacon):
                raise SimwireError(
                    f"a lock in {beacon.parent} does not reach the Ray node {os.uname().nodename}. Use other storage, "
                    "or have it mounted with `flock` in place of `localflock` (Lustre), or without `nolock` and "
                    "`local_lock` (NFS). Or give each machine a --shard of its own, which needs no shared locks."
                )
        with suppress(FileNotFoundError):  # the policy may be installed there instead
            os.chdir(folder)
        os.environ["SIMWIRE_HOME"] = home

    def work(self, job: Job) -> None:
        work(job, self._stopping)

    def stop(self) -> None:
        self._stopping.set()


@contextmanager
def on_cluster(address: str) -> Iterator[Callable[..., None]]:
    """Connect to a running cluster, and yield a function that runs one worker on it."""
    _connect(address.strip())
    try:
        yield _work_remotely
    finally:
        ray.shutdown()


def _connect(address: str) -> None:
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        if url.port:  # Ray itself tries an absent cluster for minutes
            socket.create_connection((url.hostname, url.port), _CONNECT_SECONDS).close()
        ray.init(address=address, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, RayError) as error:
        raise SimwireError(
            f"cannot join a Ray cluster at {address} ({error}). docs/guides/scaling.md shows how to start one."
        ) from None


def _work_remotely(job: Job, stopping: threading.Event, _on_status: Callable[[Status], None]) -> None:
    family_python(job.config.settings.track)  # here, since the workers may have no network
    shared = [Path(job.config.output_dir or "")]
    if job.config.run.profile is not None:
        shared.append(simwire_home())
    ours = {
        name: os.environ[name] for name in (CALLER_VARIABLE, FAMILIES_VARIABLE, LOCATION_VARIABLE) if name in os.environ
    }
    options: dict[str, Any] = {"scheduling_strategy": "SPREAD", "runtime_env": {"env_vars": _KEEP_GPUS | ours}}
    prefix, working = sys.prefix if in_built_environment() else None, None
    actor: Any = ray.remote(_Worker).options(num_cpus=1, max_concurrency=2, **options).remote()
    try:
        with _beacons(shared) as beacons:
            entered = actor.enter.remote(str(Path.cwd()), str(simwire_home()), beacons, prefix)
            if not _finishes(entered, stopping, _PLACEMENT_SECONDS):
                raise SimwireError(f"the Ray cluster had no free CPU for worker {job.config.worker}")
        working = actor.work.remote(job)
        if not _finishes(working, stopping, float("inf")):
            actor.stop.remote()
            ray.get(working, timeout=_STOP_SECONDS)
    except RayTaskError as error:
        raise error.cause from None
    except RayError as error:
        if working is None:
            raise SimwireError(f"worker {job.config.worker} did not start. {_RESTART} Ray said: {error}") from None
        raise SimwireError(f"worker {job.config.worker} was lost with its Ray node ({type(error).__name__})") from None
    finally:
        ray.kill(actor)


def _finishes(call: Any, stopping: threading.Event, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not stopping.is_set() and time.monotonic() < deadline:
        with suppress(GetTimeoutError):
            ray.get(call, timeout=0.2)
            return True
    return False


@contextmanager
def _beacons(folders: list[Path]) -> Iterator[list[str]]:
    """A locked file in each folder."""
    paths = [folder / f".shared-{secrets.token_hex(6)}" for folder in folders]
    with ExitStack() as held:
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            held.callback(path.unlink, missing_ok=True)
            held.enter_context(locked(path))
        yield list(map(str, paths))
