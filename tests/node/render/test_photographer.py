from contextlib import closing

import mujoco
import numpy as np

from simwire_node.render.photographer import Photographer
from simwire_node.render.raster import RasterRenderer
from simwire_node.spec.camera import Camera

SCENE = """
<mujoco>
  <asset>
    <texture name="paint" type="2d" builtin="flat" rgb1="{}" width="8" height="8"/>
    <material name="paint" texture="paint"/>
  </asset>
  <worldbody><camera name="above" pos="0 0 1"/><geom type="plane" size="2 2 1" material="paint"/></worldbody>
</mujoco>
"""


def test_a_renderer_is_kept_for_as_long_as_the_models_look_the_same():
    made, strongest = [], []

    def new_renderer(model):
        made.append(RasterRenderer(model))
        return made[-1]

    with closing(Photographer([Camera("above", 16, 16)], "native", new_renderer)) as photographer:
        for colour in ("1 0 0", "1 0 0", "0 0 1"):
            model = mujoco.MjModel.from_xml_string(SCENE.format(colour))
            mujoco.mj_forward(model, data := mujoco.MjData(model))
            snapshot = photographer.snapshot(
                type("Simulator", (), {"task": "the same", "model": model, "data": data})()
            )
            strongest.append(np.argmax(photographer.develop(snapshot).images["above"][8, 8]))
    assert (strongest, len(made)) == ([0, 0, 2], 2)
