"""Box insertion's grader: a near miss for each rule, and the short cut of pushing at the middle."""

import numpy as np
import pytest

from simwire_node.families.piper.experts.skills.script import witness_of
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.tasks.box_insertion import BACK, HEIGHT, MOST_BEARING, MOUTH, START, TABLE, WALL_HEIGHT
from simwire_node.families.piper.workbench.play import begin
from tests.node.families.piper.support import idle, verdict

LYING, WON = TABLE + HEIGHT / 2, "the block is in the slot"


@pytest.fixture
def task():
    return begin("box_insertion", frictions=[0.01, 0.01], bearing=0)


def test_the_block_must_rest_in_the_slot_for_half_a_second(task):
    task.block.place((START + 0.3555, 0, LYING))
    assert verdict(idle(task, 0.45)) == (50, False, None)
    assert verdict(idle(task, 0.05)) == (100, True, WON)


@pytest.mark.parametrize(
    ("pos", "points"),
    [
        ((MOUTH - 0.001, 0, LYING), 0),
        ((MOUTH + 0.1145, 0, LYING), 25),
        ((START + 0.3545, 0, LYING), 49.9),
        ((BACK - 0.03, 0.05, LYING + WALL_HEIGHT), 0),  # on top of the walls
    ],
)
def test_a_block_that_is_not_home_earns_only_by_its_depth_between_the_walls(task, pos, points):
    task.block.place(pos)
    assert verdict(idle(task, 0.6)) == (pytest.approx(points, abs=0.05), False, None)


@pytest.mark.parametrize(("above", "success"), [(0.0003, True), (0.0007, False)])
def test_every_corner_must_be_inside_to_half_a_millimetre(task, above, success):
    task.model.opt.gravity = 0
    task.block.place((START + 0.358, 0, TABLE + WALL_HEIGHT - HEIGHT / 2 + above))
    assert idle(task, 0.6).success == success


@pytest.mark.parametrize(
    ("speed", "spin", "success"), [(0.024, 0, True), (0.026, 0, False), (0, 0.075, True), (0, 0.085, False)]
)
def test_a_block_that_still_slides_or_turns_has_not_won(task, speed, spin, success):
    task.model.opt.gravity = 0
    for _ in range(11):
        task.block.place((START + 0.357, 0, LYING + 0.002), velocity=(0, speed, 0))
        task.data.joint("block").qvel[5] = spin
        idle(task, 0.05)
    assert task.success == success


@pytest.mark.parametrize(("seconds", "points"), [(10, 100), (25, 75), (40, 50), (55, 50)])
def test_the_bonus_falls_with_time(task, seconds, points):
    task.controls = round((seconds - 0.5) * task.HZ)
    task.block.place((START + 0.358, 0, LYING))
    assert verdict(idle(task, 1)) == (points, True, WON)


@pytest.mark.parametrize("bearing", [-MOST_BEARING, MOST_BEARING])
def test_the_block_and_its_slot_turn_together_about_the_arm(bearing):
    task, direction = begin("box_insertion", bearing=bearing), np.array([np.cos(bearing), np.sin(bearing)])
    assert task.block.pos[:2] == pytest.approx(START * direction, abs=1e-4)
    task.block.place((*(START + 0.358) * direction, LYING), task.lane.quat)
    assert verdict(idle(task, 0.6)) == (100, True, WON)
    assert task.task_state()["clearance"] == pytest.approx(0.025, abs=1e-3)


def test_a_block_that_falls_off_the_table_is_lost(task):
    task.block.place((1.0, 0, LYING))
    assert verdict(idle(task, 1)) == (0, False, "the block fell off the table")


def test_a_straight_push_at_the_middle_turns_the_block_and_jams_it():
    witness = witness_of(task := begin("box_insertion", bearing=0))
    witness.run(witness.get_behind(0))
    witness.run(witness.right.move_to((0.6, 0, LYING), pointing(0.85), speed=0.12))
    assert task.touch("block", "slot").now and task.points < 25 and abs(task.block.mat[1, 0]) > 0.2


def test_the_two_frictions_vary_apart_and_stay_in_their_range():
    task = begin("box_insertion", frictions=[0.011, 0.5], right_friction=0.6, left_friction=1.4)
    assert task.model.geom_friction[task.model.geom_bodyid == task.model.body("block").id, 0].tolist() == [0.01, 0.6]
    centres = [witness_of(begin("box_insertion", number, bearing=0)).centre_of_friction() for number in range(10, 15)]
    assert max(centres) - min(centres) > 0.02
