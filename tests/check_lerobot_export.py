"""Load an export with the real lerobot package, and compare it with the run that it was made from.

    LEROBOT_PYTHON tests/check_lerobot_export.py RUN DATASET FOR_MERGING

lerobot conflicts with simwire's pins, so this runs in its own environment and imports nothing of simwire.
RUN must have its PNGs. FOR_MERGING is its export with `--image-key observation.images.image`, which is merged with an
episode that LeRobot's own simulator records.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = "1"  # a dataset that lerobot cannot read must fail, and not be looked for on the Hub

import numpy as np
from lerobot.configs import RGBEncoderConfig
from lerobot.datasets import LeRobotDataset, merge_datasets
from lerobot.envs import make_env_config
from lerobot.robots.sim_robot import SimRobot, SimRobotConfig
from lerobot.utils.feature_utils import build_dataset_frame, hw_to_dataset_features
from PIL import Image

MEAN_ERROR = 3.0
"""Of 255. H.264 is lossy, so a frame must also be nearer to its own PNG than to those before and after it."""


def require(condition, problem):
    if not condition:
        sys.exit(f"FAILED: {problem}")


def recorded(run, origin):
    """The frames by control, and the actions, after the last reset."""
    rows = json.loads((run / "summary.json").read_text())["episodes"]
    row = next(row for row in rows if (row["task"], row["episode"]) == (origin["task"], origin["episode"]))
    frames, controls = {}, []
    for event in map(json.loads, (run / row["evidence"] / "events.jsonl").read_text().splitlines()):
        if event["kind"] == "frame":
            frames[event["control"]] = event
        elif event["kind"] == "native_start" and event["call"] == "reset":
            frames, controls = {}, []
        elif event["kind"] == "native_start" and event["call"] == "control":
            controls.append(event)
    return frames, controls


def check_row(run, item, frames, control, where):
    """Returns the largest mean error of the row's images."""
    before = control["control"] - 1
    require(np.array_equal(item["action"].numpy(), np.float32(control["action"])), f"{where}: the action differs")
    require(item["task"] == frames[before]["instruction"], f"{where}: the instruction differs")
    cameras, worst = frames[before]["images"], 0.0
    for camera in cameras:
        key = "observation.image" if len(cameras) == 1 else f"observation.images.{camera}"
        loaded, errors = item[key].permute(1, 2, 0).numpy() * 255, {}
        for near in {before - 1, before, before + 1} & set(frames):
            digest = frames[near]["images"][camera]["png"]
            errors[near] = loaded - np.asarray(Image.open(run / "frames" / digest[:2] / f"{digest}.png"))
        worst = max(worst, np.abs(errors[before]).mean())
        require(worst < MEAN_ERROR, f"{where}: {camera} is off by {worst:.1f} of 255")
        squares = {near: np.square(error).mean() for near, error in errors.items()}
        require(squares[before] == min(squares.values()), f"{where}: {camera} shows a neighbouring frame")
    return worst


def record_in_lerobot(root):
    """A few steps of LeRobot's Meta-World, with the features and the robot type that lerobot-record gives it."""
    robot = SimRobot(SimRobotConfig(env=make_env_config("metaworld", task="reach-v3")))
    robot.connect()
    features = hw_to_dataset_features(robot.action_features, "action")
    features |= hw_to_dataset_features(robot.observation_features, "observation")
    dataset = LeRobotDataset.create(
        "local/theirs",
        int(robot.descriptor.fps),
        features=features,
        root=root,
        robot_type=robot.robot_type,
        rgb_encoder=RGBEncoderConfig(vcodec="h264"),
    )
    for _ in range(5):
        seen = build_dataset_frame(features, robot.get_observation(), "observation")
        sent = build_dataset_frame(features, robot.send_action(dict.fromkeys(robot.action_features, 0.5)), "action")
        dataset.add_frame({**seen, **sent, "task": robot.latest.task[0]})
    dataset.save_episode()
    dataset.finalize()
    robot.disconnect()
    return LeRobotDataset("local/theirs", root=root, video_backend="pyav")


def check_merging(root, scratch):
    ours, theirs = (
        LeRobotDataset("local/export", root=root, video_backend="pyav"),
        record_in_lerobot(scratch / "theirs"),
    )
    for name, parts in {"ours-first": [ours, theirs], "theirs-first": [theirs, ours]}.items():
        merge_datasets(parts, f"local/{name}", scratch / name, concatenate_videos=False)
        merged, offset = LeRobotDataset(f"local/{name}", root=scratch / name, video_backend="pyav"), 0
        require(len(merged) == len(ours) + len(theirs), f"{name}: the merged dataset has {len(merged)} rows")
        for part in parts:
            for row in (0, len(part) - 1):
                before, after = part[row], merged[offset + row]
                for key in ("action", "observation.state", "observation.images.image", "task"):
                    require(np.array_equal(before[key], after[key]), f"{name}: merging changed {key} of row {row}")
            offset += len(part)
    print(f"It merges, in either order, with an episode that LeRobot's simulator recorded as {theirs.meta.robot_type}.")


def main(run, root, for_merging):
    origins = json.loads((root / "meta/simwire.json").read_text())["episodes"]
    dataset = LeRobotDataset("local/export", root=root, video_backend="pyav")
    require(dataset.num_episodes == len(origins), "the number of episodes differs")
    require(set(dataset.features) == set(dataset.meta.stats), "a feature has no statistics")
    worst = 0.0
    for index, origin in enumerate(origins):
        frames, controls = recorded(run, origin)
        episode = dataset.meta.episodes[index]
        first, end = episode["dataset_from_index"], episode["dataset_to_index"]
        require(end - first == len(controls), f"episode {index} has {end - first} rows, not {len(controls)}")
        for row in (0, len(controls) - 1):
            where = f"episode {index}, row {row}"
            worst = max(worst, check_row(run, dataset[first + row], frames, controls[row], where))
    last = len(origins) - 1
    chunked = LeRobotDataset(
        "local/export", root=root, episodes=[last], delta_timestamps={"action": [0, 1 / 80]}, video_backend="pyav"
    )
    require(chunked[len(chunked) - 1]["action_is_pad"].tolist() == [False, True], "a chunk runs past the episode")
    print(
        f"lerobot loads {dataset.num_episodes} episodes and {dataset.num_frames} frames: {', '.join(dataset.features)}"
    )
    print(f"First and last rows match the run. Their images are off by at most {worst:.2f} of 255 on average.")
    with tempfile.TemporaryDirectory() as scratch:
        check_merging(for_merging, Path(scratch))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
