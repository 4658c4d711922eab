"""Evidence is synced before its source goes, and an outcome whose event log is lost has no score."""

import os
import shutil
from pathlib import Path

import pytest

import simwire as api
from simwire_bus.stored.layout import RunDirectory
from simwire_evidence.manifest import claim_in
from simwire_evidence.record.adopt import adopt
from simwire_evidence.record.ingest import ingest
from tests.commands import invoke
from tests.support import serve, simwire, summary_of, wait_until

COMMAND = ["eval", "--policy", "zero", "--tasks", "reach-v3,push-v3", "--renderer", "raster", "--max-steps", 2]
EPISODE = "episodes/reach-v3-0"
HARMS = {
    "emptied": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-40]),
    "cut at a line": lambda path: path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1])),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "deleted": Path.unlink,
    "deleted with its folder": lambda path: shutil.rmtree(path.parent),
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    simwire(*COMMAND, "--output-dir", folder := tmp_path_factory.mktemp("run"))
    return folder


@pytest.fixture
def run(recorded, tmp_path):
    return shutil.copytree(recorded, tmp_path / "run")


@pytest.mark.parametrize("harm", HARMS)
def test_load_notices_a_lost_event_log(run, harm):
    HARMS[harm](run / EPISODE / "events.jsonl")
    result = api.load(run)
    assert (result.complete, result.score, result.overall.success_rate) == (False, None, None)
    assert {each.task: each.end_reason for each in result.episodes} == {
        "reach-v3": "evidence_lost",
        "push-v3": "horizon",
    }
    assert result.tasks["push-v3"].success_rate == 0 and EPISODE in result.warnings[-1]


def test_report_and_compare_give_no_figure_for_a_run_whose_event_log_is_lost(recorded, run, tmp_path):
    HARMS["emptied"](run / EPISODE / "events.jsonl")
    output = invoke("report", run, status=1)
    assert "INCOMPLETE" in output and EPISODE in output
    assert "evidence_lost" in (run / "report/episodes.csv").read_text()
    assert "reach-v3-0" in invoke("compare", recorded, run, "--output-dir", tmp_path / "compared", status=1)
    shutil.copytree(recorded / EPISODE, run / EPISODE, dirs_exist_ok=True)
    assert "INCOMPLETE" not in invoke("report", run)
    invoke("verify", run)


def test_a_summary_that_was_sent_without_its_episodes_is_complete(run):
    shutil.rmtree(run / "episodes")
    assert api.load(run).complete


@pytest.mark.parametrize("harm", ["emptied", "deleted with its folder"])
def test_an_outcome_whose_event_log_is_lost_has_no_score_until_the_log_is_back(recorded, run, harm):
    HARMS[harm](run / EPISODE / "events.jsonl")
    output = simwire(*COMMAND, "--output-dir", run, "--continue", status=1)
    assert "no sound outcome (evidence lost)" in output and "Playing" not in output
    assert (summary_of(run)["complete"], summary_of(run)["score"], api.load(run).complete) == (False, None, False)
    shutil.copytree(recorded / EPISODE, run / EPISODE, dirs_exist_ok=True)
    simwire(*COMMAND, "--output-dir", run, "--continue")


def test_a_lost_video_is_named_and_costs_no_score(run):
    (run / EPISODE / "corner2.mp4").write_bytes(b"")
    assert "corner2.mp4 is lost or changed" in simwire(*COMMAND, "--output-dir", run, "--continue", status=1)
    assert summary_of(run)["score"] == 0


@pytest.fixture
def synced(monkeypatch):
    """Tells whether a file or a folder has been synced, under any name."""
    inodes, fsync = set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda handle: (fsync(handle), inodes.add(os.fstat(handle).st_ino)))
    return lambda path: path.stat().st_ino in inodes


def test_nothing_leaves_the_journal_before_what_was_made_of_it_is_synced(tmp_path, synced, monkeypatch):
    run = tmp_path / "run"
    with serve(*COMMAND[3:], "--no-recorder", "--output-dir", tmp_path / "live") as node, node.actor() as actor:
        actor.reset()
        actor.stop()
        wait_until(lambda: [path.stat().st_size for path in tmp_path.glob("live/journal/*/*.pixels")] == [480**2 * 3])
        shutil.copytree(tmp_path / "live", run)
    unlink, checked = Path.unlink, set()

    def watched(path, **options):
        if path.suffix in (".seg", ".pixels", ".piece"):
            made = [*run.glob("frames/**/*"), *run.glob("episodes/**/*"), *run.glob("journal/*/*.piece")]
            assert all(map(synced, made))
            checked.update(each.suffix for each in made)
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", watched)
    ingest(RunDirectory(run), nodes_stopped=True)
    assert checked >= {".png", ".mp4", ".jsonl", ".json", ".piece"}


def test_an_episode_that_is_brought_into_another_run_is_synced(run, tmp_path, synced):
    source, target = RunDirectory(run), RunDirectory(tmp_path / "target")
    target.root.mkdir()
    shutil.copy(source.run_file, target.run_file)
    adopt(source, claim_in(source, run / EPISODE), target)
    brought = [path for path in target.root.rglob("*") if path != target.run_file]
    assert {path.suffix for path in brought} >= {".png", ".mp4", ".jsonl"} and all(map(synced, brought))
