"""The arm against its published figures, its controller against the textbook, and its gripper against gravity."""

from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from simwire_bus.errors import SimwireError
from simwire_node.families.piper.robot.arm import START
from simwire_node.families.piper.robot.kinematics import hand_pose, joints_for, pointing, turn_between
from simwire_node.families.piper.scene.builder import ORIGIN
from simwire_node.families.piper.scene.parts import add_ball, add_ring, add_table
from simwire_node.families.piper.set_ups import DUAL, MOBILE, SINGLE, Gains
from tests.node.families.piper.support import Puppet, idle, sandbox

FIRM = Gains(move=0.1, turn=0.3, stiffness=300, damping_ratio=1)
RED = (1, 0, 0)


def test_the_arm_has_the_published_poses_and_mass():
    task = sandbox()
    arm, flange = task.right, task.body("right_link6")
    assert task.model.body("right").subtreemass[0] == pytest.approx(4.807)
    assert flange.pos - arm.base == pytest.approx([0.2451, 0, 0.3160], abs=1e-4)
    assert arm.pos - arm.base == pytest.approx([0.2926, 0, 0.1888], abs=1e-4)
    assert arm.mat[:, 2] == pytest.approx([0.350, 0, -0.937], abs=1e-3)
    arm.place(np.zeros(6))
    assert flange.pos - arm.base == pytest.approx([0.0966, 0, 0.2168], abs=1e-4)
    assert arm.pos - arm.base == pytest.approx([0.2319, 0, 0.2286], abs=1e-4)
    assert task.data.ncon == 0


@pytest.mark.parametrize("set_up", [SINGLE, DUAL, MOBILE], ids=lambda set_up: set_up.name)
def test_a_robot_that_is_told_to_hold_still_does(set_up):
    task = idle(sandbox(SET_UP=set_up), 1)
    assert task.measure("joint_pos") == pytest.approx(np.tile(START, len(set_up.arms)), abs=1e-6)
    assert task.measure("gripper_opening") == pytest.approx(0.1, abs=1e-4)
    assert task.touchers("robot") == []


def test_fourteen_numbers_are_right_then_left_then_the_grippers():
    task = sandbox(SET_UP=DUAL)
    before = task.measure("hand_pos")
    for _ in range(10):
        task.step([1, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1, -1])
    moved = task.measure("hand_pos") - before
    assert before[1] == pytest.approx(-0.3, abs=1e-4) and np.flatnonzero(np.abs(moved) > 0.002).tolist() == [0, 5]
    assert task.measure("gripper_opening") == pytest.approx([0, 0.1], abs=1e-3)


def textbook_torques(model, data, goal, facing, gains):
    jacobian, mass = np.zeros((6, model.nv)), np.zeros((model.nv, model.nv))
    mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], 0)
    mujoco.mj_fullM(model, mass, data.qM)
    jacobian, now = jacobian[:, :6], data.site_xmat[0].reshape(3, 3)
    error = np.concatenate([goal - data.site_xpos[0], np.cross(now.T, facing.T).sum(axis=0) / 2])
    stiffness = np.repeat([gains.stiffness, gains.turning_stiffness], 3)
    wanted = stiffness * error - 2 * gains.damping_ratio * np.sqrt(stiffness) * (jacobian @ data.qvel[:6])
    return (
        jacobian.T @ np.linalg.solve(jacobian @ np.linalg.solve(mass[:6, :6], jacobian.T), wanted) + data.qfrc_bias[:6]
    )


