"""What each format stored opens whole. The fixtures are never made again: a new format gets new ones.

The run is `simwire eval --policy zero --tasks reach-v3 --renderer raster --max-steps 1 --profile fixture`. The journal
is that of a node with no recorder. tests/node/families/metaworld/test_bank.py opens the bank.
In tracks-v1.tar.gz, `leaver.py` played a run on each track, and left most unfinished.
That of starvla was begun with --geometry, and taken up without.

runs-v2.tar.gz has format 2, from a `leaver.py` of its own. `merged` is two shards, with a continued episode.
`conditions` has a delay, perturbations and other cameras, and `piper` has two arms, rounds and points.
`compared` is the comparison of `conditions` with `clean`.
"""

import shutil

import pytest

import simwire as api
from simwire_bus.stored.comparison import PairedComparison, StoredComparison
from simwire_bus.stored.versioned import read_record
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
    assert "Exported 1 episode" in simwire("export", run, "--scored-goals")


def test_a_stored_ledger_still_holds_its_attempt_and_its_run_is_taken_up(run, home):
    shutil.copytree(FIXTURES / "ledger-v1", home / "ledger")
    (stored,) = summary_of(run)["episodes"]
    command = ["eval", "--policy", "zero", *SCHEDULE, "--profile", "fixture", "--output-dir", run, "--continue"]
    assert "Playing" not in simwire(*command)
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
    options = ["--track", track, "--renderer", "raster", "--evidence", "video", "--continue", *TRACKS[track].split()]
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


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    shutil.unpack_archive(FIXTURES / "runs-v2.tar.gz", folder := tmp_path_factory.mktemp("formats"))
    return folder / "runs-v2"


@pytest.mark.parametrize(("name", "count"), [("merged", 2), ("conditions", 1), ("metaworld", 1), ("piper", 1)])
def test_a_run_of_format_2_verifies_replays_reports_and_loads(second, name, count):
    assert f"Verified: {count} episode" in invoke("verify", second / name)
    assert f"Confirmed: {count} outcome" in invoke("replay", second / name, "--workers", 1)
    invoke("report", second / name)
    stored = [(row["task"], row["controls"], row["points"]) for row in summary_of(second / name)["episodes"]]
    assert [(each.task, each.controls, each.points) for each in api.load(second / name).episodes] == stored


def test_a_stored_comparison_is_the_one_that_its_runs_give_today(second, tmp_path):
    invoke("compare", second / "clean", second / "conditions", "--output-dir", tmp_path)
    old, new = (read_record(each / "compare/runs.json", StoredComparison) for each in (second / "compared", tmp_path))
    for before, now in zip(old.rows, new.rows, strict=True):
        assert (before.label.replace("no...", "nois…"), before.difference) == (now.label, now.difference)
    assert read_record(second / "compared/compare/compare.json", PairedComparison).format_version == 1
