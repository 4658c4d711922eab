"""Meta-World's own goal pools, drawn by its own code without meshes or physics, and cached as plain numbers."""

import hashlib
import json
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import metaworld
import mujoco
import numpy as np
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
    """A draw is repeated only if its own numbers lie too close, so it depends on no shape, motion or observation."""
    from unittest.mock import patch

    with patch.multiple(
        SawyerXYZEnv, _initialize_simulation=_bare_model, _reset_hand=_place_hand, _get_obs=lambda _: np.zeros(39)
    ):
        drawn = _BENCHMARKS[benchmark](seed=seed) if benchmark in _BENCHMARKS else metaworld.MT1(benchmark, seed=seed)
    pool: Pool = {}
    for task in drawn.train_tasks:
        # Meta-World keeps each goal as a pickle. These bytes were made by the line above, and are no input.
        pool.setdefault(task.env_name, []).append(pickle.loads(task.data)["rand_vec"].tolist())
    return pool


def _bare_model(env: Any) -> tuple[Any, Any]:
    """The env's model with no contacts, no textures and a ball for each mesh. Those take nearly all the compiling."""
    spec = mujoco.MjSpec.from_file(env.fullpath)
    for geom in spec.geoms:
        if geom.meshname:
            geom.type, geom.meshname, geom.size = mujoco.mjtGeom.mjGEOM_SPHERE, "", [0.01] * 3
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    for asset in (*spec.meshes, *spec.textures):
        asset.delete()
    spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    model = spec.compile()
    return model, mujoco.MjData(model)


def _place_hand(env: Any, steps: int = 50) -> None:
    """Place the hand by kinematics alone, in place of 250 ticks of settling."""
    mujoco.mj_kinematics(env.model, env.data)
    env.init_tcp = env.tcp_center
