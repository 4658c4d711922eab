"""The rail ball's grader: a near miss for each rule, and the cheats of throwing the ball and of skipping the rails."""

import math

import numpy as np
import pytest

from simwire_node.families.piper.experts.skills.script import witness_of
from simwire_node.families.piper.set_ups import OPEN
from simwire_node.families.piper.tasks.rail_ball_to_cup import CUP_X, DIP, GREEN, LIP, TRAY
from simwire_node.families.piper.workbench.play import begin
from tests.node.families.piper.support import idle, verdict

CUP = 0.43
IN_CUP = CUP_X, 0, CUP + 0.025
OFF_GREEN = "the ball was not let go on the green part of the rails"


@pytest.fixture(scope="module")
def holding():
    witness = witness_of(begin("rail_ball_to_cup", top=0.97, lip_degrees=25.0, cup=CUP))
    witness.run(witness.pick_up())
    assert witness.task.handling.lifted
    return witness


@pytest.fixture
def witness(holding):
    with holding.rehearsal():
        yield holding


@pytest.fixture
def rolling(witness):
    """The task, with the ball on its way down after a proper release."""
    witness.run(witness.let_go(0.42))
    assert witness.task.set_down and not witness.task.passed_dip and witness.task.reason is None
    return witness.task


def touch_rails(task, *places):
    for x in places:
        task.ball.place(task.seat(x) - (0, 0, 0.0005))
        idle(task, 0.02)


def test_the_rails_pass_through_the_stated_points(witness):
    track = witness.task.track
    assert track(0.28)[0] == pytest.approx(0.97) and track(0.68) == pytest.approx((0.64, 0))
    assert track(0.84) == pytest.approx((0.69, math.tan(math.radians(25))))


@pytest.mark.parametrize("top", [0.91, 1.03])
def test_all_of_the_green_part_is_allowed(top):
    task = begin("rail_ball_to_cup", top=top)
    assert all(0.32 <= task.seat(x)[0] <= 0.57 for x in GREEN)


def test_the_ball_must_rest_in_the_cup_for_three_tenths_of_a_second(rolling):
    touch_rails(rolling, DIP[0], LIP[0] - 0.01)
    rolling.ball.place(IN_CUP)
    assert verdict(idle(rolling, 0.28)) == (0, False, None)
    assert verdict(idle(rolling, 0.02)) == (100, True, "the ball is in the cup")


def test_a_ball_that_still_rolls_in_the_cup_has_not_won(rolling):
    touch_rails(rolling, DIP[0], LIP[0] - 0.01)
    for _ in range(20):
        rolling.ball.place(IN_CUP, velocity=(0.19, 0, 0))
        idle(rolling, 0.02)
    assert verdict(rolling) == (0, False, None)


@pytest.mark.parametrize("touched", [(), (DIP[0],), (LIP[0] - 0.01,), (LIP[0] - 0.01, DIP[0])])
def test_the_ball_must_touch_the_dip_and_then_the_lip(rolling, touched):
    touch_rails(rolling, *touched)
    rolling.ball.place(IN_CUP)
    assert verdict(idle(rolling, 1)) == (0, False, "the ball did not roll through the dip and over the lip")


def test_a_ball_that_is_set_too_low_falls_short(witness):
    witness.run(witness.let_go(0.49))
    assert verdict(idle(witness.task, 3)) == (0, False, "the ball hit the floor") and witness.task.passed_lip


def test_a_second_at_rest_elsewhere_is_lost(rolling):
    rolling.ball.place((*TRAY[:2], TRAY[2] + 0.025))
    assert idle(rolling, 0.98).reason is None
    assert verdict(idle(rolling, 0.02)) == (0, False, "the ball came to rest outside the cup")


@pytest.mark.parametrize(
    ("x", "above", "reason"),
    [
        (0.307, 0.002, None),
        (0.3, 0.002, OFF_GREEN),
        (0.547, 0.002, None),
        (0.555, 0.002, OFF_GREEN),
        (0.42, 0.032, None),
        (0.42, 0.038, OFF_GREEN),
    ],
)
def test_the_ball_must_be_let_go_near_the_green_part(witness, x, above, reason):
    task = witness.task
    slope = task.track(x)[1]
    witness.run(witness.carry(task.seat(x) + above * np.array([-slope, 0, 1]) / math.hypot(slope, 1)))
    witness.run(witness.right.release(seconds=0.1))
    assert task.handling.released and task.reason == reason, task.handling.release_pos


@pytest.mark.parametrize(("speed", "reason"), [(0.4, None), (0.5, "the ball was moving too fast when it was let go")])
def test_the_ball_may_not_be_thrown_down_the_rails(witness, speed, reason):
    task, hand = witness.task, witness.right
    start = task.seat(0.34) + np.array([0, 0, 0.025])
    way = task.seat(0.5) - task.seat(0.34)
    witness.run(witness.carry(start))
    origin, facing, velocity = hand.pos, hand.quat, speed * way / np.linalg.norm(way)
    hand.integrating = False
    for control, _ in enumerate(witness.actions(hand.follow(lambda time: (origin + velocity * time, facing), 0.6))):
        if task.handling.released:
            break
        hand.gripper = OPEN if control > 16 else hand.gripper
    assert task.handling.release_speed == pytest.approx(speed, abs=0.045) and task.reason == reason


def test_the_ball_may_not_be_touched_again(rolling):
    rolling.ball.place(rolling.right.to_world((0, 0.03, -0.01)))
    assert verdict(idle(rolling, 0.02)) == (0, False, "the ball was touched again")


def test_a_ball_that_leaves_a_shut_gripper_has_slipped(witness):
    witness.task.ball.place(witness.task.seat(0.5))
    witness.run(witness.wait(1))
    assert verdict(witness.task) == (0, False, "the ball slipped from the gripper")


def test_a_ball_that_was_never_held_does_not_count():
    task = begin("rail_ball_to_cup", cup=CUP)
    touch_rails(task, DIP[0], LIP[0] - 0.01)
    task.ball.place(IN_CUP)
    assert verdict(idle(task, 1)) == (0, False, None)
