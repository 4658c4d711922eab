"""A summary of an earlier format is shown with today's intervals.

lerobot-v2.tar.gz is never made again. It has format 2, and two tasks of one episode each, which share their seed.
"""

import shutil

import pytest

from tests.commands import invoke
from tests.support import REPOSITORY


@pytest.fixture
def run(tmp_path):
    shutil.unpack_archive(REPOSITORY / "tests" / "fixtures" / "lerobot-v2.tar.gz", tmp_path)
    return tmp_path / "lerobot-v2"


def test_a_stored_lerobot_run_verifies_with_the_corrected_interval(run):
    assert "65.8%" in (run / "report" / "tasks.md").read_text()
    assert "0.0% [0.0%, 79.3%]" in invoke("verify", run)
    invoke("report", run)
    assert "65.8%" not in (run / "report" / "tasks.md").read_text()
    invoke("verify", run)


def test_an_edited_interval_is_not_corrected_away(run):
    (run / "summary.json").write_text((run / "summary.json").read_text().replace("0.6576", "0.1576"))
    assert "do not follow from its episodes" in invoke("verify", run, status=1)
