"""What was stored in format 1 opens whole. The fixtures are never made again: a new format gets new ones.

The run is `simwire eval --policy zero --tasks reach-v3 --renderer raster --max-steps 1 --profile fixture`. The journal
is that of a node with no recorder. tests/node/test_bank.py opens the bank.
"""

import shutil

import pytest

from tests.support import REPOSITORY, simwire, summary_of

FIXTURES = REPOSITORY / "tests" / "fixtures"
SCHEDULE = ["--tasks", "reach-v3", "--renderer", "raster", "--max-steps", 1]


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


def test_a_stored_journal_becomes_evidence(tmp_path):
    run = shutil.copytree(FIXTURES / "journal-v1", tmp_path / "run")
    simwire("record", run)
    assert "Verified: 1 episode, 2 controls" in simwire("verify", run)
