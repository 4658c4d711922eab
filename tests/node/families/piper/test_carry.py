"""The everyday objects, and the scripts that pick and place them."""

import numpy as np
import pytest

from simwire_node.families.piper.experts.skills.carry import joints_above, pick, place, rotated
from simwire_node.families.piper.robot.arm import LINKS
from simwire_node.families.piper.scene.everyday import KINDS, add_everyday
from simwire_node.families.piper.scene.parts import add_table
from simwire_node.families.piper.set_ups import DUAL, Gains
from tests.node.families.piper.support import Puppet, sandbox

TOP = 0.66


def puppet_with(kind):
    def build(scene):
        add_table(scene, (0.6, 0, TOP), (0.5, 0.7))
        add_everyday(scene, "thing", kind, "red", (0.35, -0.2, TOP), yaw=1.0)

    return Puppet(sandbox(build, SET_UP=DUAL, GAINS=Gains(0.1, 0.5, 300, 1)))


def test_the_joints_for_a_place_reach_it_within_their_limits_and_point_down_where_they_can():
    hand, limits = puppet_with("ball").right, np.radians([link.degrees for link in LINKS])
    for pos, upright in (((0.3, -0.1, 0.66), True), ((0.6, -0.5, 0.7), False), ((0.25, -0.3, 0.95), False)):
        joints = joints_above(hand, pos, across=0.4)
        at, quat = hand.pose_at(joints)
        assert at == pytest.approx(pos, abs=1e-5) and (limits[:, 0] < joints).all() and (joints < limits[:, 1]).all()
        assert (abs(rotated(quat, (0, 1, 0)) @ (np.cos(0.4), np.sin(0.4), 0)) > 1 - 1e-6) == upright
    with pytest.raises(ValueError, match="the right arm cannot reach"):
        joints_above(hand, (0.9, -0.3, 0.7))


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=() if kind == "car" else pytest.mark.sweep) for kind in KINDS]
)
def test_an_everyday_object_is_picked_and_placed(kind):
    puppet = puppet_with(kind)
    thing, goal = puppet.task.body("thing"), (0.25, -0.55, TOP + KINDS[kind].half[2])
    puppet.run(pick(puppet.right, thing))
    assert thing.pos[2] > TOP + 0.08
    puppet.run(place(puppet.right, thing, goal))
    assert thing.pos == pytest.approx(goal, abs=0.004) and thing.slower_than(0.01, 0.1)
