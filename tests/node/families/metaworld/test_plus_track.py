"""`--track plus` through the bus."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from simwire_bus.stored.layout import RunDirectory
from simwire_client import Refusal, SimwireError, pixel_to_world
from simwire_evidence.frames import stored_frames
from simwire_evidence.images import load_image
from tests.commands import invoke
from tests.plus_reference import COUNTS, begin_plus, holding, reference
from tests.support import REPOSITORY, descendants, serve, simwire, summary_of, wait_until

PLUS = ["--track", "plus", "--renderer", "raster"]
CAMERAS = ["front", "left", "right", "topview"]
STATE = {"hand_pos", "gripper_opening", "hand_target", "joint_pos", "joint_vel", "finger_pos", "last_action"}
ASIDE = [[-1, 0, 0.2, 0]] * 40


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Four episodes: a success that is kept, one that is lost, one with no action, and a long one."""
    directory = tmp_path_factory.mktemp("plus") / "run"
    solved, lost = reference("coffee-pull-v3"), reference("handle-press-v3")
    tasks = "coffee-pull-v3,handle-press-v3,window-close-v3,pick-place-v3"
    with serve(*PLUS, "--tasks", tasks, "--output-dir", directory) as node, node.actor() as agent:
        kept = [
            agent.reset(),
            agent.step(np.array(solved.actions[:-1])),
            agent.step(solved.actions[-1]),
            agent.observe(),
        ]
        with pytest.raises(Refusal) as restart:
            agent.restart()
        kept += [agent.describe(), agent.stop()]
        fleeting = [agent.reset(), agent.step(np.array(lost.actions)), agent.step(holding(lost.actions)), agent.stop()]
        idle = [agent.reset(), agent.stop()]
        long = [agent.reset(), agent.step(ASIDE), agent.step([[0, 0, 0, 7]] * 500), agent.stop()]
    rows = {row["task"]: row for row in summary_of(directory)["episodes"]}
    return SimpleNamespace(**locals())


def leaves(value, path=()):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def test_no_reply_holds_an_object_pose_a_reward_or_a_success(run):
    for replies, trace in ((run.kept, run.solved), (run.fleeting, run.lost)):
        poses = np.array(trace.observations)[:, 4:11].ravel()
        secrets = np.concatenate([poses[~np.isin(poses, [0, 1])], [reward for reward in trace.rewards if reward % 1]])
        for reply in replies:
            for path, value in leaves(reply):
                words = " ".join(path) + (value if isinstance(value, str) else "")
                assert not [word for word in ("success", "reward", "obj", "qpos", "end_reason") if word in words]
                if isinstance(value, (float, np.ndarray)) and path[-1] != "target_pos" and np.size(value) < 1000:
                    assert not np.isin(value, secrets).any(), path
            assert not reply.get("feedback")
            if "verbs" not in reply and (observation := reply.get("observation")):
                assert set(observation) == {"instruction", "images", "depth", "calibration", "state"}
                assert set(observation["state"]) == {*STATE, "target_pos"}


def test_the_last_reply_is_the_same_for_a_success_and_a_failure(run):
    won, lost = ({**replies[-1], "episode": 0, "next_seq": 0, "step": 0} for replies in (run.kept, run.fleeting))
    assert won == lost


def test_success_ends_nothing_and_the_final_state_is_graded(run):
    assert not any(reply["done"] for reply in run.kept[1:4] + run.fleeting[1:3])
    assert run.rows["coffee-pull-v3"]["success"] is True
    assert run.rows["coffee-pull-v3"]["final_state_sha256"] == run.solved.states[-1]
    assert run.rows["handle-press-v3"]["success"] is False


def test_doing_nothing_is_no_success_where_the_reset_leaves_stale_positions(run):
    env, observation = begin_plus("window-close-v3")
    assert env.evaluate_state(observation, np.zeros(4))[1]["success"]
    assert run.rows["window-close-v3"]["success"] is False


def test_observing_moves_nothing_and_there_is_no_restart(run):
    after_step, observed = (dict(leaves(reply["observation"])) for reply in run.kept[2:4])
    assert all(np.array_equal(value, observed[path]) for path, value in after_step.items())
    assert run.restart.value.code == "forbidden"


def test_there_is_no_step_limit_and_the_node_clips(run):
    assert (run.long[2]["step"], run.long[2]["done"]) == (540, False)
    assert run.long[2]["observation"]["state"]["last_action"].tolist() == [0, 0, 0, 1]
    assert run.rows["pick-place-v3"]["clipped_actions"] == 500


def test_every_delivered_observation_is_evidence_without_loss(run):
    directory, delivered = RunDirectory(run.directory), [reply["observation"] for reply in run.kept[:4]]
    folder = directory.episodes / "coffee-pull-v3-0"
    for frame, observation in zip(stored_frames(folder), delivered, strict=True):
        for camera in CAMERAS:
            assert observation["depth"][camera].shape == (240, 320)
            assert np.array_equal(load_image(directory, frame.images[camera]), observation["images"][camera])
            assert np.array_equal(load_image(directory, frame.depth[camera]), observation["depth"][camera])
        assert frame.state == {name: value.tolist() for name, value in observation["state"].items()}
    assert sorted(path.stem for path in folder.glob("*.mp4")) == CAMERAS


def test_the_run_replays_with_the_same_pixels_and_depth(run):
    output = invoke("replay", run.directory, "--pixels", "--workers", 1)
    assert "Confirmed: 4 outcomes" in output
    assert "88 of 88 pictures are identical" in output