def robosuite_torques(model, data, goal, facing, gains):
    """From its own `run_controller`, with position and orientation coupled."""
    osc = pytest.importorskip("robosuite.controllers.parts.arm.osc", reason="`just check-controller` installs it")
    jacobian, mass = np.zeros((6, model.nv)), np.zeros((model.nv, model.nv))
    mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], 0)
    mujoco.mj_fullM(model, mass, data.qM)
    jacobian, stiffness = jacobian[:, :6], np.repeat([gains.stiffness, gains.turning_stiffness], 3)
    theirs, velocity = object.__new__(osc.OperationalSpaceController), jacobian @ data.qvel[:6]
    still_base = SimpleNamespace(qfrc_bias=data.qfrc_bias, get_site_xvelp=lambda _: 0, get_site_xvelr=lambda _: 0)
    vars(theirs).update(
        update=lambda: None,
        sim=SimpleNamespace(data=still_base),
        naming_prefix="",
        part_name="",
        qvel_index=np.arange(6),
        interpolator_pos=None,
        interpolator_ori=None,
        input_ref_frame="world",
        uncoupling=False,
        goal_pos=goal,
        goal_ori=facing,
        ref_pos=data.site_xpos[0],
        ref_ori_mat=data.site_xmat[0].reshape(3, 3),
        ref_pos_vel=velocity[:3],
        ref_ori_vel=velocity[3:],
        kp=stiffness,
        kd=2 * gains.damping_ratio * np.sqrt(stiffness),
        mass_matrix=mass[:6, :6].copy(),
        J_full=jacobian,
        J_pos=jacobian[:3],
        J_ori=jacobian[3:],
        initial_joint=np.array(START),
        joint_pos=data.qpos[:6],
        joint_vel=data.qvel[:6],
    )
    return theirs.run_controller()


@pytest.mark.parametrize("torques", [textbook_torques, pytest.param(robosuite_torques, marks=pytest.mark.sweep)])
def test_the_controller_is_operational_space_control(torques):
    gains = Gains(0.03, 0.15, 180, 1.2, 60)
    task, plain = sandbox(GAINS=gains), sandbox()
    model, data = plain.model, plain.data
    for motion in np.repeat(np.random.default_rng(0).uniform(-1, 1, (4, 6)), 8, axis=0):
        task.step([*motion, -1])
        mujoco.mj_forward(model, data)
        goal = data.site_xpos[0] + gains.move * motion[:3]
        facing = Rotation.from_rotvec(gains.turn * motion[3:]).as_matrix() @ data.site_xmat[0].reshape(3, 3)
        for _ in range(25):
            mujoco.mj_forward(model, data)
            data.ctrl[:6] = torques(model, data, goal, facing, gains)
            mujoco.mj_step(model, data)
        assert task.right.joint_pos == pytest.approx(data.qpos[:6], abs=2e-3)
    assert np.abs(task.right.joint_pos - START).max() > 0.2


def test_wild_actions_keep_the_joints_within_their_limits():
    task = sandbox(HZ=50, GAINS=Gains(1.0, 1.0, 350, 1))
    low, high = task.model.jnt_range[:6].T
    task.model.geom_contype[:] = task.model.geom_conaffinity[:] = 0
    for action in np.repeat(np.random.default_rng(1).uniform(-1, 1, (20, 7)), 25, axis=0):
        task.step(action)
        assert np.abs(task.right.joint_vel).max() < 5.5  # a motor at its torque limit cannot cancel the others' pull
        assert (task.right.joint_pos > low - 0.005).all() and (task.right.joint_pos < high + 0.005).all()


def test_a_driven_robot_acts_and_measures_in_its_own_frame():
    def on_wheels(scene):
        scene.spec.body("mount").mocap = True

    def drive(self):
        self.mount.place((self.seconds, 2, 0), (np.cos(self.seconds), 0, 0, np.sin(self.seconds)))

    parked, driven = sandbox(SET_UP=DUAL), sandbox(on_wheels, SET_UP=DUAL, drive=drive)
    for _ in range(20):
        for task in (parked, driven):
            task.step(np.linspace(-1, 1, 14))
    assert driven.right.pos[1] > 1
    for name in ("hand_pos", "hand_quat"):
        assert driven.measure(name) == pytest.approx(parked.measure(name), abs=1e-6)


def test_joint_angles_are_found_for_a_pose_within_reach_and_for_no_other():
    quat = pointing(0.9, 0.3, 0.4)
    pos, found = hand_pose(joints_for((0.5, 0.2, 0.0), quat))
    assert [*pos, *turn_between(found, quat)] == pytest.approx([0.5, 0.2, 0, 0, 0, 0], abs=1e-4)
    assert joints_for((0.9, 0, 0), quat) is None


def _thing(scene, height):
    return scene.body("thing", (0.4, 0, 0.7 + height), free=True)


