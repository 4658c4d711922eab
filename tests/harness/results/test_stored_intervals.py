"""A run of an earlier format is shown with today's intervals, and its own page and tables are still checked.

lerobot-v2.tar.gz is never made again. It has format 2, and two tasks of one episode each, which share their seed.
"""

import shutil

import pytest

import simwire
from tests.commands import invoke
from tests.support import REPOSITORY


@pytest.fixture
def run(tmp_path):
    shutil.unpack_archive(REPOSITORY / "tests" / "fixtures" / "lerobot-v2.tar.gz", tmp_path)
    return tmp_path / "lerobot-v2"


def test_a_stored_lerobot_run_verifies_with_the_corrected_interval(run):
    assert "65.8%" in (run / "report" / "tasks.md").read_text()
    assert "0.0% [0.0%, 79.3%]" in invoke("verify", run)
    assert simwire.load(run).interval == pytest.approx((0, 0.793), abs=1e-3)
    invoke("report", run)
    assert "65.8%" not in (run / "report" / "tasks.md").read_text()
    invoke("verify", run)


def test_an_edited_interval_is_not_corrected_away(run):
    (run / "summary.json").write_text((run / "summary.json").read_text().replace("0.6576", "0.1576"))
    assert "do not follow from its episodes" in invoke("verify", run, status=1)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("report.html", "<b>0.0%", "<b>50.0%"),
        ("report.html", "to 65.8%", "to 5.8%"),
        ("report.html", 'class="flag unscored"', ""),
        ("report.html", "zero</h1>", "mine</h1>"),
        ("report/tasks.csv", "easy,0,1", "easy,1,1"),
        ("report/episodes.csv", "failure", "success"),
        ("report/tasks.md", "| 0.0% |", "| 9.0% |"),
        ("report/tasks.md", "UNSCORED. ", ""),
        ("report/tasks.tex", "pooled & 0/2", "pooled & 1/2"),
        ("report/paper.tex", "65.8", "5.8"),
    ],
)
def test_an_edit_to_a_file_that_has_no_hash_is_noticed(run, name, old, new):
    (run / name).write_text((run / name).read_text().replace(old, new))
    assert f"{name} does not show" in invoke("verify", run, status=1)
