"""States and pixels equal those of plain Meta-World, which carries its env from episode to episode."""

from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from simwire_bus.stored.records import Slot
from simwire_bus.stored.run import Settings
from simwire_node.episode.runtime import Runtime
from simwire_node.families.metaworld.catalog import TASKS
from simwire_node.families.metaworld.goal_pool import goal_pool
from simwire_node.spec.resolve import resolve
from tests import reference
from tests.support import events_of, serve, summary_of

ONE_OF_EACH_BUCKET = ["drawer-open-v3", "basketball-v3", "pick-place-v3", "stick-push-v3"]
MARKER_REMEMBERS = ["push-v3", "push-back-v3"]


@pytest.fixture(scope="module")
def literal():
    with closing(reference.make_mt50(4042)) as vector:
        yield vector


def assert_equal_episodes(track_name, task, seed, traces):
    plan = resolve(Settings(track=track_name, tasks=task))
    with closing(Runtime(plan).open_renderer(eager=True)) as renderer:
        for episode, trace in enumerate(traces):
            simulator = plan.build(Slot(task, episode, ""), seed)
            simulator.reset()
            for _ in range(plan.track.clock.setup_controls):
                simulator.settle()
            renderer.begin(simulator, plan.cameras)
            snapshots = {}
            for moment, state in enumerate(trace.states):
                if moment:
                    assert simulator.step(trace.actions[moment - 1]).reward == trace.rewards[moment - 1]
                assert simulator.state_sha256() == state, (task, episode, moment)
                assert np.array_equal(simulator.observation, trace.observations[moment]), (task, episode, moment)
                if moment in trace.frames:
                    snapshots[moment] = renderer.capture(simulator)
            for moment, snapshot in reversed(snapshots.items()):
                (image,) = renderer.render(snapshot).images.values()
                assert np.array_equal(image, trace.frames[moment][::-1, ::-1]), (task, episode, moment)


def sampled(episode, episodes):
    return (0, -1) if episode in (0, episodes - 1) else ()


def check_goal_pool_track(vector, task, seed, episodes):
    env = reference.env_of(vector, task)
    traces = [
        reference.play_expert(env, task, reference.begin_mt50(env, seed), 400, sampled(episode, episodes))
        for episode in range(episodes)
    ]
    reference.free_renderer(env)
    assert_equal_episodes("mt50", task, seed, traces)
    return traces


def level_marker(carried, task, episode):
    """Give the goal marker its height in a fresh env (see docs/reference/tracks.md), and return how far it moved."""
    with closing(reference.make_lerobot(task)) as fresh:
        reference.begin_lerobot(fresh, episode)
        height = fresh.data.site("goal").xpos[2]
    marker = carried.data.site("goal").xpos
    moved, marker[2] = abs(height - marker[2]), height
    return moved


def check_lerobot(task, episodes):
    env, traces = reference.make_lerobot(task), []
    for episode in range(episodes):
        observation = reference.begin_lerobot(env, episode)
        if task in MARKER_REMEMBERS:
            level_marker(env, task, episode)
        traces.append(reference.play_expert(env, task, observation, 500, sampled(episode, episodes)))
    reference.free_renderer(env)
    assert_equal_episodes("lerobot", task, 1000, traces)


@pytest.mark.parametrize("task", ONE_OF_EACH_BUCKET)
def test_mt50_and_starvla_equal_the_literal_construction(literal, task):
    check_goal_pool_track(literal, task, 4042, episodes=3)


@pytest.mark.parametrize("task", ONE_OF_EACH_BUCKET[::2])
def test_lerobot_equals_its_own_env_with_the_moved_camera(task):
    check_lerobot(task, episodes=3)


