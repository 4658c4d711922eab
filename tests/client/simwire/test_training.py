"""`make_env`, `make_vec` and the scoring of what was trained in them, against plain Meta-World."""

import gc
import multiprocessing
import os
import subprocess
import sys
from contextlib import closing

import gymnasium
import metaworld
import numpy as np
import psutil
import pytest
from gymnasium.utils.env_checker import check_env

import simwire
from simwire_node.families.metaworld.instances import _native_tasks
from simwire_node.spec.family import find_track
from tests.node.families.libero.conftest import installed, libero_home  # noqa: F401 - fixtures
from tests.support import REPOSITORY, environment, wait_until

pytestmark = pytest.mark.filterwarnings("ignore:.*infinity", "ignore:.*precision lowered")
MT10 = {"track": "metaworld-mt10", "task": "reach-v3"}
STILL = np.zeros(4, np.float32)


def reach(observation, short_by=0.0):
    return np.append(20 * (observation[36:39] - observation[:3] - [0, short_by, 0]), 0).astype(np.float32)


def play(env, agent, **choice):
    """The results of each step, after that of the reset."""
    steps = [(env.reset(options=choice)[0], 0.0, False, False, {"success": False})]
    while not (steps[-1][2] or steps[-1][3]):
        steps.append(env.step(agent(steps[-1][0].astype(np.float32))))
    return steps


def return_of(steps):
    return sum(step[1] for step in steps)


def new_processes(before):
    return [child for child in psutil.Process().children(recursive=True) if child not in before]


@pytest.fixture(scope="module")
def env():
    with simwire.make_env(**MT10) as env:
        yield env


def test_an_episode_is_plain_metaworlds_with_its_one_hot_task_and_goes_on_after_a_success(env):
    classes = metaworld.env_dict.MT10_V3
    for index, task in enumerate(["reach-v3", "push-v3"]):
        goals = _native_tasks(task, "MT10", 42)  # which test_multi_task.py holds against MT10's own slow draw
        place = {"env_id": list(classes).index(task), "num_tasks": 10}
        with metaworld._init_each_env(classes[task], goals, 42, use_one_hot=True, **place) as plain:
            for _ in range(index):
                plain.reset()
            theirs = play(plain, lambda observation: np.clip(reach(observation), -1, 1))
        ours = play(env, reach, task=task, index=index)
        assert len(ours) == len(theirs) == 501
        for (seen, *rest, info), (their_seen, *their_rest, their_info) in zip(ours, theirs, strict=True):
            assert seen.tobytes() == their_seen.astype(np.float32).tobytes()
            assert (rest, info["success"]) == (their_rest, their_info["success"])


def test_solving_earns_more_than_hovering_short_of_the_goal(env):
    solved, hovered = play(env, reach, index=0), play(env, lambda seen: reach(seen, 0.09), index=0)
    assert (solved[-1][4]["is_success"], hovered[-1][4]["is_success"]) == (True, False)
    assert return_of(solved) > return_of(hovered) > 1000


def test_an_episode_that_leaves_the_goal_again_counts_as_the_track_would_score_it(env):
    actions = iter([reach] * 100 + [lambda seen: reach(seen, 0.2)] * 400)
    last = play(env, lambda seen: next(actions)(seen), index=0)[-1][4]
    assert (last["success"], last["is_success"]) == (False, True)


@pytest.mark.filterwarnings("error", "ignore:.*infinity")
def test_the_state_env_passes_gymnasiums_check(env):
    check_env(env, skip_close_check=True)
    assert (env.observation_space.shape, env.spec.max_episode_steps) == ((49,), 500)


def test_the_image_env_passes_gymnasiums_check_on_unscored_goals_and_leaves_no_process():
    before = psutil.Process().children(recursive=True)
    options = {"renderer": "raster", "oracle": True, "cameras": "corner2:64x48:depth", "render_mode": "rgb_array"}
    with simwire.make_env("lerobot", " Reach-V3", **options) as env:
        check_env(env, skip_render_check=True, skip_close_check=True)
        shapes = {name: box.shape for name, box in env.observation_space.items()}
        assert shapes == {"images/corner2": (48, 64, 3), "depth/corner2": (48, 64), "state/agent_pos": (4,)}
        default, training, scored = (
            env.reset(options={"index": 0, **seed})[1]["oracle"]["native"][-3:].tolist()
            for seed in ({}, {"simulator_seed": 2000}, {"simulator_seed": 1000})
        )
        assert default == training != scored
        assert np.array_equal(env.step(STILL)[0]["images/corner2"], env.render())
        started = new_processes(before)
    assert started and not any(process.is_running() for process in started)
    with pytest.raises(simwire.UsageError, match="closed"):
        env.reset()


def test_a_vector_env_shares_out_its_tasks_and_names_a_node_that_died():
    before = psutil.Process().children(recursive=True)
    envs = simwire.make_vec("metaworld", "MT10", 2, autoreset_mode="same-step", max_steps=2)
    envs.reset(seed=1)
    with pytest.raises(simwire.SimwireError, match="finite"):
        envs.step([STILL, STILL + np.nan])
    assert not envs.step([STILL] * 2)[3].any()
    seen, _, _, truncated, info = envs.step([STILL] * 2)
    assert truncated.all() and info["_final_obs"].all() and seen in envs.observation_space
    names = list(metaworld.env_dict.MT10_V3)
    assert [names[place] for place in seen[:, 39:].argmax(axis=1)] == list(info["task"])
    assert info["task"][0] in names[0::2] and info["task"][1] in names[1::2]

    started = new_processes(before)
    [process for process in started if "launch:main" in " ".join(process.cmdline())][-1].kill()
    with pytest.raises(simwire.SimwireError, match="the node was ended by a signal"):
        while True:
            envs.step([STILL] * 2)
    del envs
    gc.collect()
    wait_until(lambda: not new_processes(before))


