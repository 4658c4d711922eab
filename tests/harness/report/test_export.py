import json
import shutil

import av
import numpy as np
import pandas as pd
import pytest

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.layout import RunDirectory
from simwire_harness.export import Export
from simwire_node.families.metaworld.catalog import TASKS
from tests.harness.report.helpers import controls_of, fingerprint, nearest, recorded_pictures
from tests.support import events_of, simwire, summary_of

BOOKKEEPING = {"timestamp", "frame_index", "episode_index", "index", "task_index"}


def export(run, folder, successes_only=False, privileged=False, image_key=None, scored_goals=True):
    job = Export(successes_only, privileged, image_key, scored_goals)
    job.write(RunDirectory(run), folder)
    return job


def meta(dataset, name):
    return json.loads((dataset / f"meta/{name}.json").read_text())


def rows_of(dataset):
    return pd.read_parquet(dataset / "data/chunk-000/file-000.parquet")


def video_of(dataset, episode, key="observation.image"):
    with av.open(str(dataset / f"videos/{key}/chunk-000/file-{episode:03d}.mp4")) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


@pytest.fixture(scope="module")
def dataset(half_solved, tmp_path_factory):
    folder, before = tmp_path_factory.mktemp("export") / "dataset", fingerprint(half_solved)
    said = simwire("export", half_solved, "--format", "LeRobot", "--scored-goals", "--output-dir", folder)
    assert "Exported 4 episodes" in said and "the goals of 4 episodes" in said and "--seed 2000" in said
    assert fingerprint(half_solved) == before
    return folder


def test_scored_goals_are_refused_with_the_way_to_training_data(broken, searched, tmp_path):
    for run, advice in ((broken, "with --seed 2000"), (searched, "has no other goals")):
        with pytest.raises(UsageError, match=f"{advice}.*pass --scored-goals"):
            export(run, tmp_path / "dataset", scored_goals=False)
        assert not list(tmp_path.iterdir())


def test_each_row_has_the_recorded_action_and_its_instruction(dataset, half_solved):
    rows, tasks = rows_of(dataset), pd.read_parquet(dataset / "meta/tasks.parquet")
    episodes = pd.read_parquet(dataset / "meta/episodes/chunk-000/file-000.parquet")
    assert rows["index"].tolist() == list(range(meta(dataset, "info")["total_frames"]))
    for index, played in enumerate(summary_of(half_solved)["episodes"]):
        part = rows[episodes.dataset_from_index[index] : episodes.dataset_to_index[index]]
        recorded = controls_of(half_solved, f"{played['task']}-{played['episode']}")
        assert np.stack(part.action).tolist() == [event["action"] for event in recorded]
        assert set(part.episode_index) == {index}
        assert set(tasks.index[part.task_index]) == {TASKS[played["task"]].instruction}


def test_a_row_has_the_frame_from_before_its_action(dataset, solved):
    """This run kept only video. The other played the same episode, and has its PNGs."""
    video, pictures = video_of(dataset, 1), recorded_pictures(solved, "reach-v3-1")
    timestamps = rows_of(dataset).query("episode_index == 1").timestamp.tolist()
    assert [time for time, _ in video] == pytest.approx(timestamps, abs=1e-5)
    assert [nearest(video[t][1], pictures) for t in (0, 20, -1)] == [0, 20, len(pictures) - 2]


def test_privileged_fields_are_left_out_even_from_an_oracle_run(dataset):
    assert set(rows_of(dataset)) == BOOKKEEPING | {"action"}
    assert set(meta(dataset, "info")["features"]) == BOOKKEEPING | {"action", "observation.image"}


def test_privileged_fields_come_when_asked_and_failures_go(half_solved, tmp_path):
    job = export(half_solved, tmp_path, successes_only=True, privileged=True)
    assert job.left_out == {"they did not succeed": ["push-v3-0", "push-v3-1"]}
    rows = rows_of(tmp_path).query("episode_index == 1")
    rewards = [event["reward"] for event in controls_of(half_solved, "reach-v3-1", "native_end")]
    assert rows["next.reward"].tolist() == pytest.approx(rewards)
    assert rows["next.success"].tolist() == [False] * (len(rows) - 1) + [True]
    native, actions = np.stack(rows["observation.environment_state"]), np.stack(rows.action)
    assert np.array_equal(np.stack(rows["observation.state"]), native[:, :4])
    # Meta-World's scripted reach is 5 times the way from the hand to the goal.
    assert np.clip(5 * (native[:, -3:] - native[:, :3]), -1, 1) == pytest.approx(actions[:, :3], abs=1e-5)


