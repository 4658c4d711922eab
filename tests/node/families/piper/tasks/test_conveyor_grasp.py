"""Conveyor sorting: a near miss for each rule, the belt's loop, and the cheat of filling one bin with everything."""

import numpy as np
import pytest

from simwire_node.families.piper.experts.skills.carry import reach_to
from simwire_node.families.piper.experts.skills.script import witness_of
from simwire_node.families.piper.scene.conveyor import BELT_TOP, BELT_X, BIN_FLOOR, BIN_INSIDE, BIN_X, bin_places
from simwire_node.families.piper.tasks.conveyor_grasp import ENTRY, EXIT
from simwire_node.families.piper.workbench.play import begin, play
from tests.node.families.piper.support import idle, verdict

GIFTS, BALLS = bin_places(2)
HALF_HEIGHTS = {"gift": 0.018, "ball": 0.024}


def plain(*kinds):
    return [{"kind": kind, "colour": "red", "aside": 0, "yaw": 0, "size_shift": 0} for kind in kinds]


@pytest.fixture(scope="module")
def two_objects():
    objects = {"objects": plain("gift", "ball"), "examples": plain("gift", "ball")}
    return witness_of(begin("conveyor_grasp", **objects, object_sizes=1.0, belt_speed=0.1))


@pytest.fixture
def witness(two_objects):
    with two_objects.rehearsal():
        yield two_objects


@pytest.fixture
def task(witness):
    return witness.task


def put(task, name, y, x=BIN_X, **more):
    kind = "gift" if name.endswith("0") else "ball"
    task.body(name).place((x, y, BIN_FLOOR + HALF_HEIGHTS[kind]), **more)


def test_an_object_counts_after_half_a_second_and_all_of_them_win_after_a_second_more(task):
    put(task, "object0", GIFTS)
    assert verdict(idle(task, 0.45)) == (0, False, None)
    assert verdict(idle(task, 0.05)) == (50, False, None)
    put(task, "object1", BALLS)
    assert verdict(idle(task, 1.4)) == (100, False, None)
    assert verdict(idle(task, 0.05)) == (100, True, "every object is in its bin")


@pytest.mark.parametrize(
    ("speed", "spin", "points"), [(0.035, 0.25, 50), (0.045, 0, 0), (0, 0.35, 0)], ids=["slow", "sliding", "turning"]
)
def test_an_object_must_be_at_rest(task, speed, spin, points):
    for _ in range(10):
        put(task, "object0", GIFTS, velocity=(speed, 0, 0))
        task.data.joint("object0").qvel[5] = spin
        task.engine.refresh()
        task.grade()
    assert task.points == points


def test_an_object_on_the_rim_is_not_in_the_bin(task):
    task.objects[0].place((BIN_X, -0.008, BIN_FLOOR + BIN_INSIDE[2] + 0.018))
    assert idle(task, 0.7).points == 0 and task.objects[0].slower_than(0.04, 0.3)


def test_a_counted_object_is_lost_when_everything_is_put_in_its_bin(task):
    put(task, "object0", GIFTS)
    assert idle(task, 0.5).points == 50
    put(task, "object1", GIFTS, x=0.6)
    assert verdict(idle(task, 0.6)) == (0, False, None)


def test_a_bin_keeps_its_kind_when_the_examples_are_swapped(task):
    for number, y in enumerate((BALLS, GIFTS)):
        put(task, f"object{number}", y)
        put(task, f"example{number}", y, x=0.6)
    assert verdict(idle(task, 0.6)) == (0, False, None)


def test_there_is_no_success_while_an_example_is_out_of_its_bin(task):
    put(task, "object0", GIFTS)
    put(task, "object1", BALLS)
    task.examples[0].place((1.5, 0, 0.018))
    assert verdict(idle(task, 1.6)) == (100, False, None)


def test_an_object_counts_only_once_it_is_let_go(witness, task):
    hand = witness.right
    witness.run(reach_to(hand, (0.5, -0.2, 0.72), speed=0.6))
    witness.run(reach_to(hand, (0.53, -0.2, BIN_FLOOR + 0.2)))
    witness.run(hand.release(0.05))
    task.objects[0].place(hand.arm.to_world((0, 0, -0.012)), hand.arm.quat)
    witness.run(hand.grip(1.2))
    held = task.objects[0]
    assert held.slower_than(0.04, 0.3) and held.pos[2] < BIN_FLOOR + BIN_INSIDE[2] and task.points == 0
    witness.run(hand.release(seconds=1.5))
    assert task.points == 50


def test_the_belt_carries_objects_at_its_speed_and_only_untouched_ones_come_round_again(task):
    gift, ball = task.objects
    gift.place(task.right.to_world((0, 0.03, -0.01)))
    idle(task, 0.05)
    for thing, x in ((gift, BELT_X - 0.05), (ball, BELT_X + 0.05)):
        thing.place((x, EXIT + 0.01, BELT_TOP + 0.024))
    idle(task, 1.2)
    assert ENTRY - 0.12 < ball.pos[1] < ENTRY and ball.velocity == pytest.approx((0, -0.1, 0), abs=1e-3)
    assert gift.pos[2] < BELT_TOP - 0.2 and gift.speed < 1e-9 and not task.waiting


def test_each_object_has_a_size_of_its_own_within_the_range():
    balls = [plain("ball")[0] | {"size_shift": shift} for shift in (0, 0.4, 0.6)]
    model = begin("conveyor_grasp", objects=balls, examples=plain("ball"), object_sizes=0.975).model
    radii = [model.geom_size[model.body(f"object{index}").geomadr[0], 0] for index in range(3)]
    assert np.divide(radii, 0.024) == pytest.approx([0.975, 1.115, 0.835])


@pytest.mark.sweep
def test_actions_that_sort_everything_at_one_belt_speed_fail_at_another():
    middle = {"belt_speed": 0.14, "object_sizes": 0.975}
    solved, other = begin("conveyor_grasp", **middle), begin("conveyor_grasp", **middle | {"belt_speed": 0.17})
    for action in play(solved):
        other.step(action)
    assert solved.success and other.points < 50


def test_an_object_that_is_knocked_spinning_off_the_belt_gains_no_spin():
    task = begin("conveyor_grasp", objects=plain("bottle", "ball"), examples=plain("bottle", "ball"))
    task.body("object0").place((-1, 0, 2))
    spin = task.data.joint("object0").qvel[3:]
    spin[:] = 80, 50, 50
    idle(task, 0.5)
    assert np.linalg.norm(spin) < np.linalg.norm([80, 50, 50])