@pytest.mark.parametrize("task", [MARKER_REMEMBERS[0], pytest.param(MARKER_REMEMBERS[1], marks=pytest.mark.sweep)])
def test_a_carried_env_draws_its_first_marker_at_a_height_left_by_the_last_episode(task):
    with closing(reference.make_lerobot(task)) as env:
        observation = reference.begin_lerobot(env, 0)
        assert level_marker(env, task, 0) == 0
        reference.play_expert(env, task, observation, 500)
        reference.begin_lerobot(env, 1)
        assert level_marker(env, task, 1) > 0
    check_lerobot(task, episodes=2)


def test_the_cached_pool_has_the_2500_native_goals(literal):
    pool = goal_pool("MT50", 4042)
    for task in TASKS:
        env, probe = reference.env_of(literal, task), []
        before = env.unwrapped._last_rand_vec
        for native in env.get_wrapper_attr("tasks"):
            env.unwrapped.set_task(native)
            probe.append(env.unwrapped._last_rand_vec.tolist())
        env.unwrapped._last_rand_vec = before
        assert pool[task] == probe


def test_starvla_draws_the_published_pool_indices():
    plan, pool = resolve(Settings(track="starvla")), goal_pool("MT50", 4042)["reach-v3"]
    simulators = [plan.build(Slot("reach-v3", episode, ""), 4042) for episode in range(10)]
    assert [pool.index(simulator.reset()["goal"]) for simulator in simulators] == [40, 4, 18, 23, 1, 9, 44, 33, 4, 1]


@pytest.mark.parametrize(
    ("task", "orientation", "construction"),
    [
        ("reach-v3", "rot180", "cached"),
        ("push-v3", "native", "cached"),
        pytest.param("sweep-v3", "rot180", "literal", marks=pytest.mark.sweep),
    ],
)
def test_policy_and_evidence_get_the_native_pixels_over_the_bus(literal, tmp_path, task, orientation, construction):
    env = reference.env_of(literal, task)
    trace = reference.play_expert(env, task, reference.begin_mt50(env, 4042), 4, range(5))
    reference.free_renderer(env)
    expected = [frame[::-1, ::-1] if orientation == "rot180" else frame for frame in trace.frames.values()]

    options = ["--tasks", task, "--image-orientation", orientation, "--construction", construction]
    with serve(*options, "--output-dir", tmp_path) as node, node.actor() as actor:
        assert np.array_equal(actor.reset()["observation"]["images"]["corner2"], expected[0])
        assert np.array_equal(actor.step(np.array(trace.actions))["observation"]["images"]["corner2"], expected[4])
        actor.stop()

    digests = [event["images"]["corner2"]["png"] for event in events_of(tmp_path, f"{task}-0", "frame")]
    stored = [np.asarray(Image.open(tmp_path / "frames" / digest[:2] / f"{digest}.png")) for digest in digests]
    assert np.array_equal(stored, expected)
    assert summary_of(tmp_path)["episodes"][0]["final_state_sha256"] == trace.states[-1]
    provenance = events_of(tmp_path, f"{task}-0")[0]["provenance"]
    assert (provenance["construction"], provenance["orientation"]["name"]) == (construction, orientation)
    assert provenance["renderer"]["gl"]["vendor"] and provenance["renderer"]["gl"]["renderer"]


@pytest.mark.sweep
@pytest.mark.timeout(3600)
@pytest.mark.parametrize(("seed", "episodes"), [(4042, 10), (7, 1)])
def test_every_task_equals_the_literal_construction(seed, episodes):
    with closing(reference.make_mt50(seed)) as vector:
        traces = {task: check_goal_pool_track(vector, task, seed, episodes) for task in TASKS}
    if seed == 4042:
        first, every = [each[0] for each in traces.values()], [trace for each in traces.values() for trace in each]
        assert (sum(t.success for t in first), sum(len(t.actions) for t in first)) == (48, 4225)
        assert (sum(t.success for t in every), sum(len(t.actions) for t in every)) == (490, 40545)


@pytest.mark.sweep
@pytest.mark.parametrize("task", TASKS)
def test_every_task_equals_lerobots_env(task):
    check_lerobot(task, episodes=4)
