"""A disk that fills at any byte of the journal costs no action, and the run can be continued."""

import pytest

from tests.commands import invoke
from tests.faults.test_continue import Job, outcomes
from tests.support import summary_of, write_policy

SCHEDULE = ["--track", "toy", "--tasks", "cross", "--renderer", "raster", "--delay", 4, "--shard", "0/2"]
FILLER = """
    import os, pathlib, psutil
    from tests.faults.fragile_policy import NODE, relative

    class Policy:
        def act(self, observation, info):
            if info["step"] and "ROOM" in os.environ:  # a limit on the node's files, which takes no mount
                size = sum(path.stat().st_size for path in pathlib.Path("run/journal").rglob("*.open"))
                relative(NODE).rlimit(psutil.RLIMIT_FSIZE, (size + int(os.environ["ROOM"]),) * 2)
            return [0.1, 0.1]
"""


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    job = Job(folder, *SCHEDULE, policy=write_policy(folder, FILLER))
    job.play()
    return job.run


@pytest.mark.parametrize("room", [1000, *(pytest.param(n, marks=pytest.mark.sweep) for n in range(50, 4000, 250))])
def test_a_run_whose_disk_filled_under_a_delay_is_continued(tmp_path, undisturbed, room):
    job = Job(tmp_path, *SCHEDULE, policy=write_policy(tmp_path, FILLER))
    job.env["ROOM"] = room
    said = job.play(status=1)
    assert summary_of(job.run)["episodes"][0]["end_reason"] == "infrastructure_error"
    del job.env["ROOM"]
    job.follow(said)
    assert outcomes(job.run) == outcomes(undisturbed) and "Verified" in invoke("verify", job.run)
