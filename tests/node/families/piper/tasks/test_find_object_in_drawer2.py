"""The drawer search: a near miss for each rule, and the cheats of another object and of holding on."""

import math

import numpy as np
import pytest

from simwire_node.families.piper.experts.skills.carry import joints_above
from simwire_node.families.piper.experts.skills.script import witness_of
from simwire_node.families.piper.scene.everyday import KINDS
from simwire_node.families.piper.tasks.find_object_in_drawer2 import BOX, BOX_INSIDE
from simwire_node.families.piper.workbench.play import begin
from tests.node.families.piper.support import idle, verdict


@pytest.fixture(scope="module")
def first():
    objects = begin("find_object_in_drawer2").drawn["objects"]
    gifts = [index for index, one in enumerate(objects) if one["kind"] == "gift"]
    return witness_of(begin("find_object_in_drawer2", asked=gifts[:5]))


@pytest.fixture
def witness(first):
    with first.rehearsal():
        yield first


@pytest.fixture
def task(witness):
    return witness.task


HALF = KINDS["gift"].half[2]


def put(thing, x=0.0, y=0.0, z=HALF, **more):
    thing.place(np.add(BOX, (x, y, z)), **more)


def bystander(task):
    """The one gift that is never named."""
    gifts = {index for index, one in enumerate(task.drawn["objects"]) if one["kind"] == "gift"}
    return task.body(f"object{(gifts - set(task.drawn['asked'])).pop()}")


def test_every_object_has_a_name_of_its_own_and_only_their_order_changes_between_episodes():
    one, other = (begin("find_object_in_drawer2", number).drawn for number in (0, 1))
    assert len({(each["colour"], each["kind"]) for each in one["objects"]}) == 36
    assert one["objects"] == other["objects"] and one["asked"] != other["asked"]
    assert sorted(one["asked"]) == sorted(other["asked"])


def test_each_round_earns_twenty_after_half_a_second_and_five_are_a_success(task):
    for index in range(5):
        colour = task.drawn["objects"][task.number]["colour"]
        assert (task.round.index, task.round.text) == (index, f"Object {index + 1} of 5: the {colour} gift.")
        put(task.sought, y=0.05 * (index - 2))
        assert verdict(idle(task, 0.45)) == (20 * index, False, None)
        assert idle(task, 0.05).points == 20 * (index + 1)
    assert verdict(task) == (100, True, "all five objects were put in the box")


def test_the_placements_are_ordered_and_the_points_stand_when_one_is_early(task):
    put(task.sought)
    put(idle(task, 0.6).body(f"object{task.drawn['asked'][2]}"), y=0.06)
    assert verdict(idle(task, 0.45)) == (20, False, None)
    assert verdict(idle(task, 0.05)) == (20, False, "an object was put in the box before it was named")


def test_an_object_that_is_never_named_neither_earns_nor_costs(task):
    put(bystander(task))
    assert verdict(idle(task, 0.7)) == (0, False, None)


def test_it_must_lie_on_the_floor_of_the_box_and_not_on_another_object(task):
    wall = BOX_INSIDE[0] / 2 - KINDS["gift"].half[0] + 0.0001
    put(bystander(task), wall - 0.001)
    put(task.sought, wall, z=3 * HALF)
    assert idle(task, 0.8).points == 0 and task.sought.slower_than(0.02, 0.3)


def test_one_that_rests_on_the_rim_is_not_in_the_box(task):
    put(task.sought, BOX_INSIDE[0] / 2 + 0.003, BOX_INSIDE[1] / 2 - 0.01, BOX_INSIDE[2] + HALF)
    assert idle(task, 0.8).points == 0 and task.touch(task.sought.name, "box").now


def test_it_must_be_steady(task):
    for _ in range(15):
        put(task.sought, velocity=(0, 0.5, 0))
        idle(task, 0.05)
    assert task.points == 0


def test_it_must_be_let_go(witness, task):
    hand = witness.right
    hand.arm.place(joints_above(hand, np.add(BOX, (0, 0, HALF)), math.pi / 2), opening=0.047)
    hand.aim(*hand.pose)
    put(task.sought)
    witness.run(hand.grip(0.8))
    assert task.points == 0 and task.touch(task.sought.name, "box").now
    witness.run(hand.release(0.07, seconds=0.9))
    assert task.points == 20


def test_the_points_stand_when_the_named_object_is_lost(task):
    put(task.sought)
    idle(task, 0.6).sought.place((0.3, 0.9, 0.02))
    assert verdict(idle(task, 0.2)) == (20, False, "the object that was named fell on the floor")
