"""The pan flip's grader: a near miss for each rule, and the cheats of letting go of the pan and of using the table."""

import numpy as np
import pytest

from simwire_node.families.piper.robot.kinematics import turned
from simwire_node.families.piper.tasks.pan_flip import READY, RIM
from simwire_node.families.piper.workbench.play import begin
from tests.node.families.piper.support import Puppet, idle, verdict

WON, UNDECIDED = (100, True, "the pie is turned over"), (0, False, None)
DROPPED = 0, False, "the pie touched something other than the pan"


@pytest.fixture(scope="module")
def started():
    return Puppet(begin("pan_flip"))


@pytest.fixture
def puppet(started):
    with started.rehearsal():
        yield started


@pytest.fixture
def task(puppet):
    return puppet.task


def turn_over(task, y=0.0, above=0.0, velocity=(0, 0, 0)):
    pos = task.pan.to_world((0, y, task.drawn["pie_thickness"] / 2 + above - 1e-5))
    task.pie.place(pos, turned(task.pan.quat, np.pi * task.pan.mat[:, 0]), velocity)


def test_the_pie_must_rest_turned_over_for_half_a_second(task):
    assert verdict(idle(task, 1)) == UNDECIDED
    turn_over(task)
    assert verdict(idle(task, 0.48)) == UNDECIDED
    assert verdict(idle(task, 0.02)) == WON


@pytest.mark.parametrize(("degrees", "expected"), [(19, WON), (21, UNDECIDED)])
def test_the_pan_must_be_within_twenty_degrees_of_level(task, degrees, expected):
    task.right.place(np.add(READY, (0, 0, 0, 0, 0, np.radians(degrees))), task.right.opening)
    turn_over(task)
    assert verdict(idle(task, 0.7)) == expected
    assert task.touchers("pie") == ["pan_bottom"] and task.pie.slower_than(0.08, 0.5)


def test_a_pie_that_leans_over_the_rim_is_not_wholly_inside(task):
    radius, lean = task.drawn["pie_radius"], 0.3
    turn_over(task)
    task.pie.place(task.pan.to_world((RIM - radius + 0.012, 0, 0.033)), turned(task.pie.quat, (0, -lean, 0)))
    assert verdict(idle(task, 1)) == UNDECIDED
    assert task.touchers("pie") == ["pan_bottom", "pan_side"] and -task.pie.mat[2, 2] > np.cos(np.radians(20))


@pytest.mark.parametrize(("speed", "spin", "expected"), [(0.06, 0.3, WON), (0.1, 0, UNDECIDED), (0, 0.6, UNDECIDED)])
def test_the_pie_must_be_still(task, speed, spin, expected):
    turn_over(task)
    idle(task, 0.02)
    motion = task.data.joint("pie").qvel
    motion[0], motion[5] = speed, spin
    task.engine.refresh()
    for _ in range(30):
        task.grade()
    assert verdict(task) == expected


def test_stillness_is_relative_to_the_pan(puppet, task):
    turn_over(task)
    start, level = puppet.right.pose
    puppet.run(puppet.right.follow(lambda time: (start - (0, 0, 0.2 * time**2), level), 1))
    assert verdict(task) == WON and task.pie.speed > 0.15


def test_a_pie_that_hovers_is_not_on_the_bottom(task):
    turn_over(task, above=0.004)
    idle(task, 0.02)
    task.data.joint("pie").qvel[:] = 0
    task.engine.refresh()
    for _ in range(30):
        task.grade()
    assert verdict(task) == UNDECIDED


def test_the_pie_cannot_be_turned_against_the_gripper_or_on_the_table(puppet, task):
    for place in (task.right.to_world((-0.045, 0, -0.08)), task.body("table").to_world((0, 0, 0.05))):
        with puppet.rehearsal():
            task.pie.place(place)
            assert verdict(idle(task, 0.5)) == DROPPED


def test_the_pan_may_not_hit_the_table(puppet, task):
    puppet.run(puppet.right.move_by((0, 0, -0.36), speed=0.6))
    assert verdict(task) == (0, False, "the arm or the pan hit something")


def test_a_pie_that_falls_fast_does_not_go_through_the_pan(task):
    turn_over(task, above=0.05, velocity=(0, 0, -5))
    assert verdict(idle(task, 2)) == WON


@pytest.mark.parametrize("gripper", [-1, 1])
def test_the_fingers_stay_on_the_handle(task, gripper):
    opening = task.right.opening
    for _ in range(10):
        task.step([0, 0, 0, 0, 0, 0, gripper])
    assert task.right.opening == pytest.approx(opening, abs=1e-4)
