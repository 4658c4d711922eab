"""The ledger and a run's directory, on shared storage whose locks stay on their host."""

from contextlib import closing

import pytest

from simwire_bus.errors import SimwireError
from simwire_bus.stored import presence
from simwire_bus.stored.records import Budgets, Claim, Slot
from simwire_harness.run.directory import occupied
from simwire_node.attempts.ledger import INTERRUPTED, Ledger
from tests.bus.stored.test_presence import fall_silent, on_another_host

SLOT = Slot("reach-v3", 0, "easy")


def claim(episode_id):
    return Claim(SLOT, 1, 0, Budgets(None, None, None), episode_id, "run", "now", None)


def test_another_hosts_attempt_is_lost_only_when_that_host_has_fallen_silent(tmp_path):
    here, there = Ledger(tmp_path), Ledger(tmp_path)
    with on_another_host():
        assert there.claim(claim("theirs"))
    assert not here.claim(claim("ours"))
    here.tidy()
    assert here.reopen_interrupted([SLOT]) == 0 and here.attempts([SLOT])[0].result is None
    fall_silent(tmp_path)
    assert here.attempts([SLOT])[0].result == INTERRUPTED
    here.tidy()
    assert [path.name for path in tmp_path.iterdir()] == ["reach-v3-0.1.json"]
    there.finish(claim("theirs"), INTERRUPTED)


def test_a_claim_that_loses_on_another_host_leaves_the_winners_lock(tmp_path):
    here = Ledger(tmp_path)
    assert here.claim(claim("ours"))
    with on_another_host():
        assert not Ledger(tmp_path).claim(claim("theirs"))
    assert here.attempts([SLOT])[0].result is None
    here.finish(claim("ours"), INTERRUPTED)


def test_a_directory_that_another_host_is_playing_in_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(presence, "BEAT_SECONDS", 0.05)
    with on_another_host():
        mark = presence.Heartbeat(tmp_path / "run.lock")
    with closing(mark), pytest.raises(SimwireError, match=r"another simwire .* on gpu-7"), occupied(tmp_path):
        pass
