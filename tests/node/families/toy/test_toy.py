"""A family that simwire has never heard of, with other actions, rates and buckets, goes through every command."""

import json
import os

import av
import pytest

from tests.harness.report.helpers import read_csv
from tests.support import REPOSITORY, simwire, summary_of

TOYS = {
    "SIMWIRE_FAMILIES": "tests.node.families.toy",
    "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(REPOSITORY)])),
}


def evaluate(folder, policy, *options):
    return simwire("eval", "--track", "toy", "--policy", policy, *options, "--output-dir", folder, env=TOYS)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toys")
    evaluate(folder / "quick", "expert", "--renderer", "raster")
    slow = ["--policy-args", '{"speed": 0.25}', "--oracle", "--renderer", "raster"]
    assert "Points" in evaluate(folder / "slow", "tests.node.families.toy.simulator:Homing", *slow)
    return folder


def test_the_run_states_its_own_actions_rates_buckets_and_points(runs):
    run, summary = json.loads((runs / "slow/run.json").read_text()), summary_of(runs / "slow")
    assert (run["actions"]["hz"], run["task_actions"]["hover"]["columns"]) == (20, ["east", "north", "up"])
    assert (list(summary["buckets"]), summary["score"], summary_of(runs / "quick")["score"]) == (
        ["near", "far"],
        0.5,
        1,
    )
    assert summary["tasks"]["cross"]["points"] == pytest.approx(100 * 0.3 / 0.7, abs=0.01)
    assert summary["overall"]["rate"]["clusters"] == 6
    for task, hz in (("cross", 20), ("hover", 10)):
        with av.open(str(runs / f"slow/episodes/{task}-0/above.mp4")) as video:
            assert (video.streams.video[0].average_rate, video.streams.video[0].frames) == (hz, 13)


def test_it_verifies_reports_and_compares_where_its_family_is_not_installed(runs):
    assert "Verified: 6 episodes" in simwire("verify", runs / "slow")
    assert "toys: 3 tasks with 2 episodes each" in simwire("report", runs / "slow")
    assert read_csv(runs / "slow/report/tasks.csv")[1]["points"] == "42.9"
    assert "B minus A: +50.0 points" in simwire("compare", runs / "slow", runs / "quick", cwd=runs)
    assert "unknown track 'toy'" in simwire("replay", runs / "slow", status=2)


def test_it_replays_with_its_pixels(runs):
    output = simwire("replay", runs / "slow", "--pixels", "--workers", 1, env=TOYS)
    assert "Confirmed: 6 outcomes" in output and "78 of 78 pictures are identical" in output


def test_it_exports_under_its_own_names(tmp_path):
    evaluate(tmp_path / "run", "random", "--tasks", "near", "--seed", 1)
    simwire("export", tmp_path / "run", "--privileged", env=TOYS)
    info = json.loads((tmp_path / "run-lerobot/meta/info.json").read_text())
    assert (info["robot_type"], info["fps"], info["features"]["action"]["names"]) == ("puck", 20, ["east", "north"])
    assert info["features"]["observation.environment_state"]["shape"] == [6]
