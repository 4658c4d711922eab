"""The adaptation bank: what it holds, and that an episode is its saved condition or nothing."""

import math
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from metaworld.env_dict import MT50_V3

from simwire_bus.stored.run import Settings
from simwire_bus.stored.versioned import read_record
from simwire_node.families.metaworld.bank.env import new_env, start, state_numbers
from simwire_node.families.metaworld.bank.record import (
    BANK_FILE,
    BANK_SHA256,
    DOMAINS,
    Bank,
    differing_parts,
    shipped_bank,
)
from simwire_node.spec.digests import MODEL_GRID, STATE_GRID, digest, model_numbers
from simwire_node.spec.resolve import resolve
from simwire_pins.metaworld.catalog import BUCKETS
from tests.support import REPOSITORY, simwire

FIXTURE = REPOSITORY / "tests" / "fixtures" / "bank-v1.json"
FIXTURE_SHA256 = "23cdb7f47d8ed0153167e894fe672c869c7d33e9a837faf0691384dc46f6eb9e"
PLAN = resolve(Settings(track="adapt"))
VARYING = [task for task in shipped_bank().tasks if task.domains]


def each_task(tasks):
    """CI takes those that vary, and the one whose object comes before the arm in its model."""
    marks = {task.name: () if task.domains or task.name == "coffee-push-v3" else pytest.mark.sweep for task in tasks}
    return pytest.mark.parametrize("task", [pytest.param(task, id=task.name, marks=marks[task.name]) for task in tasks])


def simulator_of(task, episode, literal=False):
    (slot,) = (slot for slot in PLAN.slots if (slot.task, slot.episode) == (task, episode))
    simulator = resolve(Settings(track="adapt", construction="literal" if literal else "cached")).build(slot, PLAN.seed)
    simulator.reset()
    return closing(simulator)


@pytest.fixture
def copied_pins(tmp_path):
    """An environment in which simwire_pins is a copy, and that copy's bank."""
    shutil.copytree(BANK_FILE.parents[1], tmp_path / "simwire_pins")
    return {"PYTHONPATH": tmp_path}, tmp_path / "simwire_pins/metaworld" / BANK_FILE.name


def test_a_bank_of_format_1_opens():
    bank = read_record(FIXTURE, Bank)
    assert bank.sha256 == FIXTURE_SHA256
    instance, exam = bank.task("push-v3").episodes[1]
    assert (instance, exam.phase, exam.index, list(exam.hidden)) == (0, "exam", 0, ["action_heading"])


def test_the_schedule_is_48_groups_of_ten_practices_and_five_exams():
    assert len(PLAN.slots) == 720
    assert {slot.bucket for slot in PLAN.slots} == set(BUCKETS)
    assert set(Counter(slot.task for slot in PLAN.slots).values()) == {45}
    groups = [PLAN.slots[first : first + 15] for first in range(0, 720, 15)]
    assert len({slot.group for slot in PLAN.slots}) == 48
    for group in groups:
        assert len({slot.group for slot in group}) == 1
        phases = [(slot.phase, slot.phase_index) for slot in group]
        assert phases == [("practice", i) for i in range(10)] + [("exam", i) for i in range(5)]


def test_the_protocol_id_names_the_bank_that_the_track_declares():
    assert f"bank-{shipped_bank().sha256[:12]}" in PLAN.protocol_id
    assert {task.name: task.domains for task in shipped_bank().tasks} == DOMAINS
    varying = {name for name, task in PLAN.track.schedule.tasks.items() if task.varying}
    assert {slot.task for slot in PLAN.slots if "stratum" in slot.notes} == varying and len(varying) == 4


@each_task(VARYING)
def test_each_block_of_five_covers_the_strata_with_values_and_an_order_of_its_own(task):
    ((name, domain),) = task.domains.items()
    edges = (np.geomspace if domain.scale == "log" else np.linspace)(domain.low, domain.high, 6)
    values = [episode.hidden[name] for _, episode in task.episodes]
    strata = [slot.notes["stratum"] for slot in PLAN.slots if slot.task == task.name]
    assert strata == (np.digitize(values, edges) - 1).tolist()
    assert len(set(values)) == 45
    for blocks in np.reshape(strata, (3, 3, 5)).tolist():
        assert [sorted(block) for block in blocks] == [[0, 1, 2, 3, 4]] * 3
        assert len(set(map(tuple, blocks))) > 1


def test_no_two_episodes_start_alike():
    assert len({episode.initial_state_sha256 for task in shipped_bank().tasks for _, episode in task.episodes}) == 720


