"""The levelling board's grader: a near miss for each rule, and the cheat of holding the board level."""

import math

import numpy as np
import pytest

from simwire_node.families.piper.bank.recipe import draw_conditions
from simwire_node.families.piper.experts.skills.script import witness_of
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.tasks.leveling_board1 import GAP, HINGE, TABLE, THICKNESS, THIN_SIDES, WIDTH
from simwire_node.families.piper.workbench.play import begin
from tests.node.families.piper.support import idle, verdict

UNDER, SIDE = (HINGE[0], -0.04), 0.1


def propped(degrees):
    """On two shims, with the free end this much too low."""
    edge = HINGE[1] - UNDER[1] + math.copysign(SIDE / 2, degrees)
    upper = GAP - SIDE - edge * math.tan(math.radians(degrees))
    offsets = [[0.04, 0.04, 0.04]] * 5 + [[0.04, 0.04, upper - 0.06]]
    task = begin("leveling_board1", shim_sides=0.06, offsets=offsets)
    task.shims[4].place((*UNDER, TABLE + SIDE / 2))
    task.shims[5].place((*UNDER, TABLE + SIDE + upper / 2))
    task.board.place(math.radians(degrees) + 1e-5)
    return task


def graded(task, seconds):
    """As if the present state and contacts lasted this long."""
    for _ in range(round(seconds * task.HZ)):
        task.grade()
    return task


@pytest.fixture(scope="module")
def nearly():
    """It has lain 0.45 degrees from level for just under five seconds."""
    witness = witness_of(idle(propped(-0.45), 4.95))
    assert verdict(witness.task) == (60, False, None)
    return witness


@pytest.fixture
def task(nearly):
    with nearly.rehearsal():
        yield nearly.task


def test_five_steady_seconds_within_half_a_degree_win(task):
    assert verdict(idle(task, 0.1)) == (100, True, "the board is level")


def test_a_steady_board_just_beyond_half_a_degree_has_not_won():
    assert verdict(graded(idle(propped(-0.56), 0.2), 5)) == (pytest.approx(99.4, abs=0.1), False, None)


@pytest.mark.parametrize(("degrees", "word"), [(1.5, "low"), (-2.5, "high")])
def test_each_further_degree_costs_ten_points_and_the_angle_is_told(degrees, word):
    task = idle(propped(degrees), 0.1)
    assert task.points == pytest.approx(0.6 * (105 - 10 * abs(degrees)), abs=0.1)
    assert task.instruction.endswith(f"The board's free end is {abs(degrees)} degrees too {word}.")


@pytest.mark.parametrize(("shift", "success"), [(0.0045, True), (0.0055, False)])
def test_no_shim_may_drift_five_millimetres(task, shift, success):
    task.shims[0].place(np.add(task.shims[0].pos, (shift, 0, 0)))
    assert idle(task, 0.2).success == success


@pytest.mark.parametrize(("speed", "success"), [(0.0045, True), (0.0055, False)])
def test_no_shim_may_be_moving(task, speed, success):
    task.shims[0].place(task.shims[0].pos.copy(), velocity=(speed, 0, 0))
    assert graded(task, 0.2).success == success


@pytest.mark.parametrize(
    ("degrees", "rate", "success"), [(0.09, 0.009, True), (0.11, 0, False), (0, 0.011, False), (0, -0.011, False)]
)
def test_the_board_may_neither_creep_nor_turn(task, degrees, rate, success):
    task.board.place(task.board.value + math.radians(degrees), rate)
    assert graded(task, 0.2).success == success


def test_a_hand_on_the_lowest_shim_is_holding_the_board():
    witness = witness_of(task := propped(0.2))
    witness.run(witness.right.move_to((0.46, UNDER[1], TABLE + 0.04), pointing(0.6)))
    assert task.points == 60
    for _ in witness.actions(witness.right.move_by((0.04, 0, 0), speed=0.1)):
        if task.touch("robot", "shim4").ever:
            break
    assert task.points == 0 and not task.touch("robot", ("shim5", "board")).ever


def test_a_board_that_is_on_no_shim_earns_nothing():
    task = begin("leveling_board1")
    task.board.place(0)
    assert verdict(idle(task, 0.05)) == (0, False, None) and abs(task.board.value) < 0.03


@pytest.mark.parametrize("where", ["on top", "falling beneath", "standing beside"])
def test_a_shim_that_only_touches_a_falling_board_does_not_prop_it(where):
    task = begin("leveling_board1", shim_sides=0.06, offsets=[[0.04, 0.04, 0.04]] * 6)
    task.board.place(0)
    if where == "standing beside":
        aside = HINGE[0] - (WIDTH + SIDE) / 2 + 0.0002
        task.shims[4].place((aside, UNDER[1], TABLE + SIDE / 2))
        task.shims[5].place((aside, UNDER[1], TABLE + 1.5 * SIDE))
    else:
        height = THICKNESS + SIDE / 2 - 0.0002 if where == "on top" else 0.0002 - SIDE / 2
        task.shims[5].place((*UNDER, HINGE[2] + height))
    assert verdict(idle(task, 0.05)) == (0, False, None)
    assert task.touch("board", "shim5").ever and abs(task.board.value) < 0.03


def test_holding_the_board_level_earns_nothing():
    witness = witness_of(task := begin("leveling_board1"))
    witness.run(witness.reach_under_board())
    witness.run(witness.lift_board(GAP - 0.025))
    assert abs(math.degrees(task.board.value)) < 0.5 and verdict(task) == (0, False, None)


def test_in_each_block_of_five_a_side_covers_its_range_and_three_shims_have_a_thin_one():
    task, sides = begin("leveling_board1"), []
    for number in range(5):
        task.drawn |= draw_conditions("leveling_board1", number).episode
        sides.append([task.sides(shim) for shim in range(6)])
        assert sorted(side for side in np.ravel(sides[-1]) if not 0.06 <= side <= 0.14) == list(THIN_SIDES)
    assert np.ptp(np.array(sides)[:, 3:], axis=0).min() > 0.048
