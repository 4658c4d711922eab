"""The laptop and the drawer: a near miss for each rule, and the cheat of shutting an empty drawer."""

import numpy as np
import pytest

from simwire_node.families.piper.experts.skills.script import witness_of
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.workbench.play import begin
from simwire_node.spec.adaptation import GROUP
from tests.node.families.piper.support import idle, verdict


@pytest.fixture(scope="module")
def first():
    return witness_of(begin("laptop_into_drawer"))


@pytest.fixture
def witness(first):
    with first.rehearsal():
        yield first


@pytest.fixture
def task(witness):
    return witness.task


def stow(task, opening=0.0):
    task.slide.place(opening)
    task.laptop.place(task.drawer.to_world((task.drawn["drawer"][0] / 2, 0, task.drawn["laptop"][2] / 2)))


def test_the_instances_open_by_the_three_shares_of_the_laptops_depth():
    tasks = [begin("laptop_into_drawer", GROUP * instance) for instance in range(3)]
    shares = [task.model.joint("drawer").range[1] / task.drawn["laptop"][0] for task in tasks]
    assert shares == pytest.approx([0.94, 0.98, 1.04])


def test_it_must_be_put_away_for_half_a_second(task):
    stow(task)
    assert verdict(idle(task, 0.45)) == (0, False, None)
    assert verdict(idle(task, 0.15)) == (100, True, "the laptop is in the shut drawer")


@pytest.mark.parametrize(("opening", "won"), [(0.004, True), (0.006, False)])
def test_the_drawer_must_be_shut(task, opening, won):
    stow(task, opening)
    assert idle(task, 0.8).success == won


def test_a_shut_drawer_with_the_laptop_on_the_desk_above_it_earns_nothing(task):
    assert task.slide.value == 0 and verdict(idle(task, 1)) == (0, False, None)


def test_every_corner_must_be_inside(task):
    stow(task)
    room = (task.drawn["drawer"][1] - task.drawn["laptop"][1]) / 2
    for aside, inside in ((room, True), (0.003, False)):
        task.laptop.place(task.laptop.pos + np.array([0, aside, 0]))
        assert task.inside() == inside


def test_it_must_be_steady(task):
    stow(task)
    for _ in range(15):
        task.laptop.place(task.laptop.pos.copy(), velocity=(0, 0.02, 0))
        task.grade()
    assert not task.success


def test_the_robot_must_let_go_of_the_drawer(witness, task):
    hand, knob, facing = witness.right, np.array(task.landmarks()["knob"]), pointing(0.75, 0.4)
    hand.arm.place(hand.joints_for(knob, facing), opening=0.03)
    hand.aim(knob, facing)
    stow(task)
    witness.run(hand.grip(1.0))
    assert not task.success and task.touch("robot", "drawer").now and task.slide.value < 0.005
    witness.run(hand.release(0.07, seconds=1))
    assert task.success


def test_a_laptop_on_the_floor_is_lost(task):
    task.laptop.place((0.5, 1.2, 0.03))
    assert verdict(idle(task, 0.3)) == (0, False, "the laptop fell on the floor")
