"""The rasteriser against MuJoCo's OpenGL renderer. `benchmarks.fidelity` does this on all 50 tasks."""

from contextlib import closing

import mujoco
import numpy as np
import pytest

from benchmarks._native import capture, native, psnr, worst_geom_error
from benchmarks._scenes import CORNER2, PLUS, WRIST, expert_episode, make_env, moments
from simwire_node.families.piper.set_ups import OUTSIDE
from simwire_node.mujoco.native.gl import choose_backend
from simwire_node.mujoco.native.renderer import NativeRenderer
from simwire_node.render.raster import RasterRenderer
from simwire_node.spec.camera import Camera, Orbit
from tests.node.render.scenes import KITCHEN

# What Meta-World's scenes lack: a box as the mirror, an ellipsoid, other kinds of texture, and thick glass.
STUDIO = """
<mujoco>
  <statistic extent="3"/>
  <visual><quality shadowsize="1024"/></visual>
  <asset>
    <texture name="flat" type="2d" builtin="checker" rgb1=".2 .3 .4" rgb2=".7 .6 .5" width="96" height="48"/>
    <texture name="cube" type="cube" builtin="gradient" rgb1="1 .2 0" rgb2="0 .4 1" mark="cross" width="64"/>
    <material name="tiles" texture="flat" texrepeat="2 3" texuniform="true" reflectance="FLOOR"/>
    <material name="checked" texture="flat" texrepeat="2 1"/>
    <material name="painted" texture="cube"/>
    <material name="polished" rgba=".3 .3 .3 1" reflectance=".6"/>
    <material name="lamp" rgba="0 1 0 1" emission=".5" shininess=".05"/>
  </asset>
  <worldbody>
    <light directional="true" pos="1 -1 3" dir="-.3 .4 -1"/>
    <geom type="plane" size="1.5 1.2 .25" material="tiles"/>
    <geom type="box" size=".6 .6 .05" pos="0 0 .1" euler="3 0 10" material="polished"/>
    <geom type="ellipsoid" size=".1 .2 .15" pos=".2 .2 .4" material="painted"/>
    <geom type="capsule" size=".06 .2" pos="-.3 0 .2" euler="30 20 0" material="lamp"/>
    <geom type="cylinder" size=".15 .2" pos=".9 -.3 .3" material="checked"/>
    <geom type="box" size=".1 .15 .2" pos="-.8 .5 .3" euler="0 20 40" material="painted"/>
    <geom type="box" size=".1 .1 .15" pos=".2 -.3 .35" rgba="1 1 0 .4"/>
    <geom type="sphere" size=".12" pos="0 -.55 .45" rgba="0 0 1 .6"/>
  </worldbody>
</mujoco>
"""


def assert_close(model, shots):
    renderer = RasterRenderer(model)
    with native(model) as reference:
        for scene, camera in shots:
            ours, theirs = renderer.draw(scene, camera), reference.draw(scene, camera)
            assert psnr(ours.rgb, theirs.rgb) >= 40, camera
            assert worst_geom_error(ours.rgb, theirs.rgb, reference.geom_ids(scene, camera)) < 12, camera
            if camera.depth:
                errors = np.abs(ours.depth - theirs.depth)[reference.away_from_edges(scene, camera)]
                assert errors.size > 0.98 * ours.depth.size
                assert errors.max() <= 0.001, camera


@pytest.mark.parametrize("task", ["window-open-v3", "hammer-v3", "basketball-v3"])
def test_meta_world_looks_native(task):
    env = make_env(task)
    list(expert_episode(env, task, limit=50))
    assert_close(env.model, [(capture(env.model, env.data, camera), camera) for camera in (CORNER2, WRIST, *PLUS[2:])])


@pytest.mark.parametrize("floor_reflectance", ["0", "0.3"])
def test_other_scenes_look_native_from_above_from_beneath_and_up_close(floor_reflectance):
    model = mujoco.MjModel.from_xml_string(STUDIO.replace("FLOOR", floor_reflectance))
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    orbits = [Orbit((0, 0, 0.2), 2.5, 70, -30), Orbit((0, 0, 0.2), 2.5, 200, 35), Orbit((0.2, 0.2, 0.4), 0.17, 10, -50)]
    cameras = [Camera("free", 301, 203, depth=True, orbit=orbit) for orbit in orbits]
    assert_close(model, [(capture(model, data, camera), camera) for camera in cameras])


def test_spot_lights_a_meshs_own_coordinates_a_skybox_and_a_small_mirror_look_native():
    model = mujoco.MjModel.from_xml_string(KITCHEN)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    cameras = [Camera("fixed", 301, 203), Camera("wrist", 128, 128)]
    cameras.append(Camera("upward", 200, 200, orbit=Orbit((0, 0, 1), 0.5, 130, 50)))
    assert_close(model, [(capture(model, data, camera), camera) for camera in cameras])


def test_a_site_that_a_negative_alpha_hides_is_in_the_depth_of_neither_renderer():
    model = mujoco.MjModel.from_xml_string(KITCHEN)
    data, camera, no_sites = mujoco.MjData(model), Camera("fixed", 301, 203, depth=True), mujoco.MjvOption()
    mujoco.mj_forward(model, data)
    no_sites.sitegroup[:] = 0
    with native(model) as reference:
        scene = capture(model, data, camera, no_sites)
        due, smooth = reference.draw(scene, camera).depth, reference.away_from_edges(scene, camera)
    for renderer in (NativeRenderer(model, choose_backend()), RasterRenderer(model)):
        with closing(renderer):
            assert np.abs(renderer.draw(capture(model, data, camera), camera).depth - due)[smooth].max() <= 0.001


def test_the_reference_is_what_gymnasium_and_mujoco_give_their_users():
    env = make_env("reach-v3", render_mode="rgb_array", camera_name="corner2", width=480, height=480)
    env.reset()
    rgb = env.render().copy()
    env.mujoco_renderer.viewer.con.free()
    env.close()
    with mujoco.Renderer(env.model, 480, 480) as renderer:
        renderer.enable_depth_rendering()
        renderer.update_scene(env.data, "corner2")
        depth = renderer.render()
    with native(env.model) as reference:
        picture = reference.draw(capture(env.model, env.data, CORNER2), Camera("corner2", 480, 480, depth=True))
    np.testing.assert_array_equal(picture.rgb, rgb)
    np.testing.assert_allclose(picture.depth[depth < 20], depth[depth < 20], atol=1e-4)


def test_a_long_floor_never_hides_the_finish_line_that_lies_on_it():
    scenes = []
    for task in moments("car_drive2", np.linspace(0.8, 1, 8)):
        scenes += [(capture(task.model, task.data, camera), camera) for camera in (task.SET_UP.cameras[0], OUTSIDE)]
    renderer = RasterRenderer(task.model)
    with native(task.model, OUTSIDE.width, OUTSIDE.height) as reference:
        errors = [np.abs(renderer.draw(*each).rgb.astype(int) - reference.draw(*each).rgb) for each in scenes]
    assert max((error.max(axis=2) > 60).sum() for error in errors) < 50
