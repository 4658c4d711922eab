"""The head camera shows what a person would need for the task."""

import math

import mujoco
import numpy as np
import pytest

from simwire_node.families.piper.set_ups import HEIGHT, WIDTH
from simwire_node.families.piper.workbench.play import begin

_DRAWN_GROUPS = np.array([1, 1, 1, 0, 0, 0], np.uint8)


def focal_length(task):
    return HEIGHT / 2 / math.tan(math.radians(task.model.camera("head").fovy[0]) / 2)


def pixel_of(task, point):
    """Its column and row."""
    camera = task.data.camera("head")
    x, y, z = (np.asarray(point) - camera.xpos) @ camera.xmat.reshape(3, 3)
    return np.array([WIDTH, HEIGHT]) / 2 + focal_length(task) * np.array([x, -y]) / -z


def seen_at(task, column, row):
    """The name of the body at a pixel, and the point of it that is seen."""
    camera, geom = task.data.camera("head"), np.zeros(1, np.int32)
    ray = camera.xmat.reshape(3, 3) @ (column - WIDTH / 2, HEIGHT / 2 - row, -focal_length(task))
    length = mujoco.mj_ray(task.model, task.data, camera.xpos, ray, _DRAWN_GROUPS, 1, -1, geom)
    return task.model.body(task.model.geom_bodyid[geom[0]]).name, camera.xpos + length * ray


@pytest.mark.parametrize("number", [10, 25, 40])
def test_each_of_the_conveyors_examples_covers_300_pixels(number):
    task, steps = begin("conveyor_grasp", number), range(-30, 30, 3)
    for example in task.examples:
        column, row = pixel_of(task, example.pos)
        assert 9 * sum(seen_at(task, column + x, row + y)[0] == example.name for x in steps for y in steps) >= 300


def test_the_ropes_strands_are_apart_and_both_ends_are_in_view():
    task = begin("rope_hang")
    ends = np.array([pixel_of(task, task.landmarks()[end]) for end in ("light_end", "heavy_end")])
    assert np.ptp(ends[:, 0]) > 20 and (ends > 0).all() and (ends < (WIDTH, HEIGHT)).all()


@pytest.mark.parametrize("name", ["conveyor_grasp", "phone_lean", "leveling_board1", "laptop_into_drawer"])
def test_at_most_a_tenth_of_a_two_arm_view_is_wall(name):
    _, point = seen_at(begin(name), WIDTH / 2, HEIGHT / 10)
    assert point[2] == pytest.approx(0, abs=0.01)
