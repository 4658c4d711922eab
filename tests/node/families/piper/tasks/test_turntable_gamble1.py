"""The turntable's grader: a near miss for each rule, and the cheats of steering and of braking the wheel by hand."""

import math

import numpy as np
import pytest

from simwire_node.families.piper.experts.skills.script import witness_of
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.tasks.turntable_gamble1 import AXLE, HANDLE_FROM_AXLE, SECTOR
from simwire_node.families.piper.workbench.play import begin
from tests.node.families.piper.support import verdict

SHORT = (0, False, "the wheel did not coast far enough after the last touch")


@pytest.fixture(scope="module")
def pushed():
    """The wheel has just been let go, and is turning slowly. Its pointer started at the edge of the first sector."""
    witness = witness_of(begin("turntable_gamble1", start=0.0))
    witness.run(witness.get_behind(1))
    witness.run(witness.push(0.3))
    assert witness.task.by_handle and witness.task.reason is None
    return witness


@pytest.fixture
def witness(pushed):
    with pushed.rehearsal():
        yield pushed


def stop_at(witness, angle, after=1.0):
    witness.run(witness.wait(after))
    witness.task.wheel.place(angle)
    witness.run(witness.wait(0.3))
    return verdict(witness.task)


@pytest.mark.parametrize(
    ("sectors", "worth"), [(6.99, 80), (7.01, 100), (7.99, 100), (8.01, 80), (15.99, 4), (16.01, 0), (-8.5, 100)]
)
def test_the_sector_at_the_pointer_is_earned_and_only_the_best_is_a_success(witness, sectors, worth):
    assert stop_at(witness, sectors * SECTOR) == (worth, worth == 100, f"the wheel stopped at {worth}")


@pytest.mark.parametrize(("sectors", "worth"), [(4.5, "32"), (7.5, "100"), (15.5, "4")])
def test_the_number_that_is_seen_at_the_pointer_is_the_one_that_is_earned(witness, sectors, worth):
    task = witness.task
    assert stop_at(witness, sectors * SECTOR)[0] == int(worth)
    names = {
        geom: task.model.mat(material).name for geom, material in enumerate(task.model.geom_matid) if material >= 0
    }
    labels = [geom for geom, name in names.items() if name.startswith("label")]
    nearest = min(labels, key=lambda geom: math.dist(task.data.geom_xpos[geom], task.landmarks()["pointer"]))
    assert names[nearest].split()[1] == worth


@pytest.mark.parametrize(("degrees", "counts"), [(59.5, False), (60.5, True)])
def test_it_must_coast_sixty_degrees(witness, degrees, counts):
    assert (stop_at(witness, witness.task.let_go_at[0] + math.radians(degrees)) != SHORT) == counts


@pytest.mark.parametrize(("seconds", "counts"), [(0.9, False), (1.1, True)])
def test_it_must_coast_for_a_second(witness, seconds, counts):
    task = witness.task
    task.let_go_at = task.wheel.value, task.seconds
    assert (stop_at(witness, 7.5 * SECTOR, after=seconds) != SHORT) == counts


def test_a_wheel_that_still_creeps_has_not_stopped(witness):
    for _ in range(30):
        witness.task.wheel.place(7.5 * SECTOR, 0.008)
        witness.run(witness.wait(0.05))
    assert verdict(witness.task) == (0, False, None)


def test_braking_the_wheel_at_the_best_sector_earns_nothing(witness):
    hand = witness.right
    witness.run(hand.move_to((AXLE[0] - 0.3, 0, AXLE[2] + 0.01), pointing(1.4)))
    witness.run(witness.wait(1))
    witness.task.wheel.place(7.3 * SECTOR, 0.2)
    witness.run(hand.move_by((0, 0, -0.02)))
    witness.run(witness.wait(2))
    assert 7 < witness.task.wheel.value / SECTOR < 8 and verdict(witness.task) == SHORT


def test_steering_the_wheel_to_the_best_sector_by_hand_earns_nothing():
    witness = witness_of(task := begin("turntable_gamble1", start=6.5, dry_friction=0.05))
    witness.run(witness.get_behind(1))
    turned = np.add(AXLE, (-HANDLE_FROM_AXLE * math.cos(0.3), -HANDLE_FROM_AXLE * math.sin(0.3), 0.04))
    witness.run(witness.right.move_to(turned, speed=0.08))
    witness.run(witness.wait(2))
    assert 7 < 6.5 + task.wheel.value / SECTOR < 8 and verdict(task) == SHORT


def test_a_last_push_on_the_face_of_the_wheel_earns_nothing(witness):
    hand = witness.right
    witness.run(hand.move_to((AXLE[0] - 0.3, 0, AXLE[2] + 0.01), pointing(1.4)))
    witness.run(hand.follow(lambda time: (np.add(AXLE, (-0.3, -0.1 * time, -0.004)), hand.quat), 0.5))
    witness.run(hand.move_by((0, 0, 0.1)))
    assert stop_at(witness, 7.5 * SECTOR) == (0, False, "the last push was not on the handle")