@each_task(shipped_bank().tasks)
def test_an_episode_is_plain_meta_world_in_the_saved_condition(task):
    instance, episode = task.episodes[44]
    env = MT50_V3[task.name]()
    env._set_task_called, env._last_rand_vec = True, np.array(task.instances[instance].placement)
    env.hand_init_pos = np.array(episode.hand_start)
    env.reset()
    env.action_scale = 0.01 * episode.hidden.get("action_gain", 1)
    if "joint_damping" in episode.hidden:
        env.model.joint("knob_Joint_1").damping = episode.hidden["joint_damping"]
        env.data.joint("knob_Joint_1").qvel = 1
    angle = math.radians(episode.hidden.get("action_heading", 0))
    with simulator_of(task.name, 44) as simulator:
        simulator.data.qvel[:] = env.data.qvel if "joint_damping" in episode.hidden else simulator.data.qvel
        for _ in range(20):
            simulator.step([0.5, 0, -0.25, 1])
            env.step(np.array([0.5 * math.cos(angle), 0.5 * math.sin(angle), -0.25, 1], np.float32))
        assert simulator.data.qpos.tobytes() == env.data.qpos.tobytes()
        arm = [env.data.joint(f"right_j{number}") for number in range(7)]
        assert PLAN.track.observation.state["joint_pos"].read(simulator) == [joint.qpos[0] for joint in arm]
        assert PLAN.track.observation.state["joint_vel"].read(simulator) == [joint.qvel[0] for joint in arm]


def test_an_episode_owes_nothing_to_those_before_it_or_to_the_construction():
    states = []
    for episode, literal in [(3, True), (20, False), (3, False)]:
        with simulator_of("faucet-open-v3", episode, literal) as simulator:
            for _ in range(40):
                simulator.step([0, 1, -0.3, 1])
            states.append((simulator.state_sha256(), simulator.model.dof_damping.tolist()))
    assert states[0] == states[2] != states[1]


@each_task(shipped_bank().tasks)
def test_the_digests_hold_when_the_last_bits_differ_as_on_another_cpu(task):
    env, (instance, episode) = new_env(task.name), task.episodes[20]
    model, draws = env.model, np.random.default_rng(0)
    for array in (model.body_mass, model.body_inertia, model.body_pos, model.body_quat, model.geom_pos):
        array *= 1 + draws.integers(-2, 3, array.shape) * np.finfo(float).eps
    assert digest(model_numbers(model), MODEL_GRID) == task.model_sha256
    start(env, task.instances[instance].placement, episode.hand_start)
    assert digest(state_numbers(env), STATE_GRID) == episode.initial_state_sha256


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("model.body('obj').mass *= 1.01", "the model of push-v3 is not the one that the bank was built on"),
        ("model.body_invweight0 *= 3", "push-v3-0 does not start in the state"),
    ],
)
def test_a_changed_model_is_refused_before_an_attempt_is_spent(tmp_path, change, cause):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'simwire_node.serve.launch:main' in sys.argv:\n"
        "    import mujoco\n"
        "    load = mujoco.MjModel.from_xml_path\n"
        f"    def changed(path): model = load(path); {change}; return model\n"
        "    mujoco.MjModel.from_xml_path = changed\n"
    )
    arguments = ["--track", "adapt", "--tasks", "push-v3", "--policy", "zero", "--state-only-smoke"]
    output = simwire("eval", *arguments, "--output-dir", tmp_path / "run", status=1, env={"PYTHONPATH": tmp_path})
    assert cause in output
    assert [path.name for path in (tmp_path / "run").rglob("*.json")] == ["run.json"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(lambda data: data[:5000], "is damaged or cut short"), (lambda data: data.replace(b"0.115", b"0.116"), "changed")],
)
def test_a_damaged_bank_is_refused_and_stops_no_other_track(copied_pins, tmp_path, damage, cause):
    env, bank = copied_pins
    bank.write_bytes(damage(bank.read_bytes()))
    output = simwire("eval", "--track", "adapt", "--policy", "zero", status=1, cwd=tmp_path, env=env)
    assert cause in output
    assert "Reinstall simwire" in output
    script = (
        "import sys; from simwire_node.spec.resolve import Settings, resolve; "
        "print(len(resolve(Settings()).slots), 'mujoco' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True) == "50 False\n"


def test_line_ends_do_not_change_a_bank(tmp_path):
    (tmp_path / "bank.json").write_bytes(BANK_FILE.read_bytes().replace(b"\n", b"\r\n"))
    assert read_record(tmp_path / "bank.json", Bank).sha256 == BANK_SHA256


@pytest.mark.sweep
def test_the_command_rebuilds_a_task_as_it_ships(tmp_path):
    assert "Rebuilt 45 episodes" in simwire("bank", "--tasks", "Push-v3", "--output", tmp_path / "bank.json")
    assert read_record(tmp_path / "bank.json", Bank).tasks == (shipped_bank().task("push-v3"),)


def test_the_check_names_what_differs():
    assert differing_parts(read_record(FIXTURE, Bank), shipped_bank()) == [
        "the episodes of reach-v3",
        "the episodes of push-v3",
    ]


@pytest.mark.sweep
def test_the_command_rebuilds_the_whole_bank_byte_for_byte(tmp_path):
    simwire("bank", "--output", tmp_path / "bank.json")
    assert (tmp_path / "bank.json").read_bytes() == BANK_FILE.read_bytes()
