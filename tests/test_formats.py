"""What was stored in format 1 opens whole. The fixtures are never made again: a new format gets new ones.

The run is `simwire eval --policy zero --tasks reach-v3 --renderer raster --max-steps 1 --profile fixture`. The journal
is that of a node with no recorder. tests/node/families/metaworld/test_bank.py opens the bank.
In tracks-v1.tar.gz, `leaver.py` played a run on each track, and left most unfinished.
That of starvla was begun with --geometry, and taken up without.
"""

import shutil

import pytest

from tests.commands import invoke
from tests.support import REPOSITORY, simwire, summary_of

FIXTURES = REPOSITORY / "tests" / "fixtures"
SCHEDULE = ["--tasks", "reach-v3", "--renderer", "raster", "--max-steps", 1]
TRACKS = {
    "mt50": "--tasks reach-v3,push-v3",
    "starvla": "--tasks reach-v3,push-wall-v3 --episodes 2",
    "lerobot": "--tasks reach-v3 --episodes 1",
    "plus": "--tasks reach-v3,push-v3",
    "plus-privileged": "--tasks reach-v3",
    "adapt": "--tasks drawer-open-v3 --state-only-smoke",
}


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(FIXTURES / "run-v1", tmp_path / "run")


def test_a_stored_run_verifies_reports_and_exports(run):
    assert "Verified: 1 episode, 1 control, 2 PNGs, 1 video" in simwire("verify", run)
    assert "0/1 episodes succeeded" in simwire("report", run)
    assert "Exported 1 episode" in simwire("export", run)


def test_a_stored_ledger_still_holds_its_attempt_and_its_run_is_taken_up(run, home):
    shutil.copytree(FIXTURES / "ledger-v1", home / "ledger")
    (stored,) = summary_of(run)["episodes"]
    assert "Playing" not in simwire("eval", "--policy", "zero", *SCHEDULE, "--profile", "fixture", "--output-dir", run)
    (row,) = summary_of(run)["episodes"]
    assert row.items() >= {**stored, "retained": True}.items()


@pytest.mark.parametrize("track", TRACKS)
def test_a_stored_run_of_each_track_verifies_replays_reports_compares_and_is_taken_up(tmp_path, track):
    shutil.unpack_archive(FIXTURES / "tracks-v1.tar.gz", tmp_path)
    stored = tmp_path / "tracks-v1"
    run = shutil.copytree(stored / track, tmp_path / "run")
    played = [row for row in summary_of(run)["episodes"] if row["attempts"]]
    assert f"Verified: {len(played)} episode" in invoke("verify", run)
    assert f"Confirmed: {len(played)} outcome" in invoke("replay", run, "--workers", 1)
    invoke("report", run)
    invoke("verify", run)

    shutil.copy(stored / "leaver.py", tmp_path)
    options = ["--track", track, "--renderer", "raster", "--evidence", "video", *TRACKS[track].split()]
    assert "Warning" not in simwire("eval", "--policy", "leaver:Policy", *options, "--output-dir", run, cwd=tmp_path)
    summary = summary_of(run)
    assert summary["complete"] and not summary["mixed"]
    assert (run / "run.json").read_bytes() == (stored / track / "run.json").read_bytes()
    assert all(new["wall_s"] == old["wall_s"] for old, new in zip(played, summary["episodes"], strict=False))
    invoke("verify", run)
    status = 0 if len(played) == len(summary["episodes"]) else 1
    assert "0 gained, 0 lost" in invoke(
        "compare", stored / track, run, "--output-dir", tmp_path / "both", status=status
    )


def test_a_stored_journal_becomes_evidence(tmp_path):
    run = shutil.copytree(FIXTURES / "journal-v1", tmp_path / "run")
    simwire("record", run)
    assert "Verified: 1 episode, 2 controls" in simwire("verify", run)
