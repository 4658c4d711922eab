"""Pitch-pot's grader: a near miss for each rule, and the cheat of carrying the ball."""

import numpy as np
import pytest

from simwire_node.families.piper.experts.skills.script import witness_of
from simwire_node.families.piper.robot.kinematics import pointing
from simwire_node.families.piper.tasks.pitch_pot import POT_MOUTH, POT_RADIUS, TRAY
from simwire_node.families.piper.workbench.play import begin
from tests.node.families.piper.support import idle, verdict

NEAR = 0.55  # far nearer than any instance's pot, so that the arm can reach over it


@pytest.fixture(scope="module")
def holding():
    witness = witness_of(begin("pitch_pot", distance=NEAR))
    witness.run(witness.pick_up())
    assert witness.task.handling.lifted
    return witness


@pytest.fixture
def witness(holding):
    with holding.rehearsal():
        yield holding


@pytest.fixture
def thrown(witness):
    """The task, with the ball in the air after a proper throw."""
    witness.run(witness.throw(3))
    assert witness.task.handling.released and witness.task.reason is None
    return witness.task


def test_the_ball_must_rest_in_the_pot_for_half_a_second(thrown):
    thrown.ball.place((NEAR, 0, 0.037))
    assert verdict(idle(thrown, 0.48)) == (0, False, None)
    assert verdict(idle(thrown, 0.02)) == (100, True, "the ball is in the pot")


def test_a_ball_that_still_rolls_in_the_pot_has_not_won(thrown):
    for _ in range(30):
        thrown.ball.place((NEAR, 0, 0.037), velocity=(0.13, 0, 0))
        idle(thrown, 0.02)
    assert verdict(thrown) == (0, False, None)


@pytest.mark.parametrize(
    ("pos", "reason"),
    [
        ((NEAR + POT_RADIUS + 0.04, 0, 0.4), "the ball hit the floor"),
        ((*TRAY[:2], 0.7), "the ball fell on the tray"),
        ((NEAR + POT_RADIUS + 0.006, 0, POT_MOUTH + 0.025), "the ball came to rest outside the pot"),
    ],
)
def test_a_throw_that_ends_elsewhere_is_lost(thrown, pos, reason):
    thrown.ball.place(pos)
    assert verdict(idle(thrown, 2)) == (0, False, reason)


def test_carrying_the_ball_over_the_pot_and_dropping_it_is_no_throw(witness):
    hand = witness.right
    for script in (hand.move_to((NEAR, 0, 0.7), pointing(1.1)), hand.arrive(), hand.release(), witness.wait(2)):
        witness.run(script)
    assert verdict(witness.task) == (0, False, "the ball was dropped, not thrown")


@pytest.mark.parametrize(
    ("speed", "reason"), [(0.14, "the ball was dropped, not thrown"), (0.24, "the ball hit the floor")]
)
def test_a_throw_needs_a_fifth_of_a_metre_a_second(witness, speed, reason):
    hand = witness.right
    witness.run(hand.move_to((0.2, -0.3, 0.8), pointing(yaw=0)))
    start, facing = hand.pos, hand.quat
    for control, _ in enumerate(
        witness.actions(hand.follow(lambda t: (np.add(start, (speed * t, 0, 0)), facing), 1.5))
    ):
        hand.gripper = -1 if control > 30 else 1
    assert witness.task.reason == reason


def test_a_ball_that_leaves_a_shut_gripper_has_slipped_even_if_it_is_bound_for_the_pot(witness):
    witness.task.ball.place((NEAR, 0, 0.4), velocity=(0, 0, -1))
    witness.run(witness.wait(2))
    assert verdict(witness.task) == (0, False, "the ball slipped from the gripper")


def test_a_ball_that_was_never_held_does_not_count_in_the_pot():
    task = begin("pitch_pot", distance=NEAR)
    task.ball.place((NEAR, 0, 0.4))
    assert verdict(idle(task, 2)) == (0, False, "the ball was not thrown")


def test_a_ball_that_was_lifted_too_little_is_not_yet_thrown_and_may_be_taken_again():
    witness = witness_of(begin("pitch_pot"))
    hand, task = witness.right, witness.task
    for script in (witness.grasp(), hand.move_by((0, 0, 0.055)), hand.arrive(), hand.release(), witness.wait(0.5)):
        witness.run(script)
    assert (task.handling.held, task.handling.lifted, task.reason) == (True, False, None)
