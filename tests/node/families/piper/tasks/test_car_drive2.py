"""The car: how the sliders drive it, a near miss for each rule, and the cheat of going straight for the line."""

import math

import numpy as np
import pytest

from simwire_node.families.piper.experts.skills.script import witness_of
from simwire_node.families.piper.set_ups import MEASUREMENTS
from simwire_node.families.piper.tasks.car_drive2 import BARRIERS, FINISH, START, TRAVEL
from simwire_node.families.piper.workbench.play import begin
from tests.node.families.piper.support import idle, verdict

NORTH = math.pi / 2
DRAWN = {
    "askew": 0.0,
    "speed_gain": 1.1,
    "turn_gain": 0.08,
    "half_width": 4.0,
    "beyond_centre": [0.3, 0.3, 0.3],
    "damping": 8.0,
}


@pytest.fixture(scope="module")
def started():
    return witness_of(begin("car_drive2", **DRAWN))


@pytest.fixture
def witness(started):
    with started.rehearsal():
        yield started


@pytest.fixture
def task(witness):
    return witness.task


def drive(task, right, left, seconds):
    """With the sliders kept at these shares of their travel, and no physics."""
    for slider, share in zip(task.sliders, (right, left), strict=True):
        slider.place(share * TRAVEL)
    for _ in range(round(seconds * task.HZ)):
        task.drive()
        task.grade()
    return task.car


@pytest.mark.parametrize(
    ("right", "left", "ahead", "turn"),
    [(1, 1, 1.1, 0), (0.55, 0.55, 0.55, 0), (-0.19, -0.19, -0.11, 0), (1, -1, 0, 0.16), (0.099, -0.099, 0, 0)],
)
def test_speed_is_the_mean_of_the_sliders_and_turning_their_difference_past_a_dead_band(task, right, left, ahead, turn):
    assert drive(task, right, left, 1) == pytest.approx((0, START + ahead, NORTH + turn))
    assert task.mount.pos == pytest.approx((0, START + ahead, 0))


def test_a_slider_that_is_let_go_springs_back(task):
    task.sliders[1].place(-TRAVEL)
    assert idle(task, 1).sliders[1].value == pytest.approx(-TRAVEL * math.exp(-3 / 8), rel=0.03)


def test_going_straight_stops_short_of_the_first_barrier_at_no_cost_and_the_car_can_back_away(task):
    stopped = drive(task, 1, 1, 20)
    assert 0.95 <= BARRIERS[0] - 0.1 - stopped[1] < 0.95 + 1.1 / task.HZ
    assert drive(task, 1, 0.9, 1) == stopped and verdict(task) == (0, False, None)
    assert drive(task, -1, -1, 1)[1] == pytest.approx(stopped[1] - 1.1)


@pytest.mark.parametrize(("gap", "passes"), [(0.94, False), (0.96, True)])
@pytest.mark.parametrize(("y", "side"), list(zip(BARRIERS, (1, -1, 1), strict=True)))
def test_each_barrier_must_be_given_a_berth_on_its_own_side(task, y, side, gap, passes):
    task.park(side * (0.3 + gap), y - 1, NORTH)
    assert (drive(task, 1, 1, 2)[1] > y + 1) == passes


@pytest.mark.parametrize(("heading", "limit"), [(0, (3.05, START)), (math.pi, (-3.05, START)), (-NORTH, (0, 0.95))])
def test_the_walls_stop_it_too(task, heading, limit):
    task.park(0, START, heading)
    x, y, _ = drive(task, 1, 1, 4)
    assert math.dist((x, y), limit) < 1.1 / task.HZ and abs(x) <= 3.05 and y >= 0.95


def test_its_centre_must_reach_the_finish_line(task):
    task.park(2, FINISH - 0.06, NORTH)
    drive(task, 1, 1, 0.05)
    assert verdict(task) == (0, False, None)
    drive(task, 1, 1, 0.05)
    assert verdict(task) == (100, True, "the car is over the finish line")


def test_what_the_arms_measure_and_do_is_the_same_wherever_the_car_is(witness, task):
    readings = []
    for place in ((0, START, NORTH), (-2, 12, 4.0)):
        with witness.rehearsal():
            task.park(*place)
            for _ in range(5):
                task.step([1, 0.5, 0.5, 0.3, 0, 0.2] * 2 + [0, 0])
            readings.append(np.concatenate([task.measure(name) for name in MEASUREMENTS]))
    assert readings[0] == pytest.approx(readings[1], abs=1e-9)
