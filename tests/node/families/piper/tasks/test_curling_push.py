"""Curling's grader: a near miss for each rule, and the cheat of pushing the stone all the way."""

import numpy as np
import pytest

from simwire_node.families.piper.experts.skills.script import witness_of
from simwire_node.families.piper.tasks.curling_push import SHEET
from simwire_node.families.piper.workbench.play import begin
from tests.node.families.piper.support import idle, verdict

TARGET, ICE = 1.0, SHEET[2]
WON, MISSED = (100, True, "the stone is in the circle"), "the stone stopped, and is not wholly in the circle"


@pytest.fixture(scope="module")
def behind_the_stone():
    witness = witness_of(begin("curling_push", target=TARGET, mass=2.0))
    witness.run(witness.approach())
    return witness


@pytest.fixture
def witness(behind_the_stone):
    with behind_the_stone.rehearsal():
        yield behind_the_stone


@pytest.fixture
def pushed(witness):
    """The task, with the stone gliding after a proper push."""
    witness.run(witness.push(0.3))
    assert witness.task.push and witness.task.reason is None
    return witness.task


def test_the_stone_slows_as_its_friction_says(pushed):
    before = pushed.stone.speed
    assert before - idle(pushed, 1).stone.speed == pytest.approx(0.006 * 9.81, rel=0.02)


def test_the_stone_must_rest_for_six_tenths_of_a_second(pushed):
    pushed.stone.place((TARGET, 0, ICE))
    assert verdict(idle(pushed, 0.58)) == (0, False, None)
    assert verdict(idle(pushed, 0.02)) == WON


@pytest.mark.parametrize(("freedom", "rate"), [(0, 0.018), (5, 0.15)])
def test_a_stone_that_creeps_or_turns_is_not_at_rest(pushed, freedom, rate):
    for _ in range(35):
        pushed.stone.place((TARGET, 0, ICE))
        pushed.data.joint("stone").qvel[freedom] = rate
        idle(pushed, 0.02)
    assert verdict(pushed) == (0, False, None)


@pytest.mark.parametrize("way", [(1, 0), (-1, 0), (0.6, 0.8)])
@pytest.mark.parametrize(("off", "expected"), [(0.208, WON), (0.212, (0, False, MISSED))])
def test_the_whole_stone_must_be_in_the_circle(pushed, way, off, expected):
    pushed.stone.place((TARGET + off * way[0], off * way[1], ICE))
    assert verdict(idle(pushed, 1)) == expected


@pytest.mark.parametrize(
    ("pos", "reason"),
    [
        ((TARGET, 0, ICE + 0.058), None),
        ((TARGET, 0, ICE + 0.065), "the stone was lifted"),
        ((TARGET, 0.445, ICE), None),
        ((TARGET, -0.455, ICE), "the stone left the sheet"),
        ((5.705, 0, ICE), "the stone left the sheet"),
    ],
)
def test_the_stone_must_stay_on_the_sheet(pushed, pos, reason):
    pushed.stone.place(pos)
    assert idle(pushed, 0.02).reason == reason


@pytest.mark.parametrize(("gap", "reason"), [(0.04, None), (0.06, "the stone was touched again")])
def test_a_push_may_not_be_taken_up_again_after_a_gap(witness, gap, reason):
    task = witness.task
    against = task.right.pos[0] + 0.092
    for x, seconds in ((against, 0.02), (TARGET, gap), (against, 0.02)):
        assert task.reason is None
        task.stone.place((x, 0, ICE))
        witness.run(witness.wait(seconds))
    assert task.touch("stone", "robot").ever and task.reason == reason


@pytest.mark.parametrize("mass", [1.0, 10.0])
def test_a_slow_and_steady_push_is_one_push(mass):
    witness = witness_of(begin("curling_push", mass=mass))
    witness.run(witness.approach())
    witness.run(witness.push(0.2, 1.5))
    began, ended = witness.task.push
    assert ended - began > 1 and witness.task.reason is None


@pytest.mark.parametrize(("seconds", "reason"), [(1.4, None), (1.6, "the push lasted too long")])
def test_the_stone_may_not_be_steered_all_the_way_to_the_circle(witness, seconds, reason):
    task = witness.task
    for _ in witness.actions(witness.push(0.25, 2)):
        if task.push and task.seconds >= task.push[0] + seconds:
            break
    assert task.touch("stone", "robot").ever and task.reason == reason


@pytest.mark.parametrize(("x", "reason"), [(0.89, None), (0.901, "the stone was touched beyond the line")])
def test_the_stone_may_not_be_touched_beyond_the_line(witness, x, reason):
    """The arm cannot quite reach so far, so its stand is moved up."""
    task, mount = witness.task, witness.task.model.body("mount")
    try:
        mount.pos = np.array([x - task.right.pos[0] - 0.092, 0, 0])
        task.stone.place((x, 0, ICE))
        assert idle(task, 0.02).touch("stone", "robot").ever and task.reason == reason
    finally:
        mount.pos = 0


def test_a_stone_that_was_never_pushed_does_not_count(witness):
    witness.task.stone.place((TARGET, 0, ICE))
    assert verdict(idle(witness.task, 1)) == (0, False, None)
