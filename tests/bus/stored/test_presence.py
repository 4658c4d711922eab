"""Shared storage whose locks stay on their host, as with Lustre's `localflock` and NFS's `nolock`."""

import fcntl
import os
import shutil
import socket
import time
from contextlib import closing, contextmanager
from unittest import mock

import pytest

from simwire_bus.stored import presence
from simwire_bus.stored.journal import JournalWriter, Record
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.presence import Heartbeat, hosts_at_work, is_held, try_hold
from simwire_evidence.record.ingest import ingest
from tests.support import REPOSITORY


@contextmanager
def on_another_host():
    """What is done here is done under another name, and none of its locks meets one of ours."""
    with mock.patch.object(socket, "gethostname", lambda: "gpu-7"), mock.patch.object(fcntl, "flock"):
        yield


def fall_silent(folder, seconds=presence.LAPSE_SECONDS):
    for mark in folder.rglob(".*@gpu-7"):
        os.utime(mark, (time.time() - seconds,) * 2)


@pytest.fixture
def run(tmp_path):
    """A run whose journal holds the one sealed segment of a finished episode."""
    return RunDirectory(shutil.copytree(REPOSITORY / "tests/fixtures/journal-v1", tmp_path / "run"))


def test_another_hosts_live_journal_is_not_taken_for_finished_and_a_dead_ones_is_stored(run):
    with on_another_host():
        writer = JournalWriter(journal := run.journals / "reach-v3-1", "id")
    ingest(run, nodes_stopped=True)
    writer.add(Record([b"first"]))
    writer.write()
    ingest(run, nodes_stopped=True)
    assert writer.segment.path.exists() and not (run.episodes / journal.name).exists()
    fall_silent(journal)
    ingest(run, nodes_stopped=True)
    assert (run.episodes / journal.name / "manifest.json").exists() and not run.journals.exists()
    with pytest.raises(FileNotFoundError):  # had it only been suspended, its episode would end in an error
        writer.close()


def test_a_journal_is_left_to_the_recorder_of_another_host_that_has_it(run):
    journal = run.journals / "reach-v3-0"
    with on_another_host():
        held = try_hold(journal / "recorder.lock")
    with held:
        assert not ingest(run, nodes_stopped=True) and (journal / "000000.seg").exists()
    assert ingest(run, nodes_stopped=True) and not run.journals.exists()


def test_on_the_holders_own_host_its_death_shows_at_once(tmp_path):
    with closing(Heartbeat(tmp_path / "a.lock")):
        assert not is_held(tmp_path / "a.lock")


def test_a_silent_host_is_waited_for_until_its_mark_lapses(tmp_path):
    (tmp_path / ".a.lock@gpu-7").touch()
    fall_silent(tmp_path, presence.LAPSE_SECONDS - 0.5)
    assert hosts_at_work([tmp_path], (said := []).append) == []
    assert not is_held(tmp_path / "a.lock") and len(said) == 1 and "on gpu-7 is silent" in said[0]


def test_a_live_host_shows_itself_by_its_next_beat(tmp_path, monkeypatch):
    monkeypatch.setattr(presence, "BEAT_SECONDS", 0.05)
    with on_another_host():
        held = try_hold(tmp_path / "a.lock")
    with held:
        assert hosts_at_work([tmp_path], print) == ["gpu-7"] and is_held(tmp_path / "a.lock")
    assert not is_held(tmp_path / "a.lock")