def test_a_forked_process_is_told_to_make_its_own_env_and_leaves_this_one_alone(env):
    def child():
        with pytest.raises(simwire.UsageError, match="another process"):
            env.reset()
        env.close()

    (process := multiprocessing.get_context("fork").Process(target=child)).start()
    process.join()
    assert process.exitcode == 0 and env.reset()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"profile": "p"}, "no option 'profile'"),
        ({"task": "reach-v3", "tasks": "push-v3"}, "not both"),
        ({"num_envs": 0}, "num_envs is 0"),
        ({"autoreset_mode": "never"}, "must be next_step"),
        ({"task": "raech-v3"}, "reach-v3"),
        ({"track": "lerobot", "seed": 7}, "goal of the track's evaluation"),
    ],
)
def test_bad_usage_is_named_and_leaves_no_process(keywords, message):
    before = psutil.Process().children(recursive=True)
    with pytest.raises(simwire.UsageError, match=message):
        simwire.make_vec(**keywords)
    assert not new_processes(before)


class Predictor:
    """The interface of stable-baselines3's models. With `remembers`, it waits for the first 3 steps of an episode."""

    def __init__(self, remembers=False, length=49):
        self.observation_space, self._remembers = gymnasium.spaces.Box(-1, 1, (length,)), remembers

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        assert deterministic and observation.dtype == np.float32 and observation[..., 39].all()
        if not self._remembers:
            return np.apply_along_axis(reach, -1, observation), None
        steps = 0 if episode_start[0] else state
        return reach(observation) * (steps >= 3), steps + 1


def test_a_trained_agent_is_scored_on_the_episodes_and_observations_of_its_env(env, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def until_success(steps):
        return return_of(steps[: 1 + next(n for n, step in enumerate(steps) if step[4]["success"])])

    def waiting():
        agents = iter([lambda _: STILL] * 3 + [reach] * 497)
        return lambda seen: next(agents)(seen)

    prompt = [until_success(play(env, reach, index=n)) for n in range(3)]
    late = [until_success(play(env, waiting(), index=n)) for n in range(3)]
    with simwire.Evaluator(track=MT10["track"], tasks=MT10["task"], episodes=3, batch=2) as evaluator:
        for agent, returns in [(Predictor(), prompt), (simwire.as_policy(reach), prompt), (Predictor(True), late)]:
            result = evaluator.run(agent)
            assert [episode.total_reward for episode in result.episodes] == returns
        with pytest.raises(simwire.UsageError, match=r"shape \(89,\).* 49 values"):
            evaluator.run(Predictor(length=89))


@pytest.mark.sweep
def test_the_nodes_end_when_the_program_is_killed():
    program = "import simwire, time; env = simwire.make_env('metaworld-mt10'); print(flush=True); time.sleep(600)"
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, env=environment()) as process:
        process.stdout.readline()
        started = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert len(started) > 1
    wait_until(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in started))


@pytest.mark.sweep
@pytest.mark.filterwarnings("ignore:.*only the episodes that it scores")
@pytest.mark.parametrize(
    ("track", "task"),
    [(track, "reach-v3") for track in ("mt50", "starvla", "metaworld", "plus", "plus-privileged", "adapt")]
    + [("piper", "curling_push")],
)
def test_each_track_passes_gymnasiums_whole_check(track, task):
    with simwire.make_env(track, task, renderer="raster") as env:
        check_env(env)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("track", "task"), [("libero", "libero_goal/7"), ("piper", "curling_push"), ("adapt", "push-v3")]
)
def test_a_vector_env_of_another_family_starts_where_no_scored_episode_does(track, task, request):
    if track == "libero":
        request.getfixturevalue("installed")
    options = {"oracle": True, "renderer": "native" if track == "libero" else "raster"}
    scored = find_track(track)[1].schedule.seed
    with closing(simwire.make_vec(track, task, 2, max_steps=2, **options)) as envs:
        starts = [
            envs.reset(options={"index": 0, **seed})[1]["oracle"]["native"][0]
            for seed in ({}, {"simulator_seed": scored})
        ]
        assert not np.array_equal(*starts)
        for _ in range(4):
            assert envs.step(envs.action_space.sample())[0] in envs.observation_space


@pytest.mark.sweep
def test_works_inside_gymnasiums_worker_processes():
    envs = gymnasium.vector.AsyncVectorEnv([lambda: simwire.make_env(**MT10, terminate_on_success=True)] * 2)
    seen, _ = envs.reset(seed=0)
    for _ in range(100):
        seen, _, terminated, _, info = envs.step([reach(row) for row in seen])
        if terminated.any():
            break
    envs.close()
    assert terminated.any() and info["is_success"][terminated].all()


@pytest.mark.sweep
@pytest.mark.skipif("SB3_PYTHON" not in os.environ, reason="`just check-sb3` makes a Python with stable-baselines3")
def test_stable_baselines3_checks_trains_and_is_scored_from_a_base_install(tmp_path):
    script = REPOSITORY / "tests/check_sb3.py"
    subprocess.run([os.environ["SB3_PYTHON"], script], cwd=tmp_path, env=environment(PYTHONPATH=REPOSITORY), check=True)
