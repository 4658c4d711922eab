"""The rules that graders share, and a task's state."""

import pytest

from simwire_node.families.piper.rules import DwellTimer, SteadyTimer
from simwire_node.families.piper.task import OUT_OF_TIME
from tests.node.families.piper.support import idle, sandbox, verdict


@pytest.fixture(scope="module")
def task():
    return sandbox(HZ=20)


def test_lasting_counts_whole_controls_and_starts_again_after_a_break(task):
    rule = DwellTimer(task, 0.15)
    assert [rule.update(now) for now in (1, 1, 0, 1, 1, 1, 1, 0)] == [0, 0, 0, 0, 0, 1, 1, 0]


def test_steady_starts_again_after_a_drift_and_after_leaving_its_band(task):
    drift, band = SteadyTimer(task, 0.15, drift=1), SteadyTimer(task, 0.15, band=1)
    assert [drift.update(True, (x, x)) for x in (0, 0.4, 0.8, 1.2, 0.4)] == [0, 0, 0, 0, 1]
    assert [band.update(True, x) for x in (0, 0.6, -0.6, 0, 0.3)] == [0, 0, 0, 0, 1]
    assert not band.update(False, 0.3)


def test_the_hash_and_a_saved_moment_cover_the_grader_and_its_rounds():
    task = sandbox(start=lambda self: setattr(self, "rule", DwellTimer(self, 1)))
    moment, hashes = task.save(), [task.state_sha256()]
    for change in (lambda: task.rule.update(True), lambda: task.ask("Now this.", 1), lambda: idle(task, 0.05)):
        change()
        hashes.append(task.state_sha256())
    assert (len(set(hashes)), task.instruction) == (4, "Play Now this.")
    task.restore(moment)
    assert (task.state_sha256(), task.instruction) == (hashes[0], "Play")


def test_an_episode_that_runs_out_keeps_its_points_and_says_why():
    task = idle(sandbox(SECONDS=0.2, grade=lambda self: setattr(self, "points", 30)), 1)
    assert (task.controls, *verdict(task)) == (4, 30, False, OUT_OF_TIME)
