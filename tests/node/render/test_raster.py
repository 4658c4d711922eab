"""The rasteriser's pictures depend on the scene alone. No test here needs OpenGL."""

import gc
import random
from pathlib import Path

import mujoco
import numpy as np
import pytest

from benchmarks._native import capture
from benchmarks._scenes import CORNER2, PLUS, WRIST, expert_episode, make_env
from simwire_bus.errors import SimwireError
from simwire_node.render.raster import RasterRenderer, why_not_drawable
from simwire_node.spec.camera import Camera, DrawRequest, Orbit, Picture
from tests.node.render.scenes import KITCHEN

ABOVE = Camera("above", 64, 48, depth=True)
BALL = '<geom size=".2" pos="0 0 .5" rgba="1 0 0 1"/>'


def toy(body=BALL, extra="", light='<light directional="true" pos="0 0 5" dir="1 0 -1"/>', camera=ABOVE):
    """A floor, seen from 3 m straight above."""
    model = mujoco.MjModel.from_xml_string(
        f"""<mujoco><statistic extent="5"/>{extra}<worldbody>{light}<camera name="above" pos="0 0 3"/>
        <geom type="plane" size="9 9 1"/>{body}</worldbody></mujoco>"""
    )
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    return model, capture(model, data, camera)


def from_scratch(model, scene, camera):
    return RasterRenderer(model).draw(scene, camera)


def assert_same(picture, expected):
    np.testing.assert_array_equal(picture.rgb, expected.rgb)
    np.testing.assert_array_equal(picture.depth, expected.depth)


@pytest.mark.parametrize("task", ["window-open-v3", "coffee-push-v3"])
def test_a_frame_is_the_same_whatever_was_drawn_before(task):
    shots = []
    for seed in (0, 1):  # a fresh model for each episode, with its fixed bodies elsewhere
        env = make_env(task, seed)
        for control in expert_episode(env, task, limit=40):
            if control % 20 == 0:
                shots += [(capture(env.model, env.data, camera), camera) for camera in (CORNER2, PLUS[1], WRIST)]
    expected = [from_scratch(env.model, *shot) for shot in shots]
    renderer, order = RasterRenderer(env.model), list(range(len(shots)))
    for index in order + random.Random(0).choices(order, k=60):
        assert_same(renderer.draw(*shots[index]), expected[index])


def test_geoms_that_rest_and_move_again_and_two_cameras_at_once_change_no_pixel():
    model = mujoco.MjModel.from_xml_string(KITCHEN)
    data, renderer, draws = mujoco.MjData(model), RasterRenderer(model), random.Random(0)
    cameras = [Camera("fixed", 96, 64, depth=True), Camera("wrist", 64, 64)]
    for frame in range(60):
        data.qpos[0] = frame / 100
        if frame in (2, 9, 14, 50):
            data.qpos[1 + draws.randrange(2)] += 0.05
        mujoco.mj_forward(model, data)
        shots = [DrawRequest(capture(model, data, camera), camera) for camera in cameras]
        for picture, (scene, camera, _) in zip(renderer.draw_all(shots), shots, strict=True):
            assert_same(picture, from_scratch(model, scene, camera))


def test_a_small_camera_that_draws_only_the_shadows_it_sees_misses_none():
    env, small = make_env("pick-place-v3"), [Camera("corner2", 64, 64), Camera("gripperPOV", 97, 75, depth=True)]
    alone, beside_a_large_one = RasterRenderer(env.model), RasterRenderer(env.model)
    for _ in expert_episode(env, "pick-place-v3", limit=30):
        beside_a_large_one.draw(capture(env.model, env.data, CORNER2), CORNER2)
        for camera in small:
            scene = capture(env.model, env.data, camera)
            assert_same(alone.draw(scene, camera), beside_a_large_one.draw(scene, camera))