def test_a_tracks_state_and_statistics_are_exported_and_an_error_is_not(broken, tmp_path):
    assert export(broken, tmp_path).left_out == {"they have no outcome": ["reach-v3-1"]}
    seen = np.float32([frame["state"]["agent_pos"] for frame in events_of(broken, kind="frame")])[:-1]
    assert np.array_equal(np.stack(rows_of(tmp_path)["observation.state"]), seen)
    stats, pixels = meta(tmp_path, "stats"), np.stack(recorded_pictures(broken, "reach-v3-0", "corner4")[:-1]) / 255
    assert stats["action"]["mean"] == pytest.approx([0.5, -0.25, 0.25, 1])
    for name in ("mean", "std"):
        expected = getattr(pixels, name)((0, 1, 2)).reshape(3, 1, 1)
        assert np.array(stats["observation.image"][name]) == pytest.approx(expected, abs=0.005)


@pytest.mark.sweep
def test_the_recipe_has_other_goals_than_the_evaluation_and_the_names_of_lerobots_simulator(broken, tmp_path):
    run, key = tmp_path / "run", "observation.images.image"
    recipe = ["--track", "lerobot", "--seed", 2000, "--policy", "expert", "--tasks", "reach-v3", "--episodes", 1]
    simwire("eval", *recipe, "--renderer", "raster", "--max-steps", 3, "--output-dir", run)
    assert not export(run, tmp_path / "new", privileged=True, image_key=key, scored_goals=False).warnings
    assert export(broken, tmp_path / "own", privileged=True).warnings
    new, own = (rows_of(tmp_path / name)["observation.environment_state"][0][-3:] for name in ("new", "own"))
    assert not np.array_equal(new, own)
    info = meta(tmp_path / "new", "info")
    assert (info["robot_type"], info["fps"], len(video_of(tmp_path / "new", 0, key))) == ("sawyer", 80, 3)
    assert info["features"]["action"]["names"] == ["eef.delta.x", "eef.delta.y", "eef.delta.z", "gripper.command"]
    assert info["features"]["observation.state"]["names"] == ["eef.x", "eef.y", "eef.z", "gripper.opening"]
    assert meta(tmp_path / "new", "simwire")["protocol_id"].endswith("+seed2000")


def test_an_image_key_must_be_one_and_have_one_camera_to_name(broken, searched, tmp_path):
    for run, key in ((broken, "../image"), (searched, "observation.image")):
        with pytest.raises(UsageError, match="--image-key"):
            export(run, tmp_path, image_key=key)


def test_only_the_trajectory_after_a_restart_is_exported_without_a_controls_state(searched, tmp_path):
    export(searched, tmp_path)
    rows, pictures = rows_of(tmp_path), recorded_pictures(searched, "reach-v3-0", "front")
    assert np.stack(rows.action).tolist() == [[1, 0, 0, 0]] * 2
    assert set(rows) == BOOKKEEPING | {"action"}
    assert [nearest(picture, pictures) for _, picture in video_of(tmp_path, 0, "observation.images.front")] == [1, 2]


def test_nothing_to_export_says_why_and_leaves_nothing(broken, tmp_path):
    with pytest.raises(SimwireError, match="1 because they did not succeed; 1 because they have no outcome"):
        export(broken, tmp_path / "dataset", successes_only=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("pattern", ["episodes/reach-v3-0/events.jsonl", "frames/*/*.png"])
def test_changed_evidence_is_refused(broken, copy, tmp_path, pattern):
    run = copy(broken)
    for path in run.glob(pattern):
        path.write_bytes(path.read_bytes().replace(b"0.5", b"0.6") + b" ")
    with pytest.raises(SimwireError, match="does not match"):
        export(run, tmp_path / "dataset")
    assert list(tmp_path.iterdir()) == [run]


def test_a_folder_in_use_is_not_overwritten(broken, tmp_path):
    shutil.copy(broken / "run.json", tmp_path)
    with pytest.raises(UsageError, match="is not empty"):
        export(broken, tmp_path)
    assert len(list(tmp_path.iterdir())) == 1


def test_an_empty_folder_is_filled_and_not_replaced(broken, tmp_path):
    before = tmp_path.stat().st_ino
    export(broken, tmp_path)
    assert (tmp_path.stat().st_ino, sorted(path.name for path in tmp_path.iterdir())) == (
        before,
        ["data", "meta", "videos"],
    )
