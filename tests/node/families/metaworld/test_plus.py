"""The MetaWorld+ instances, their state and the plain env, in this process."""

import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
from metaworld.policies import ENV_POLICY_MAP

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.records import Slot
from simwire_bus.stored.run import Settings
from simwire_bus.stored.trajectory import read_trajectory
from simwire_harness.check.grade import form_of
from simwire_node import PrivilegedEnv
from simwire_node.families.metaworld.catalog import TASKS
from simwire_node.families.metaworld.tracks.plus import STANDARD
from simwire_node.spec.resolve import resolve
from simwire_pins.metaworld.frozen import FROZEN, instance_sha256
from tests.plus_reference import COUNTS, FLEETING, holding, reference, scripted
from tests.reference import state_sha256

ARM, FINGERS = [f"right_j{number}" for number in range(7)], ["r_close", "l_close"]


def public_state(simulator):
    return {name: np.array(field.read(simulator), float).tolist() for name, field in STANDARD.observation.state.items()}


def displace_objects(simulator):
    """Move every joint that is not the robot's, and everything that hangs on it."""
    model, data = simulator.model, simulator.data
    for joint in map(model.joint, range(model.njnt)):
        if joint.name not in ARM + FINGERS:
            count = 3 if joint.type == mujoco.mjtJoint.mjJNT_FREE else 1
            data.qpos[joint.qposadr[0] :][:count] += 0.05
            data.qvel[joint.dofadr[0] :][:count] += 1
    mujoco.mj_forward(model, data)
    simulator.observation = simulator.env._get_obs()


def play(task):
    with closing(resolve(Settings(track="plus")).build(Slot(task, 0, "easy"), 0)) as simulator:
        simulator.reset()
        seen = SimpleNamespace(actions=[], targets=[public_state(simulator)["target_pos"]], drawn=simulator.goal)
        script = ENV_POLICY_MAP[task]()
        while not simulator.success and len(seen.actions) < 500:
            seen.actions.append(scripted(script, simulator.observation))
            simulator.step(seen.actions[-1])
            seen.targets.append(public_state(simulator)["target_pos"])
        seen.state = simulator.state_sha256()
        for action in holding(seen.actions):
            simulator.step(action)
        seen.persists, seen.public, seen.objects = (
            simulator.success,
            public_state(simulator),
            simulator.observation[4:7],
        )
        seen.robot = {name: simulator.data.joint(name).qpos[0] for name in ARM + FINGERS}
        displace_objects(simulator)
        seen.public_after, seen.objects_after = public_state(simulator), simulator.observation[4:7]
        return seen


@pytest.fixture(scope="module")
def played():
    return {task: play(task) for task in TASKS}


def test_all_50_references_succeed_with_the_published_counts(played):
    assert {task: len(seen.actions) for task, seen in played.items()} == COUNTS
    assert sum(COUNTS.values()) == 3722


def test_only_three_successes_are_lost_after_ten_holding_steps(played):
    assert {task for task, seen in played.items() if not seen.persists} == FLEETING


@pytest.mark.parametrize("task", ["soccer-v3", "coffee-pull-v3", "basketball-v3"])
def test_an_instance_equals_plain_meta_world(played, task):
    assert played[task].state == reference(task).states[-1]


def test_target_pos_never_moves(played):
    for task, seen in played.items():
        assert all(target == seen.targets[0] for target in [*seen.targets, seen.public_after["target_pos"]]), task


def test_no_public_value_depends_on_where_the_objects_are(played):
    for task, seen in played.items():
        assert np.abs(seen.objects_after - seen.objects).max() > 1e-3, task
        for name, before in seen.public.items():
            assert seen.public_after[name] == pytest.approx(before, abs=1e-12), (task, name)


def test_the_state_is_the_robots_27_values_and_the_target(played):
    for seen in played.values():
        assert sum(map(len, seen.public.values())) == 27 + 3
        assert seen.public["joint_pos"] + seen.public["finger_pos"] == list(seen.robot.values())


def test_an_instance_hash_survives_rounding_errors_and_no_real_change(played):
    for task, seen in played.items():
        seed, pinned = FROZEN[task]
        for error, same in ((1e-14, True), (-1e-14, True), (1e-8, False)):
            assert (instance_sha256(task, seed, np.add(seen.drawn, error)) == pinned) is same
    assert len({sha256 for _, sha256 in FROZEN.values()}) == 50


def test_an_instance_that_comes_out_differently_is_an_error(monkeypatch):
    monkeypatch.setitem(FROZEN, "reach-v3", (1, FROZEN["reach-v3"][1]))
    with pytest.raises(SimwireError, match="frozen instance of reach-v3 came out as"):
        PrivilegedEnv("reach-v3").reset()


def test_a_changed_limit_shows_in_the_protocol_id():
    standard = "metaworld-plus-3.1.1/rgbd320x240-4cam/wall3600/standard-v2"
    assert resolve(Settings(track="plus")).protocol_id == standard
    assert resolve(Settings(track="plus", episode_seconds=90)).protocol_id == f"{standard}+wall90"
    assert (
        resolve(Settings(track="plus-privileged")).protocol_id == "metaworld-plus-3.1.1/state/control500/privileged-v2"
    )


def test_the_plain_env_equals_plain_meta_world_after_any_reset_and_saves_its_last_trajectory(tmp_path):
    trace = reference("bin-picking-v3")
    with PrivilegedEnv(" Bin-Picking-V3") as env:
        env.reset()
        env.step([1, 1, 1, 1])
        assert np.array_equal(env.reset(seed=7)[0], trace.observations[0])
        steps = [env.step(action) for action in trace.actions]
        observation, _, terminated, truncated, info = steps[-1]
        assert np.array_equal(observation, trace.observations[-1])
        assert [step[1] for step in steps] == trace.rewards
        assert (info["success"], terminated, truncated) == (True, False, False)
        assert state_sha256(env) == trace.states[-1]
        assert np.array_equal(info["qpos"], env.data.qpos)
        contact = env.data.contact[env.data.ncon - 1]
        assert info["contacts"][-1].tolist() == [*contact.geom, contact.dist, *contact.pos, *contact.frame[:3]]
        env.save(tmp_path / "solution.npz")
    assert np.array_equal(
        read_trajectory(tmp_path / "solution.npz", form_of("plus-privileged", "bin-picking-v3")), trace.actions
    )


def test_the_plain_env_takes_500_valid_actions_and_leaves_numpys_generator_alone():
    with pytest.raises(UsageError, match="Did you mean reach-v3"):
        PrivilegedEnv("reach")
    env = PrivilegedEnv("reach-v3")
    with pytest.raises(SimwireError, match="call reset first"):
        env.step([0, 0, 0, 0])
    np.random.seed(5)
    env.reset()
    assert np.random.rand() == np.random.RandomState(5).rand()
    with pytest.raises(SimwireError, match="not a finite number"):
        env.step([0, np.nan, 0, 0])
    assert [env.step([0, 0, 0, 9])[3] for _ in range(500)] == [False] * 499 + [True]
    with pytest.raises(SimwireError, match="at most 500"):
        env.step([0, 0, 0, 0])


def test_the_plain_env_loads_no_scripted_policy():
    script = (
        "import sys; from simwire_node import PrivilegedEnv; PrivilegedEnv('reach-v3').reset(); "
        "assert not [name for name in sys.modules if name.startswith('metaworld.policies')]"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
