from contextlib import closing
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest

from simwire_client import pixel_to_world
from simwire_node.mujoco.graphics import MujocoGraphics
from simwire_node.mujoco.simulator import MujocoState
from simwire_node.spec.camera import Camera
from tests.node.families.toy.test_toy import TOYS
from tests.support import simwire

SCENE = """
<mujoco>
  <asset>
    <texture name="paint" type="2d" builtin="flat" rgb1="{}" width="8" height="8"/>
    <material name="paint" texture="paint"/>
  </asset>
  <worldbody>
    <camera name="above" pos="0 0 1"/>
    <geom type="plane" size="2 2 1" material="paint" group="1"/>
    <geom type="box" size=".05 .05 .05" pos=".2 .15 .05" rgba="0 1 0 1"/>
  </worldbody>
</mujoco>
"""


def pictures_of(renderer, colour="1 0 0"):
    model = mujoco.MjModel.from_xml_string(SCENE.format(colour))
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    simulator = SimpleNamespace(snapshot=lambda _: MujocoState(model, data))
    renderer.begin(simulator, [Camera("above", 64, 48, depth=True)])
    return renderer.render(renderer.capture(simulator))


def draw(name, orientation="native", **options):
    with closing(MujocoGraphics(**options).new_renderer(name, orientation)) as renderer:
        return pictures_of(renderer)


def green(pictures):
    return np.argwhere(pictures.images["above"].argmax(axis=2) == 1)


def test_a_renderer_is_kept_for_as_long_as_the_models_look_the_same():
    used, strongest = [], []
    with closing(MujocoGraphics().new_renderer("raster", "native")) as renderer:
        for colour in ("1 0 0", "1 0 0", "0 0 1"):
            strongest.append(np.argmax(pictures_of(renderer, colour).images["above"][24, 32]))
            used.append(renderer._renderer)
    assert strongest == [0, 0, 2] and used[0] is used[1] is not used[2]


@pytest.mark.parametrize("name", ["raster", "native"])
def test_only_the_declared_groups_are_drawn(name):
    assert len(green(draw(name))) > 20 and not len(green(draw(name, geom_groups=(1,))))


@pytest.mark.parametrize(("orientation", "axes"), [("vflip", 0), ("hflip", 1), ("rot180", (0, 1))])
def test_the_depth_and_the_calibration_follow_the_orientation(orientation, axes):
    pictures = draw("raster", orientation)
    assert np.array_equal(pictures.images["above"], np.flip(draw("raster").images["above"], axes))
    row, column = green(pictures).mean(axis=0)
    assert pixel_to_world(pictures._asdict(), "above", column, row) == pytest.approx((0.2, 0.15, 0.1), abs=0.02)


def test_a_scene_that_raster_cannot_draw_is_refused_before_any_attempt(tmp_path, home):
    options = ["--track", "toy", "--policy", "zero", "--renderer", "raster", "--profile", "p", "--output-dir", tmp_path]
    said = simwire("eval", *options, env=TOYS | {"TOY_FLAW": "unsampled"}, status=2)
    assert "nudge:" in said and "only with 4" in said
    assert not list(home.glob("ledger/**/*.json"))
