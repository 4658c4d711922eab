"""`--track metaworld` gives what `metaworld.evaluation.evaluation` gives."""

import subprocess
import sys
from contextlib import closing
from functools import partial

import gymnasium as gym
import metaworld
import mujoco
import numpy as np
import pytest
from metaworld import env_dict
from metaworld.evaluation import evaluation

from simwire_bus.stored.records import Slot
from simwire_bus.stored.run import Settings
from simwire_node.families.metaworld.catalog import TASKS
from simwire_node.families.metaworld.env_classes import env_class
from simwire_node.families.metaworld.instances import with_goal_shown
from simwire_node.spec.resolve import resolve
from tests import reference
from tests.commands import invoke
from tests.state_agent import ForMetaWorld, by_task, eval_options
from tests.support import REPOSITORY, events_of, simwire, summary_of

pytestmark = pytest.mark.filterwarnings("ignore:.*precision lowered")  # by Meta-World's one-hot wrapper
FIRST_TWO = ["reach-v3", "push-v3"]


def first_envs_of_mt10(tasks):
    """As `make_mt_envs("MT10", seed=42, use_one_hot=True)` makes them, without the cost of the other eight."""
    arguments = {task: env_dict.MT10_V3_ARGS_KWARGS[task] for task in tasks}
    goals = metaworld._make_tasks(env_dict.MT10_V3, arguments, metaworld._MT_OVERRIDE, seed=42)
    make = partial(metaworld._init_each_env, seed=42, use_one_hot=True, num_tasks=10)
    envs = [
        partial(make, env_dict.MT10_V3[task], [goal for goal in goals if goal.env_name == task], env_id=index)
        for index, task in enumerate(tasks)
    ]
    return gym.vector.SyncVectorEnv(envs, autoreset_mode=gym.vector.AutoresetMode.SAME_STEP)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("metaworld") / "run"
    options = ["--track", "metaworld-mt10", "--tasks", ",".join(FIRST_TWO), *eval_options("mixed", 10)[4:]]
    options += ["--episodes", 2, "--batch", 1, "--profile", "mixed", "--output-dir", directory]
    simwire("eval", *options, cwd=REPOSITORY)
    return directory


def test_successes_and_returns_equal_those_of_meta_worlds_own_evaluation(run):
    with closing(first_envs_of_mt10(FIRST_TWO)) as envs:
        _, _, rates, returns = evaluation(ForMetaWorld("mixed", 10), envs, num_episodes=2)
    assert by_task(summary_of(run)) == (rates, returns)
    assert rates == {"reach-v3": 1.0, "push-v3": 0.0}
    assert [row["controls"] for row in summary_of(run)["episodes"]][2:] == [500, 500]


def test_the_run_is_scored_draws_nothing_and_replays(run):
    start, *events = events_of(run)
    assert start["settings"]["profile"] == "mixed" and "+" not in start["protocol_id"]
    assert start["task_spec"]["observation"]["state"] == {"native": [39], "task_index": [1]}
    assert start["provenance"]["renderer"] is None and not start["task_spec"]["observation"]["cameras"]
    assert not any(event["kind"] == "frame" or event.get("call") == "render" for event in events)
    assert not [*run.rglob("*.png"), *run.rglob("*.mp4")]
    assert "Confirmed: 1 outcome" in invoke("replay", run, "--tasks", "reach-v3", "--episode", 1)


def test_mt10_is_played_as_its_own_benchmark_and_other_sets_as_part_of_mt50():
    whole, ten, part = (resolve(Settings(track="metaworld", tasks=tasks)) for tasks in ("MT50", " mt10,", "ML10-test"))
    assert (len(whole.slots), len(ten.slots), len(part.slots)) == (2500, 500, 250)
    assert whole.protocol_id == part.protocol_id != ten.protocol_id
    assert ten == resolve(Settings(track="metaworld-mt10")) == resolve(ten.settings)
    assert ten.tasks == tuple(env_dict.MT10_V3) and (ten.seed, ten.budgets.max_steps) == (42, 500)
    assert resolve(Settings(track="metaworld", renderer="raster")) == whole
    with closing(resolve(Settings(track="metaworld", seed=4042)).build(Slot("reach-v3", 0, ""), 4042)) as simulator:
        assert simulator.task_index == list(env_dict.MT50_V3).index("reach-v3")


def test_naming_a_set_loads_no_simulator():
    program = """if True:
        import sys
        from simwire_bus.stored.run import Settings
        from simwire_node.spec.resolve import resolve
        assert len(resolve(Settings(tasks="ML45-train")).tasks) == 45
        assert not {"mujoco", "metaworld"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.sweep
@pytest.mark.timeout(3600)
@pytest.mark.parametrize(("tasks", "kind", "episodes"), [(10, "scripts", 10), (10, "network", 2), (50, "scripts", 2)])
def test_every_task_equals_meta_worlds_own_evaluation(tmp_path, tasks, kind, episodes):
    options = [*eval_options(kind, tasks), "--episodes", episodes, "--batch", 2, "--output-dir", tmp_path]
    simwire("eval", *options, cwd=REPOSITORY)
    with closing(gym.make_vec(f"Meta-World/MT{tasks}", vector_strategy="sync", seed=42, use_one_hot=True)) as envs:
        _, _, rates, returns = evaluation(ForMetaWorld(kind, tasks), envs, num_episodes=episodes)
    assert by_task(summary_of(tmp_path)) == (rates, returns)


@pytest.mark.parametrize(
    "task", [task if task == "pick-place-v3" else pytest.param(task, marks=pytest.mark.sweep) for task in TASKS]
)
def test_the_shortcuts_change_no_bit_of_a_state_an_observation_a_reward_or_an_info(task):
    envs = [with_goal_shown(env_class(task, literal=literal)()) for literal in (True, False)]
    for env in envs:
        env.seed(1)
        env.seeded_rand_vec, env._freeze_rand_vec = True, False
    (seen, _), (ours, _) = (env.reset() for env in envs)
    script, random = reference.ENV_POLICY_MAP[task](), np.random.default_rng(0)
    for step in range(150):
        assert seen.tobytes() == ours.tobytes()
        noisy = script.get_action(seen.copy()) + random.normal(0, 0.1, 4)
        action = noisy.astype(np.float32 if step % 2 else np.float64)
        (seen, *rest), (ours, *our_rest) = (env.step(action.copy()) for env in envs)
        assert rest == our_rest and reference.state_sha256(envs[0]) == reference.state_sha256(envs[1])


def test_an_env_gets_its_model_as_compiled_whatever_an_earlier_env_did_to_it():
    def saved(model):
        mujoco.mj_saveModel(model, None, buffer := np.zeros(mujoco.mj_sizeModel(model), np.uint8))
        return buffer.tobytes()

    new_env = env_class("pick-place-v3", literal=False)
    first, beside = new_env(), new_env()
    compiled, model = saved(beside.model), first.model
    assert model is not beside.model
    model.body_pos[3], model.dof_damping[0], model.tex_data[-1], model.mesh_vert[9] = -0.0, 7, 1, 2
    first.close()
    first.close()
    second, third = new_env(), new_env()
    assert second.model is model and third.model is not model and saved(model) == compiled
    for change in ("opt.gravity[2]", "vis.headlight.ambient[0]", "vis.global_.fovy", "stat.extent"):
        exec(f"second.model.{change} = 5")
        second.close()
        second = new_env()
        assert saved(second.model) == compiled
