"""The rasteriser gives the same bytes in every process and on every processor, and compiles once."""

import hashlib
import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import mujoco
import pytest

from benchmarks._native import capture
from benchmarks._scenes import CORNER2, PLUS, WRIST, make_env
from simwire_node.render.raster import RasterRenderer, warm_up
from simwire_node.spec.camera import Camera
from tests.node.render.scenes import KITCHEN

# These define `raster-v1`. A change that alters them needs a new version in the protocol ID.
PINNED = {
    "corner3": "c228732f9a2919e8",
    "corner2": "201f91492c10bbf9",
    "gripperPOV": "bb7fffc82a7217bf",
    "front": "96867af283c56e40",
    "kitchen": "8b6a56dd610094f0",
}

CHILD = """
import json, runpy, sys, threading
from simwire_node.render.raster import warm_up
compiles = []
warm_up(lambda: compiles.append(1))
assert not {"OpenGL", "glfw", "metaworld"} & set(sys.modules)
assert threading.active_count() == 1
print(json.dumps([len(compiles), runpy.run_path(sys.argv[1])["hashes"]()]))
"""


def hashes():
    """Of a pose that is set, not simulated."""
    env = make_env("window-open-v3")
    model, data = env.model, mujoco.MjData(env.model)
    data.qpos[:7] = 1.9, -0.6, -1, 1.6, 0.9, 1, 2.3
    mujoco.mj_forward(model, data)
    renderer, found = RasterRenderer(model), {}
    for camera in (Camera("corner3", 64, 64), CORNER2, WRIST, PLUS[0]):
        rgb, depth = renderer.draw(capture(model, data, camera), camera)
        found[camera.name] = hashlib.sha256(rgb.tobytes() + (depth.tobytes() if camera.depth else b"")).hexdigest()[:16]
    data = mujoco.MjData(model := mujoco.MjModel.from_xml_string(KITCHEN))
    mujoco.mj_forward(model, data)
    rgb, _ = RasterRenderer(model).draw(capture(model, data, camera := Camera("fixed", 160, 120)), camera)
    return found | {"kitchen": hashlib.sha256(rgb.tobytes()).hexdigest()[:16]}


def start_child(**variables):
    environment = {**os.environ, "MUJOCO_GL": "disable", **variables}
    command = [sys.executable, "-c", CHILD, __file__]
    return subprocess.Popen(command, cwd=Path(__file__).parents[3], env=environment, stdout=subprocess.PIPE)


def result_of(child):
    output, _ = child.communicate()
    assert child.returncode == 0
    return json.loads(output)


def test_frames_have_their_pinned_hashes():
    assert hashes() == PINNED


def test_a_process_that_is_forked_after_drawing_draws_the_same():
    hashes()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(hashes) == PINNED


def test_warming_up_again_compiles_nothing():
    warm_up(lambda: None)
    warm_up(lambda: pytest.fail("compiled twice"))


@pytest.mark.sweep
def test_new_processes_share_one_compile_and_draw_the_same_on_the_plainest_processor(tmp_path):
    plain = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    children = [start_child(**plain, OMP_NUM_THREADS=threads, NUMBA_NUM_THREADS=threads) for threads in "12"]
    assert [result_of(child)[1] for child in children] == [PINNED, PINNED]
    assert result_of(start_child(**plain)) == [0, PINNED]


@pytest.mark.sweep
def test_draws_with_nowhere_to_keep_compiled_code(tmp_path):
    (tmp_path / "file").touch()
    nowhere = str(tmp_path / "file" / "folder")
    assert result_of(start_child(NUMBA_CACHE_DIR=nowhere, SIMWIRE_HOME=nowhere)) == [1, PINNED]
