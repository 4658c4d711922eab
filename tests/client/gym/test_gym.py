"""The Gymnasium envs, on real development nodes."""

from contextlib import ExitStack

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence

from simwire_client import SimwireError
from tests.support import QUICK, TOKEN, events_of, serve, simwire

ID = "simwire_client.gym:simwire/Node-v0"
# lerobot needs no pool of goals, which takes long to draw for each seed.
DEV = ["--dev", "--track", "lerobot", "--tasks", "reach-v3", "--renderer", "raster", "--max-steps", "60"]
STILL = np.zeros(4, np.float32)


@pytest.fixture(scope="module")
def node():
    with serve(*DEV, "--oracle") as served:
        yield served


@pytest.fixture(scope="module")
def other():
    with serve(*DEV) as served:
        yield served


def play(env, policy):
    _, info = env.reset(options={"index": 0})
    rewards, terminated, truncated = [], False, False
    while not (terminated or truncated):
        _, reward, terminated, truncated, info = env.step(policy(info))
        rewards.append(reward)
    return rewards, (terminated, truncated), info


def reach(info):
    native = info["oracle"]["native"]
    return np.append(20 * (native[-3:] - native[:3]), 0)  # far out of range at first


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_passes_check_env_without_the_token(other):
    with gymnasium.make(ID, endpoint=other.endpoint, key=other.key, render_mode="rgb_array") as env:
        check_env(env.unwrapped)


@pytest.mark.filterwarnings("ignore:.*infinity", "ignore:.*only the episodes that it scores")
@pytest.mark.parametrize("track", ["plus", pytest.param("plus-privileged", marks=pytest.mark.sweep)])
def test_passes_check_env_with_the_token_and_with_depth_and_state(track):
    with serve(*DEV, "--track", track) as node, ExitStack() as cleanup:
        with pytest.warns(UserWarning, match="only the episodes that it scores"):
            env = cleanup.enter_context(gymnasium.make(ID, endpoint=node.endpoint, key=TOKEN))
        check_env(env.unwrapped, skip_render_check=True)
        assert set(env.observation_space) == ({"images", "depth", "state"} if track == "plus" else {"state"})


def test_the_token_gets_reward_and_success(node, monkeypatch):
    monkeypatch.setenv("RSI_SIM_SERVER_TOKEN", TOKEN)
    with gymnasium.make(ID, endpoint=node.endpoint) as env:
        rewards, end, info = play(env, reach)
        assert (len(rewards), end, info["success"], info["is_success"]) == (60, (False, True), True, True)
    with gymnasium.make(ID, endpoint=node.endpoint, terminate_on_success=True) as env:
        rewards, end, info = play(env, reach)
        assert (end, info["success"], info["has_reward"]) == ((True, False), True, True)
        assert 0 < rewards[0] < rewards[-1]
        rewards, end, info = play(env, lambda _: STILL)
        assert (len(rewards), end, info["success"]) == (60, (False, True), False)
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(STILL)


def test_the_goals_are_those_of_the_training_seed_unless_another_is_named(node):
    def goal(**seed):
        with gymnasium.make(ID, endpoint=node.endpoint, key=node.key, **seed) as env:
            return env.reset(options={"index": 0})[1]["oracle"]["native"][-3:].tolist()

    with node.actor() as client:
        scored = client.reset()["observation"]["oracle"]["native"][-3:].tolist()
    assert goal() == goal(simulator_seed=2000) != scored == goal(simulator_seed=1000)


def test_an_actor_key_gets_neither(node):
    with gymnasium.make(ID, endpoint=node.endpoint, key=node.key, terminate_on_success=True) as env:
        rewards, end, info = play(env, reach)
        assert (set(rewards), end, info["has_reward"], "success" in info) == ({0.0}, (True, False), False, False)
        assert play(env, lambda _: STILL)[1] == (False, True)


@pytest.mark.parametrize("mode", gymnasium.vector.AutoresetMode)
def test_the_vector_env_matches_gymnasiums_own_over_single_envs(node, other, mode):
    endpoints, tasks = [node.endpoint, other.endpoint], ["reach-v3", "push-v3"]

    def trace(envs):
        envs.action_space.seed(1)
        steps = [envs.reset(seed=5), *(envs.step(envs.action_space.sample()) for _ in range(60))]
        if mode is gymnasium.vector.AutoresetMode.DISABLED:
            steps += [envs.reset(options={"reset_mask": np.array(mask)}) for mask in ([True, False], [False, True])]
        steps += [envs.step(envs.action_space.sample()) for _ in range(2)]
        envs.close()
        assert steps[-1][0] in envs.observation_space and steps[60][3].all()
        return steps[:2] + steps[60:]

    ours = trace(gymnasium.make_vec(ID, 2, endpoints=endpoints, key=TOKEN, task=tasks, autoreset_mode=mode))
    singles = [lambda i=i: gymnasium.make(ID, endpoint=endpoints[i], key=TOKEN, task=tasks[i]) for i in range(2)]
    assert data_equivalence(ours, trace(gymnasium.vector.SyncVectorEnv(singles, autoreset_mode=mode)), exact=True)


def test_misuse_is_named(node):
    with pytest.raises(SimwireError, match="a node of its own"):
        gymnasium.make_vec(ID, 2, endpoints=[node.endpoint] * 2, key=TOKEN)
    with gymnasium.make(ID, endpoint=node.endpoint, key=TOKEN) as env, node.actor() as intruder:
        with pytest.raises(SimwireError, match="no option 'seed'"):
            env.reset(options={"seed": 1})
        env.reset()
        with pytest.raises(SimwireError, match="finite"):
            env.step(STILL + np.nan)
        intruder.reset()
        with pytest.raises(SimwireError, match="another client"):
            env.step(STILL)


def test_a_scheduled_node_is_refused_and_spends_nothing(tmp_path):
    with serve(*QUICK, "--profile", "p", "--output-dir", tmp_path) as node:
        with pytest.raises(SimwireError, match="--dev"):
            gymnasium.make(ID, endpoint=node.endpoint, key=node.key)
        with node.actor() as client, pytest.raises(SimwireError, match="the schedule is fixed"):
            client._begin_reset(play_on=True)()
        assert node.results() == []


@pytest.mark.sweep
def test_a_recorded_episode_that_played_on_verifies_and_replays(tmp_path):
    recorded = [*DEV, "--oracle", "--evidence", "actions", "--output-dir", tmp_path]
    with serve(*recorded) as node, gymnasium.make(ID, endpoint=node.endpoint, key=TOKEN) as env:
        play(env, reach)
    result = events_of(tmp_path)[-1]["result"]
    assert (result["success"], result["end_reason"], result["counters"]["controls"]) == (True, "horizon", 60)
    simwire("verify", tmp_path)
    simwire("replay", tmp_path)
