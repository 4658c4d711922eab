"""Workers on a Ray cluster. Each is the same worker as on one machine, and the ledger is still the only queue."""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from simwire_bus.errors import SimwireError
from simwire_bus.stored.files import is_locked, locked
from simwire_bus.stored.layout import simwire_home
from simwire_bus.wire.messages import Status
from simwire_harness.run.evaluate import Job, work

_CONNECT_SECONDS = 10.0
_PLACEMENT_SECONDS = 600.0
_STOP_SECONDS = 60.0
_KEEP_GPUS = {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1", "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}
"""Older releases of Ray hide every GPU from an actor that reserves none. The oldest know only the first of these."""


class _Worker:
    """A Ray actor, so that it can be asked to stop while it works."""

    def __init__(self) -> None:
        self._stopping = threading.Event()

    def enter(self, folder: str, home: str, beacons: list[str]) -> None:
        """Stand where the command was given, and make sure that the storage is really shared, and its locks too."""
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
    shared = [Path(job.config.output_dir or "")] + [simwire_home()] * (job.config.run.profile is not None)
    options: dict[str, Any] = {"scheduling_strategy": "SPREAD", "runtime_env": {"env_vars": _KEEP_GPUS}}
    actor: Any = ray.remote(_Worker).options(num_cpus=1, max_concurrency=2, **options).remote()
    try:
        with _beacons(shared) as beacons:
            entered = actor.enter.remote(str(Path.cwd()), str(simwire_home()), beacons)
            if not _finishes(entered, stopping, _PLACEMENT_SECONDS):
                raise SimwireError(f"the Ray cluster had no free CPU for worker {job.config.worker}")
        working = actor.work.remote(job)
        if not _finishes(working, stopping, float("inf")):
            actor.stop.remote()
            ray.get(working, timeout=_STOP_SECONDS)
    except RayTaskError as error:
        raise error.cause from None
    except RayError as error:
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