def test_every_change_to_a_scene_shows_in_the_next_frame():
    model, scene = toy()
    ball, renderer = scene.geoms[1], RasterRenderer(model)
    edits = [
        (ball.pos, 0, 0.3),
        (ball.rgba, 1, 1),
        (ball.rgba, 3, 0.5),
        (ball.rgba, 3, 1),
        (ball.size, 0, 0.4),
        (scene.lights[1].dir, 0, -0.7),
        (scene.lights[0].diffuse, 2, 0),
        (scene.camera[0].pos, 1, 0.5),
        (scene.flags, int(mujoco.mjtRndFlag.mjRND_SHADOW), 0),
    ]
    before = renderer.draw(scene, ABOVE)
    for array, index, value in edits:
        array[index] = value
        expected = from_scratch(model, scene, ABOVE)
        assert (expected.rgb != before.rgb).any()
        for _ in range(2):
            assert_same(before := renderer.draw(scene, ABOVE), expected)


def test_pictures_are_fresh_contiguous_arrays():
    model, scene = toy()
    renderer = RasterRenderer(model)
    first = renderer.draw(scene, ABOVE)
    first.rgb[:] = first.depth[:] = 0
    second = renderer.draw(scene, ABOVE)
    assert_same(second, from_scratch(model, scene, ABOVE))
    assert not first.rgb.any()
    assert (second.rgb.dtype, second.depth.dtype) == (np.uint8, np.float32)
    assert second.rgb.flags.c_contiguous and second.depth.flags.c_contiguous
    assert renderer.draw(scene, Camera("above", 64, 48)).depth is None


@pytest.mark.parametrize(("width", "height"), [(1, 1), (64, 48), (33, 17)])
def test_turning_reverses_the_colours_and_leaves_the_depth(width, height):
    camera = Camera("above", width, height, depth=True)
    model, scene = toy(BALL + '<body pos=".5 .4 .5"><freejoint/><geom size=".3" rgba="0 1 0 1"/></body>')
    renderer, (rgb, depth) = RasterRenderer(model), from_scratch(model, scene, camera)
    for turned in (True, True, False, True):
        picture = renderer.draw(scene, camera, turned=turned)
        assert_same(picture, Picture(rgb[::-1, ::-1] if turned else rgb, depth))
        assert picture.rgb.flags.c_contiguous


