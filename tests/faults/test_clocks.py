"""The clocks of a track count the policy's time, and the track's clock comes before any default timeout."""

import pytest

from simwire_bus.stored.run import Settings
from simwire_bus.wire.limits import SHARE_OF_POLICY_TIMEOUT
from simwire_harness.policy.spec import default_timeout
from simwire_node.spec.resolve import resolve
from tests.faults.test_continue import Job
from tests.support import summary_of, write_policy

GROUPS = ["--track", "games", "--tasks", "nudge", "--instances", 0, "--state-only-smoke"]


def test_a_slow_simulator_uses_up_neither_clock(tmp_path):
    job = Job(tmp_path, *GROUPS, "--episode-seconds", 2, "--task-seconds", 3, policy="zero")
    job.env["TOY_FLAW"] = "is slow"
    job.play()
    for row in summary_of(job.run)["episodes"]:
        assert row["end_reason"] == "horizon" and row["wall_s"] - row["charged_s"] > 2


def test_a_policy_that_studies_past_its_tasks_clock_is_not_given_it_back(tmp_path):
    source = """
        import time
        class Policy:
            def act(self): return [0.0, 0.0]
            def end_episode(self): time.sleep(2)
    """
    job = Job(tmp_path, *GROUPS, "--task-seconds", 2, policy=write_policy(tmp_path, source))
    said = job.play("--continue", status=1)
    assert "its task's clock ran out" in said and "no command finishes this run" in said
    assert [row["end_reason"] for row in summary_of(job.run)["episodes"]] == ["horizon", "not_attempted"]


@pytest.mark.parametrize(("track", "seconds"), [("plus", 3600), ("adapt", 1800), ("piper", 1800)])
def test_by_default_not_even_a_mailbox_gives_up_before_the_tracks_clock(track, seconds):
    assert default_timeout(resolve(Settings(track=track))) * SHARE_OF_POLICY_TIMEOUT > seconds


def test_a_track_with_no_clock_gives_a_decision_five_minutes():
    assert default_timeout(resolve(Settings())) == 300
