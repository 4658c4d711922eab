"""Meta-World's own goal pools, drawn by its own code without the settling physics, and cached as plain numbers."""

import hashlib
import json
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import metaworld
import mujoco
from metaworld.sawyer_xyz_env import SawyerXYZEnv

from simwire_bus.stored.files import locked, write_whole
from simwire_bus.stored.layout import simwire_home
from simwire_pins.metaworld.package import INVENTORY_SHA256, VERSIONS

Pool = dict[str, list[list[float]]]
"""Each task's 50 goal vectors, in the order drawn."""

_CACHE_VERSION = 1
_BENCHMARKS = {"MT10": metaworld.MT10, "MT50": metaworld.MT50}


def goal_pool(benchmark: str, seed: int) -> Pool:
    """The pool of `MT50(seed)`, `MT10(seed)`, or `MT1(benchmark, seed)` for a task's name. Each draws other goals."""
    key = json.dumps([_CACHE_VERSION, INVENTORY_SHA256, VERSIONS, benchmark, seed], sort_keys=True).encode()
    folder = simwire_home() / "cache" / f"goals-v{_CACHE_VERSION}-{INVENTORY_SHA256[:12]}"
    path = folder / f"{benchmark}-{seed}.txt"
    pool = _read(path, key)
    if pool is None:
        with suppress(OSError):  # a cache that cannot be written costs only time
            folder.mkdir(parents=True, exist_ok=True)
            with locked(folder / "lock"):
                pool = _read(path, key)
                if pool is None:
                    pool = _draw(benchmark, seed)
                    body = json.dumps(pool).encode()
                    write_whole(path, _checksum(key, body) + b"\n" + body)
    return pool or _draw(benchmark, seed)


def _read(path: Path, key: bytes) -> Pool | None:
    try:
        checksum, _, body = path.read_bytes().partition(b"\n")
    except OSError:
        return None
    return json.loads(body) if checksum == _checksum(key, body) else None


def _checksum(key: bytes, body: bytes) -> bytes:
    return hashlib.sha256(key + body).hexdigest().encode()


def _draw(benchmark: str, seed: int) -> Pool:
    settling, SawyerXYZEnv._reset_hand = SawyerXYZEnv._reset_hand, _place_hand
    try:
        drawn = _BENCHMARKS[benchmark](seed=seed) if benchmark in _BENCHMARKS else metaworld.MT1(benchmark, seed=seed)
    finally:
        SawyerXYZEnv._reset_hand = settling
    pool: Pool = {}
    for task in drawn.train_tasks:
        # Meta-World keeps each goal as a pickle. These bytes were made by the line above, and are no input.
        pool.setdefault(task.env_name, []).append(pickle.loads(task.data)["rand_vec"].tolist())
    return pool


def _place_hand(env: Any, steps: int = 50) -> None:
    """In place of 250 ticks of settling, on which no draw depends."""
    mujoco.mj_kinematics(env.model, env.data)
    env.init_tcp = env.tcp_center