@pytest.mark.parametrize(("width", "height"), [(1, 1), (3, 5), (33, 17), (101, 203)])
def test_depth_is_metres_along_the_axis_at_any_size(width, height):
    camera = Camera("above", width, height, depth=True)
    picture = from_scratch(*toy('<geom type="box" size=".1 .1 .5" pos="0 0 .5"/>'), camera)
    assert picture.rgb.shape == (height, width, 3)
    assert picture.depth[height // 2, width // 2] == pytest.approx(2, abs=1e-5)
    assert set(np.unique(picture.depth.round(4))) <= {2, 3}


def test_a_floor_that_passes_behind_the_camera_has_no_holes():
    camera = Camera("low", 160, 120, depth=True, orbit=Orbit((0.3, 0.1, 0), 0.15, 25, -35))
    depth = from_scratch(*toy("", camera=camera), camera).depth
    tilt, rise = np.radians(35), (59.5 - np.arange(120)) / 60 * np.tan(np.radians(22.5))
    expected = 0.15 * np.sin(tilt) / (np.sin(tilt) - rise * np.cos(tilt))
    np.testing.assert_allclose(depth, np.tile(expected[:, None], 160), atol=1e-4)


def test_a_model_with_no_shadow_map_has_no_shadows():
    model, scene = toy()
    scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = 0
    unmapped = toy(extra='<visual><quality shadowsize="0"/></visual>')
    assert_same(from_scratch(*unmapped, ABOVE), from_scratch(model, scene, ABOVE))


def test_a_geom_with_no_finite_place_is_not_drawn():
    model, scene = toy()
    expected = from_scratch(*toy(""), ABOVE)
    for value in (np.nan, np.inf, 1e30):
        scene.geoms[1].pos[0] = value
        assert_same(from_scratch(model, scene, ABOVE), expected)


@pytest.mark.parametrize(
    ("parts", "named"),
    [
        ({"light": '<light pos="0 0 5"/>'}, "shadows of a spot light"),
        ({"light": '<light directional="true"/>' * 2}, "more than one light"),
        ({"body": '<geom type="plane" size="0 0 1"/>'}, "infinite plane"),
        ({"extra": '<visual><quality offsamples="8"/></visual>'}, "8 samples"),
        (
            {
                "extra": '<asset><hfield name="h" nrow="2" ncol="2" size="1 1 1 1"/></asset>',
                "body": '<geom type="hfield" hfield="h"/>',
            },
            "mjGEOM_HFIELD",
        ),
        (
            {
                "extra": """<asset><texture name="t" builtin="flat" width="8"/><material name="m" texture="t"/>
                    <mesh name="m" vertex="0 0 0 1 0 0 0 1 0 0 0 1" texcoord="0 0 1 0 0 1 1 1"/></asset>""",
                "body": '<geom type="mesh" mesh="m" material="m"/>',
            },
            "a cube texture on a mesh with texture coordinates",
        ),
    ],
)
def test_a_feature_that_cannot_be_drawn_is_named(parts, named):
    model, scene = toy(**parts)
    with pytest.raises(SimwireError, match=f"{named}.*--renderer native") as refusal:
        from_scratch(model, scene, ABOVE)
    assert why_not_drawable(model) == why_not_drawable(model, scene) == str(refusal.value)


def test_nothing_speaks_against_a_model_that_can_be_drawn():
    assert why_not_drawable(toy()[0]) is why_not_drawable(make_env("window-open-v3").model) is None


def test_a_refused_scene_leaves_the_renderer_usable():
    model, scene = toy()
    renderer = RasterRenderer(model)
    expected = renderer.draw(scene, ABOVE)
    scene.flags[mujoco.mjtRndFlag.mjRND_FOG] = 1
    with pytest.raises(SimwireError, match="mjRND_FOG on"):
        renderer.draw(scene, ABOVE)
    scene.flags[mujoco.mjtRndFlag.mjRND_FOG] = 0
    scene.geoms[1].label = "ball"
    with pytest.raises(SimwireError, match="labels"):
        renderer.draw(scene, ABOVE)
    scene.geoms[1].label = ""
    with pytest.raises(SimwireError, match="5000 x 10 pixels"):
        renderer.draw(scene, Camera("above", 5000, 10))
    assert_same(renderer.draw(scene, ABOVE), expected)


def test_a_renderer_takes_nothing_from_the_last_one_that_differs_in_its_own_model():
    def draw(tip=1, red=1):
        assets = f"""<asset><mesh name="m" vertex="0 0 0 1 0 0 0 1 0 0 0 {tip}"/><material name="m" texture="t"/>
            <texture name="t" type="cube" builtin="flat" rgb1="{red} 1 1" rgb2="{red} 1 1" width="8"/></asset>"""
        return from_scratch(*toy('<geom type="mesh" mesh="m" material="m"/>', assets), ABOVE)

    first = draw()
    assert draw(tip=2).depth.min() < first.depth.min() - 0.5
    assert_same(draw(), first)
    assert (draw(red=0).rgb[..., 0] < first.rgb[..., 0]).any()


def pages_mapped():
    return int(Path("/proc/self/statm").read_text().split()[0])


def test_closing_frees_the_buffers_at_once():
    model, scene = toy()
    camera = Camera("above", 1024, 1024, depth=True)
    from_scratch(model, scene, camera)
    gc.collect()
    gc.disable()
    try:
        before, renderer = pages_mapped(), RasterRenderer(model)
        renderer.draw(scene, camera)
        held = pages_mapped() - before
        renderer.close()
        assert pages_mapped() - before < held / 100
    finally:
        gc.enable()


def test_cannot_draw_after_closing():
    model, scene = toy()
    renderer = RasterRenderer(model)
    renderer.close()
    with pytest.raises(SimwireError, match="closed"):
        renderer.draw(scene, ABOVE)
