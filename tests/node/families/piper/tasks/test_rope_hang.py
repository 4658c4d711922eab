"""The rope's grader: a near miss for each rule, and the cheat of holding on."""

import numpy as np
import pytest

from simwire_node.families.piper.experts.rope_hang import BALANCE
from simwire_node.families.piper.experts.skills.script import witness_of
from simwire_node.families.piper.tasks.rope_hang import BAR_LENGTH, ROPE_RADIUS
from simwire_node.families.piper.workbench.play import begin
from tests.node.families.piper.support import idle, verdict

WON, UNDECIDED = (100, True, "the rope hangs in balance"), (0, False, None)


@pytest.fixture(scope="module")
def started():
    return witness_of(begin("rope_hang"))


@pytest.fixture
def witness(started):
    with started.rehearsal():
        yield started


@pytest.fixture
def task(witness):
    return witness.task


def hung(task, near=BALANCE):
    task.drape(near)
    return idle(task, 0.06)


def kept_so(task, change=lambda seconds: None):
    """The verdict after a little over 5 s in which nothing moves but for `change`. It saves running the physics."""
    for control in range(255):
        change(control / task.HZ)
        task.grade()
    return verdict(task)


def test_the_rope_must_hang_for_five_seconds(task):
    hung(task, BALANCE + 0.003)
    assert verdict(idle(task, 4.9)) == UNDECIDED
    assert verdict(idle(task, 0.5)) == WON


@pytest.mark.parametrize("near", [0.5, BALANCE + 0.02])
def test_a_rope_that_is_left_as_it_starts_or_is_a_little_out_of_balance_falls(task, near):
    assert verdict(idle(hung(task, near), 3)) == (0, False, "the rope touched the floor")


@pytest.mark.parametrize(("speed", "expected"), [(0.0015, WON), (0.0025, UNDECIDED)])
def test_it_may_creep_at_two_millimetres_a_second(task, speed, expected):
    rope = hung(task).body("rope")
    start, facing = rope.pos.copy(), rope.quat.copy()
    assert kept_so(task, lambda seconds: rope.place(np.add(start, (speed * min(seconds, 1), 0, 0)), facing)) == expected


@pytest.mark.parametrize(("near", "below"), [(0.105, False), (0.12, True), (0.88, True), (0.895, False)])
def test_each_end_must_be_six_centimetres_below_the_bar(task, near, below):
    hung(task).drape(near)
    assert kept_so(task) == (WON if below else UNDECIDED)


def test_the_ends_must_be_on_opposite_sides(task):
    hung(task).joint("link8_y").place(-0.3)
    assert task.knots()[0, 0] > task.body("bar").pos[0]
    assert kept_so(task) == UNDECIDED


def test_it_may_not_lean_on_a_post(task):
    rope = hung(task).body("rope")
    rope.place(np.add(rope.pos, (0, BAR_LENGTH / 2 - 0.025 - ROPE_RADIUS + 0.0005, 0)), rope.quat)
    assert {"bar", "posts"} <= set(idle(task, 0.02).touchers("rope"))
    assert kept_so(task) == UNDECIDED


@pytest.mark.parametrize(("opening", "expected"), [(0.075, UNDECIDED), (0.085, WON)])
def test_the_gripper_must_be_open(task, opening, expected):
    hung(task).right.place(task.right.joint_pos, opening)
    assert kept_so(task) == expected


@pytest.mark.parametrize(("gap", "expected"), [(0.115, UNDECIDED), (0.125, WON)])
def test_the_gripper_must_be_twelve_centimetres_away(witness, task, gap, expected):
    x = hung(task).knots()[:, 0].min() - ROPE_RADIUS - gap
    task.right.place(witness.right.joints_for((x, 0, 0.9), task.right.quat))
    assert kept_so(task) == expected


def test_holding_the_rope_in_balance_does_not_count(witness, task):
    witness.run(witness.catch())
    witness.run(witness.pull_to(BALANCE))
    assert task.right.pinches("rope") and task.on_top == pytest.approx(BALANCE, abs=0.003)
    assert kept_so(task) == UNDECIDED
