"""When the journal is written and synced."""

import os

from simwire_bus.stored.journal import read_segment
from simwire_bus.wire.codec import decode
from tests.node.episode.test_state_machine import STILL, rig  # noqa: F401 - a fixture


def kinds_on_disk(folder):
    records = (record for path in sorted(folder.glob("journal/*/0*")) for record in read_segment(path))
    return [decode(record.parts)["kind"] for record in records]


def test_a_chunk_takes_one_write_for_each_control_and_is_on_disk_before_its_reply(rig, tmp_path, monkeypatch):  # noqa: F811
    node, writes, write = rig(), [], os.write
    episode = node.ask("reset")["episode"]
    before = len(kinds_on_disk(tmp_path))
    monkeypatch.setattr(os, "write", lambda *arguments: writes.append(write(*arguments)) or writes[-1])
    node.ask("step", episode=episode, seq=1, actions=[STILL] * 3)
    assert len(writes) == 3 + 1
    assert kinds_on_disk(tmp_path)[before:] == ["decision", *["native_start", "native_end"] * 3]


def test_the_journal_is_synced_before_the_ledger_has_the_outcome(rig, tmp_path, monkeypatch):  # noqa: F811
    node, synced, fsync = rig(), [], os.fsync
    episode = node.ask("reset")["episode"]
    monkeypatch.setattr(os, "fsync", lambda handle: (fsync(handle), synced.append(os.fstat(handle).st_ino)))
    node.ask("stop", episode=episode, seq=1)
    (segment,), (entry,) = tmp_path.glob("journal/*/*.seg"), tmp_path.glob("attempts/*.json")
    order = [synced.index(path.stat().st_ino) for path in (segment, segment.parent, entry)]
    assert node.result().success is False and order == sorted(order)
