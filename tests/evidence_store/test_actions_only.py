"""`--evidence actions`: the same episodes, with only the frames that the policy saw, and only as hashes."""

import json
import shutil

import numpy as np
import pytest
from blake3 import blake3

from simwire_evidence.video import decode_video
from tests.commands import invoke
from tests.support import events_of, simwire, summary_of, write_policy

CHUNKS = """
    class Policy:
        def act(self, observation, info):
            return [[0.3, 0.8, -0.2, 0]] * 4
    """


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    options = ["--track", "lerobot", "--tasks", "reach-v3", "--episodes", 1, "--max-steps", 10, "--renderer", "raster"]
    for kind in ("video", "actions"):
        policy = write_policy(folder, CHUNKS)
        simwire("eval", "--policy", policy, *options, "--evidence", kind, "--output-dir", kind, cwd=folder)
    return folder


def test_only_the_frames_that_were_sent_are_drawn_and_they_are_the_same(runs):
    seen, whole = (events_of(runs / kind, kind="frame") for kind in ("actions", "video"))
    assert [frame["control"] for frame in seen] == [0, 4, 8, 10]
    assert [(f["images"], f["state"]) for f in seen] == [(whole[n]["images"], whole[n]["state"]) for n in (0, 4, 8, 10)]
    assert sum(event["call"] == "render" for event in events_of(runs / "actions", kind="native_start")) == 4
    lean, full = summary_of(runs / "actions"), summary_of(runs / "video")
    assert lean["protocol_id"] == full["protocol_id"]
    assert lean["episodes"][0]["final_state_sha256"] == full["episodes"][0]["final_state_sha256"]
    assert not [path for path in (runs / "actions").rglob("*") if path.suffix in (".png", ".mp4")]


def test_it_verifies_and_replays_and_a_false_hash_is_noticed(runs, tmp_path):
    assert "10 controls, 0 PNGs, 0 videos" in invoke("verify", runs / "actions")
    assert "4 of 4 pictures are identical" in invoke("replay", runs / "actions", "--pixels")
    assert "--videos all" in invoke("replay", runs / "actions", "--restore-frames", status=2)
    assert "--evidence actions" in invoke("export", runs / "actions", status=1)
    run = shutil.copytree(runs / "actions", tmp_path / "run")
    log, manifest = (run / "episodes/reach-v3-0" / name for name in ("events.jsonl", "manifest.json"))
    stated = json.loads(manifest.read_text())
    log.write_text(log.read_text().replace(events_of(run, kind="frame")[1]["images"]["corner4"]["pixels"], "0" * 64))
    manifest.write_text(json.dumps(stated | {"files": {log.name: blake3(log.read_bytes()).hexdigest()}}))
    assert "first frame 1 of corner4" in invoke("replay", run, "--pixels", status=1)


def test_the_report_draws_the_video_afterwards(runs, tmp_path):
    run = shutil.copytree(runs / "actions", tmp_path / "run")
    assert "--videos all" in (run / "report/episodes/0.js").read_text()
    assert "videos of 1 episode" in invoke("report", run, "--videos", "failed")
    (video,) = (run / "report/videos").iterdir()
    drawn, kept = ([f.to_ndarray() for f in decode_video(path, 80)] for path in (video, *runs.glob("video/*/*/*.mp4")))
    assert len(drawn) == 11 and np.array_equal(drawn, kept)
    assert video.name in (run / "report/episodes/0.js").read_text()
    assert "videos of 0 episodes" in invoke("report", run, "--videos", "all")
    invoke("verify", run)