def _ring(scene):
    body = scene.body("thing", (0.4, 0.085, 0.708), free=True)
    add_ring(scene, body, 0.085, 0.008, RED, mass=0.03 / 16)


GRASPED = {
    "ball": (lambda scene: setattr(add_ball(scene, (0.4, 0, 0.725)), "name", "thing"), 0.712),
    "plate": (lambda scene: scene.box(_thing(scene, 0.03), (0.05, 0.002, 0.03), ORIGIN, RED, mass=0.05), 0.73),
    "ring": (_ring, 0.7015),
    "rod": (lambda scene: scene.cylinder(_thing(scene, 0.012), 0.012, (-0.08, 0, 0), (0.08, 0, 0), RED), 0.702),
    "brick": (lambda scene: scene.box(_thing(scene, 0.04), (0.06, 0.016, 0.04), ORIGIN, RED, mass=0.65), 0.745),
}


@pytest.mark.parametrize("name", GRASPED)
def test_friction_alone_holds_a_thing_through_a_swing_and_lets_it_fall_when_opened(name):
    add, height = GRASPED[name]
    task = sandbox(lambda scene: (add_table(scene, (0.55, 0, 0.7), (0.3, 0.3)), add(scene)), GAINS=FIRM)
    puppet, thing = Puppet(task), task.body("thing")
    hand = puppet.right
    for script in (
        hand.move_to((0.4, 0, 0.82), pointing()),
        hand.move_to((0.4, 0, height)),
        hand.arrive(),
        hand.grip(),
    ):
        puppet.run(script)
    gripped = task.right.to_local(thing.pos)
    for script in (hand.move_by((0, 0, 0.15)), hand.move_by((0, 0.2, 0), speed=0.6), puppet.wait(3)):
        puppet.run(script)
    assert task.right.to_local(thing.pos) == pytest.approx(gripped, abs=0.004)
    assert hand.pose[0] == pytest.approx(hand.pos, abs=0.001) and thing.slower_than(0.002)
    for finger in task.right.fingers:
        assert task.touch(finger, "thing").throughout and task.touch(finger, "thing").force == pytest.approx(10, abs=1)
    puppet.run(hand.release(seconds=1))
    assert task.touch("thing", "table").ever


def test_the_log_has_a_contact_that_was_over_before_the_control_ended():
    def build(scene):
        add_ball(scene, (1, 0, 0.04), solref=(-1e5, -10), priority=1)
        scene.box(scene.body("crate", (1, 1, 0.1), free=True), (0.1, 0.1, 0.1), ORIGIN, RED, mass=2)

    task = sandbox(build)
    task.body("ball").place((1, 0, 0.04), velocity=(0, 0, -1))
    bounce = idle(task, 0.05).touch("ball", "floor")
    assert (bounce.ever, bounce.now, bounce.throughout) == (True, False, False) and 5 < bounce.ticks_since < 20
    assert 0 < bounce.ticks_before < task.engine.ticks - bounce.ticks_since
    assert not task.touch("ball", but="floor").ever
    assert idle(task, 0.5).touch("floor", "crate").force == pytest.approx(2 * 9.81, rel=1e-3)
    assert task.touchers("crate") == ["floor"]


def test_an_actuator_follows_a_joint():
    def build(scene):
        for name, y in (("stick", 0), ("board", 1)):
            body = scene.body(name, (2, y, 1))
            scene.sphere(body, 0.05, ORIGIN, RED)
            scene.hinge(body, (0, 0, 1), damping=0.2)
        scene.servo("board", 10)
        scene.follow("board", "stick", 0.25)

    task = sandbox(build)
    task.joint("stick").place(0.4)
    assert idle(task, 0.5).joint("board").value == pytest.approx(0.1, abs=1e-4)


def test_physics_that_blows_up_is_an_error_and_no_outcome(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo leaves a log
    task = sandbox(lambda scene: add_ball(scene, (1, 0, 1)))
    task.data.xfrc_applied[task.model.body("ball").id] = 1e30
    with pytest.raises(SimwireError, match="BADQACC"):
        idle(task, 0.05)
