"""Judges the rasteriser's frames of LIBERO's tasks, a line of JSON for each. It runs in LIBERO's Python.

Its arguments are a file for the side-by-side picture, which may be empty, and the tasks.
"""

import json
import sys
from contextlib import closing

import mujoco
import numpy as np
from PIL import Image

from benchmarks._native import capture, judge, native, side_by_side
from simwire_bus.stored.records import Slot
from simwire_node.families.libero import FAMILY
from simwire_node.families.libero.catalog import TASKS
from simwire_node.families.libero.episodes import as_openpi
from simwire_node.families.libero.expert import SCRIPTS, Expert
from simwire_node.families.libero.tracks import LIBERO
from simwire_node.render.raster import RasterRenderer
from simwire_node.spec.simulator import EpisodeSpec

CAMERAS = LIBERO.observation.cameras
JUDGED = (0, 35, 70)


def controls(simulator):
    """Yields the count at each state. Where the expert has no script, the hand sweeps low over the table and turns."""
    expert = Expert()
    expert.reset()
    for _ in range(LIBERO.clock.setup_controls):
        simulator.settle()
    for control in range(JUDGED[-1] + 1):
        yield control
        action = [0.3, 0.6 * np.cos(control / 15), -0.3, 0, -0.1, 0.1, -1]
        if simulator.task in SCRIPTS:
            action = expert.act({"oracle": {"task": simulator.task, "native": simulator.observation}})
        simulator.step(simulator.hold_action() if action is None else action)


def compare(task):
    """Returns the pictures of the middle state."""
    option, pictures = mujoco.MjvOption(), []
    option.geomgroup[:] = [group in FAMILY.graphics.geom_groups for group in range(mujoco.mjNGROUP)]
    spec = EpisodeSpec(TASKS[task], Slot(task, 0, TASKS[task].bucket), LIBERO.schedule.seed, "float64", literal=False)
    with closing(as_openpi(spec)) as simulator:
        simulator.reset()
        with closing(RasterRenderer(simulator.model)) as renderer, native(simulator.model, 256, 256) as reference:
            for control in (control for control in controls(simulator) if control in JUDGED):
                for camera in CAMERAS:
                    scene = capture(*simulator.snapshot(CAMERAS), camera, option)
                    ours = renderer.draw(scene, camera)
                    print(json.dumps(judge(task, ours, reference, scene, camera)), flush=True)
                    if control == JUDGED[1]:
                        pictures += side_by_side(reference.draw(scene, camera).rgb, ours.rgb)
    return np.hstack(pictures)


if __name__ == "__main__":
    rows = [compare(task) for task in sys.argv[2:]]
    if sys.argv[1]:
        Image.fromarray(np.vstack(rows)).save(sys.argv[1], optimize=True)
