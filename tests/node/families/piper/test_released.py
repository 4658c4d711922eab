"""Runs on the bank of 9c717e3. piper-v2.tar.xz is never made again.

In it `random` played two controls of three tasks. Since then `tilte_maze` is the same, `pitch_pot` has another
instruction, and `laptop_into_drawer` another instruction and another head camera.
"""

import shutil

import pytest

from simwire_bus.stored.run import Settings
from simwire_node.spec.resolve import resolve
from tests.commands import invoke
from tests.support import REPOSITORY


@pytest.fixture
def run(tmp_path):
    shutil.unpack_archive(REPOSITORY / "tests" / "fixtures" / "piper-v2.tar.xz", tmp_path)
    return tmp_path / "piper-v2"


def said(*arguments, status=0):
    return " ".join(invoke(*arguments, status=status).split())


def test_a_run_replays_as_far_as_its_tasks_are_the_same(run):
    assert "Confirmed: 3 outcomes" in said("replay", run, "--workers", 1)
    pixels = said("replay", run, "--workers", 1, "--pixels", status=1)
    assert "Confirmed: 2 outcomes" in pixels and "12 of 12 pictures are identical" in pixels
    assert "laptop_into_drawer has changed since this version of the piper track: use simwire 9c717e3" in pixels


def test_it_reports_and_compares(run, tmp_path):
    assert "bank-72e8bd4f04dd" in said("report", run)
    assert "B: " in said("compare", run, shutil.copytree(run, tmp_path / "copy"), "--output-dir", tmp_path / "both")


def test_a_task_that_has_changed_is_never_played_under_the_earlier_protocol(run, tmp_path):
    for schedule in (["--manifest", run], ["--track", "piper@1", "--tasks", "laptop_into_drawer"]):
        refusal = said("eval", "--policy", "zero", *schedule, "--output-dir", tmp_path / "new", status=2)
        assert "use simwire 9c717e3" in refusal and not (tmp_path / "new").exists()


@pytest.mark.parametrize(("task", "changed"), [("pitch_pot", True), ("tilte_maze", False)])
def test_new_paraphrases_are_a_change_only_to_a_run_that_used_them(task, changed):
    plain, reworded = (resolve(Settings(track="piper@1", tasks=task, perturb=each)) for each in (None, "wording:1"))
    assert (plain.change_notice(task), bool(reworded.change_notice(task))) == (None, changed)