def assert_the_puck_is_where_it_is_seen(observation):
    env, _ = begin_plus("pick-place-v3")
    for action in ASIDE:
        env.step(np.array(action, float))
    (radius, half_height, _), puck = env.model.geom("objGeom").size, env.data.geom("objGeom")
    rows, columns = np.indices((240, 320))
    for camera in CAMERAS:
        points = pixel_to_world(observation, camera, columns, rows).reshape(-1, 3)
        around = points[(np.abs(points - puck.xpos).max(axis=1) < 0.08) & (points[:, 2] > 0.005)]
        x, y, z = ((around - puck.xpos) @ puck.xmat.reshape(3, 3)).T
        off_surface = np.abs(np.maximum(np.hypot(x, y) - radius, np.abs(z) - half_height))
        assert len(around) > 20, camera
        assert off_surface.max() < 0.005, camera


@pytest.mark.sweep
def test_a_surface_seen_by_the_rasteriser_is_within_5_mm(run):
    assert_the_puck_is_where_it_is_seen(run.long[1]["observation"])


@pytest.mark.sweep
def test_a_surface_seen_by_opengl_is_within_5_mm():
    with serve("--track", "plus", "--dev", "--renderer", "native") as node, node.actor() as agent:
        agent.reset(task="pick-place-v3")
        assert_the_puck_is_where_it_is_seen(agent.step(ASIDE)["observation"])


def test_pixel_to_world_takes_one_pixel_and_names_what_is_wrong(run):
    observation = run.long[0]["observation"]
    assert pixel_to_world(observation, "topview", 79.6, 100) == pytest.approx(
        pixel_to_world(observation, "topview", [80], [100])[0]
    )
    for u, v in ((-1, 0), (320, 0), (0, 240), (np.nan, 0)):
        with pytest.raises(SimwireError, match="outside the image"):
            pixel_to_world(observation, "front", u, v)
    with pytest.raises(SimwireError, match="it has front, left, right, topview"):
        pixel_to_world(observation, "corner2", 0, 0)


@pytest.mark.sweep
def test_the_state_is_graded_when_the_wall_clock_runs_out(tmp_path):
    actions, options = reference("reach-v3").actions, ["--tasks", "reach-v3", "--episode-seconds", 3]
    with serve(*PLUS, *options, "--state-only-smoke", "--output-dir", tmp_path) as node, node.actor() as agent:
        agent.reset()
        agent.step(np.array(actions))
        (result,) = wait_until(lambda: list(filter(None, node.results())))
    assert (result.success, result.end_reason) == (True, "wall_clock")
    assert "Confirmed: 1 outcome" in invoke("replay", tmp_path)


def solved_by_the_example(directory, tasks):
    policy = ["--policy", "examples.plus_agent:Agent", "--evidence", "video"]
    simwire("eval", *PLUS, *policy, "--tasks", tasks, "--output-dir", directory, cwd=REPOSITORY)
    return [row["task"] for row in summary_of(directory)["episodes"] if row["success"]]


@pytest.mark.sweep
def test_the_example_agent_finds_and_places_a_puck(tmp_path):
    assert solved_by_the_example(tmp_path, "pick-place-v3") == ["pick-place-v3"]


@pytest.mark.sweep
def test_the_example_agent_solves_as_many_tasks_as_the_docs_say(tmp_path):
    assert len(solved_by_the_example(tmp_path, "all")) == 13


@pytest.mark.sweep
@pytest.mark.timeout(3000)
@pytest.mark.parametrize("track", ["plus", "plus-privileged"])
def test_all_50_references_through_the_bus(tmp_path, track):
    options = ["--renderer", "raster", "--evidence", "video", "--output-dir", tmp_path]
    simwire("eval", "--track", track, "--policy", "expert", *options)
    rows = summary_of(tmp_path)["episodes"]
    assert {row["task"]: row["controls"] for row in rows if row["success"]} == COUNTS
    assert all((tmp_path / row["video"]).stat().st_size for row in rows)
    assert "Confirmed: 50 outcomes" in invoke("replay", tmp_path)


@pytest.mark.sweep
@pytest.mark.timeout(3000)
def test_memory_and_journal_stay_bounded_over_20000_controls(tmp_path):
    generator, memory, journal = np.random.default_rng(0), [], []
    with serve(*PLUS, "--tasks", "push-v3", "--output-dir", tmp_path) as node, node.actor() as agent:
        agent.reset()
        processes = descendants(node.process, "launch:main") + descendants(node.process, "recorder:main")
        for _ in range(20):
            for _ in range(50):
                progress = agent.step(generator.uniform(-1, 1, (20, 4)))
            memory.append([psutil.Process(process.pid).memory_info().rss / 2**20 for process in processes])
            journal.append(sum(size_of(path) for path in tmp_path.glob("journal/*/*") if path.suffix != ".piece"))
        agent.stop()
    growth = np.max(memory[10:], axis=0) - np.max(memory[:10], axis=0)
    print(f"MiB: node and recorder {np.max(memory, axis=0)}, growth {growth}, journal {max(journal) / 2**20:.0f}")
    assert (progress["step"], len(processes)) == (20_000, 2)
    assert growth.max() < 50
    assert max(journal) < 600 * 2**20
    assert "Confirmed: 1 outcome" in invoke("replay", tmp_path)


def size_of(path):
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
