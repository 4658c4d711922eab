"""The ring toss's grader: a near miss for each rule, and the cheat of carrying the ring to a peg."""

import math

import numpy as np
import pytest

from simwire_node.families.piper.experts.skills.script import witness_of
from simwire_node.families.piper.robot.arm import LINKS, REACH_OF_FINGERS
from simwire_node.families.piper.tasks import ring_toss1
from simwire_node.families.piper.tasks.ring_toss1 import FIRST_ROW, PEG_HEIGHT, TABLE
from simwire_node.families.piper.workbench.play import begin
from tests.node.families.piper.support import idle, verdict

SIZES = {"ring_radius": 0.09, "tube": 0.008, "peg_radius": 0.025}
FLAT, NOTHING = TABLE + 0.008, (0, False, None)


@pytest.fixture(scope="module")
def gripping():
    witness = witness_of(begin("ring_toss1", **SIZES))
    witness.run(witness.grasp())
    return witness


@pytest.fixture
def witness(gripping):
    with gripping.rehearsal():
        yield gripping


def fly(witness, height=0.8, seconds=0.15):
    """Lift the ring, and then have it fall for a while, far from everything."""
    task = witness.task
    witness.run(witness.right.move_by((0, 0, height - FLAT)))
    task.ring.place((0.7, 0.4, 1.3))
    return idle(task, seconds)


def lay(task, worth=80, side="middle", off=0.0, z=FLAT, **more):
    x, y = task.pegs()[worth, side]
    task.ring.place((x + off, y, z), **more)
    return task


@pytest.mark.parametrize(("worth", "side"), [(60, "left"), (80, "middle"), (100, "right")])
def test_half_a_second_round_a_peg_earns_its_row_and_does_not_end_the_episode(witness, worth, side):
    task = lay(fly(witness), worth, side)
    assert verdict(idle(task, 0.45)) == NOTHING
    assert verdict(idle(task, 0.05)) == (worth, True, None)


def test_the_first_award_stands(witness):
    task = idle(lay(fly(witness), 60), 0.5)
    assert verdict(idle(lay(task, 100), 0.6)) == (60, True, None)
    assert verdict(idle(lay(task, off=0.15), 0.1)) == (60, True, None)


@pytest.mark.parametrize(
    ("height", "seconds", "points"), [(0.795, 0.1, 80), (0.785, 0.1, 0), (0.795, 0.05, 0)], ids=["both", "low", "brief"]
)
def test_the_ring_must_be_lifted_and_must_fly(witness, height, seconds, points):
    assert idle(lay(fly(witness, height, seconds), z=FLAT - 0.0001), 0.6).points == points


@pytest.mark.parametrize(("off", "z", "points"), [(0.054, FLAT, 80), (0.125, FLAT, 0), (0.088, TABLE + 0.168, 0)])
def test_a_ring_beside_a_peg_or_on_top_of_it_is_not_round_it(witness, off, z, points):
    assert hold(fly(witness), off=off, z=z).points == points


def hold(task, spin=0.0, **pose):
    """Grade the ring in one state for over half a second, with no physics to change it."""
    lay(task, **pose).data.joint("ring").qvel[5] = spin
    task.engine.refresh()
    for _ in range(12):
        task.grade()
    return task


@pytest.mark.parametrize(("upright", "points"), [(0.81, 80), (0.79, 0), (-0.81, 80)])
def test_the_ring_must_lie_nearly_flat_on_either_face(witness, upright, points):
    half = math.acos(upright) / 2
    assert hold(fly(witness), z=TABLE + 0.06, quat=(math.cos(half), math.sin(half), 0, 0)).points == points


@pytest.mark.parametrize(("speed", "spin", "points"), [(0.024, 0.19, 80), (0.026, 0, 0), (0, 0.21, 0)])
def test_the_ring_must_be_at_rest(witness, speed, spin, points):
    assert hold(fly(witness), spin, velocity=(speed, 0, 0)).points == points


def test_a_ring_that_the_robot_touches_after_its_flight_must_be_thrown_again(witness):
    task = fly(witness)
    task.ring.place(task.right.to_world((0, 0.14, -0.01)))
    assert idle(task, 0.05).touch("ring", "robot").ever
    assert verdict(idle(lay(task), 0.6)) == NOTHING


def test_carrying_the_ring_down_over_a_peg_earns_nothing(monkeypatch):
    monkeypatch.setattr(ring_toss1, "FIRST_ROW", 0.55)
    witness = witness_of(begin("ring_toss1", **SIZES))
    hand, task = witness.right, witness.task
    witness.run(witness.grasp())
    for way in ((0, 0, PEG_HEIGHT + 0.03), (0.13, 0, 0), (0, 0, -PEG_HEIGHT - 0.02)):
        witness.run(hand.move_by(way))
    witness.run(hand.release(0.03, seconds=1))
    assert np.allclose(task.ring.pos, (0.55, 0, FLAT), atol=0.02) and verdict(task) == NOTHING


def test_the_arm_cannot_hold_the_largest_ring_over_the_nearest_peg():
    reach = sum(math.hypot(*link.offset) for link in LINKS[1:]) + REACH_OF_FINGERS
    assert FIRST_ROW >= 0.8 and reach + 2 * 0.094 - 0.007 < FIRST_ROW + 0.023
