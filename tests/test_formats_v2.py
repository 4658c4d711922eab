"""Format 2 on each track and under each condition. tracks-v2.tar.xz is never made again.

Its `player.py` played the runs under `raster`, and they have the pages and tables that were written with them.
`plus`, `plus-broken` and `plus-privileged` are of tasks whose first frame was drawn from out-of-date poses.
`plus-broken` and `scored` ended in a policy error after one control, and `ledger` is that of `scored`.
`journal` was left by a node with no recorder. `clean` is the twin of `cameras`, and `measured` that of `looks`.
"""

import shutil

import pytest

import simwire as api
from tests.commands import invoke
from tests.support import REPOSITORY, simwire, summary_of

EPISODES = {
    "mt50": 1,
    "lerobot": 6,
    "metaworld-mt10": 2,
    "plus": 1,
    "plus-privileged": 1,
    "adapt": 2,
    "measured": 1,
    "looks": 1,
    "cameras": 1,
}
BROKEN = {"scored": "--tasks reach-v3 --profile fixture", "plus-broken": "--track plus --tasks window-open-v3"}


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(REPOSITORY / "tests" / "fixtures" / "tracks-v2.tar.xz", tmp_path)
    return tmp_path / "tracks-v2"


@pytest.mark.parametrize(("name", "count"), EPISODES.items())
def test_a_run_verifies_replays_to_the_pixel_reports_and_loads(stored, name, count):
    run, rows = stored / name, summary_of(stored / name)["episodes"]
    assert f"Verified: {count} episode" in invoke("verify", run)
    pixels = [] if name == "metaworld-mt10" else ["--pixels"]
    assert f"Confirmed: {count} outcome" in invoke("replay", run, "--workers", 1, *pixels)
    loaded = [(each.task, each.controls, each.success) for each in api.load(run).episodes]
    assert loaded == [(row["task"], row["controls"], row["success"]) for row in rows]
    invoke("report", run)
    invoke("verify", run)


def test_a_run_whose_task_has_changed_verifies_and_reports_and_its_replay_names_the_release(stored):
    run = stored / "piper-looks"
    assert "Verified: 1 episode" in invoke("verify", run)
    said = " ".join(invoke("replay", run, "--workers", 1, status=1).split())
    assert "conveyor_grasp has changed" in said and "use simwire 9c717e3" in said
    invoke("report", run)
    assert [each.controls for each in api.load(run).episodes] == [2]


@pytest.mark.parametrize(("first", "second"), [("clean", "cameras"), ("measured", "looks"), ("lerobot", "copy")])
def test_runs_compare(stored, tmp_path, first, second):
    shutil.copytree(stored / first, stored / "copy")
    said = invoke("compare", stored / first, stored / second, "--output-dir", tmp_path / "both")
    assert "B: success rate 0.0%" in said and ("This compares conditions" in said) == (second != "copy")


@pytest.mark.parametrize("name", BROKEN)
def test_an_episode_that_broke_is_continued(stored, home, name):
    shutil.copytree(stored / "ledger", home / "ledger")
    run, options = stored / name, ["--renderer", "raster", "--evidence", "actions", *BROKEN[name].split()]
    simwire("eval", "--policy", "player:Policy", *options, "--output-dir", run, "--continue", cwd=stored)
    summary = summary_of(run)
    assert summary["complete"] and [row["controls"] for row in summary["episodes"]] == [2]
    invoke("verify", run)
    assert "Confirmed: 1 outcome" in invoke("replay", run, "--workers", 1, "--pixels")


def test_the_frames_of_an_earlier_version_of_a_track_are_restored(stored, tmp_path):
    invoke("replay", stored / "plus", "--restore-frames", "--workers", 1, "--output-dir", tmp_path / "whole")
    assert "Verified: 1 episode" in invoke("verify", tmp_path / "whole")
    assert len(list((tmp_path / "whole").rglob("*.png"))) > 8


def test_a_journal_becomes_evidence(stored):
    simwire("record", stored / "journal")
    said = invoke("replay", stored / "journal", "--workers", 1, "--pixels", status=1)  # the run has no summary
    assert "Confirmed: 1 outcome" in said and "6 of 6 pictures are identical" in said
