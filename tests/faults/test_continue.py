"""`--continue`: an episode that broke goes on as the same attempt, and ends as if nothing had happened."""

import shlex
import shutil

import av
import pytest

from tests.commands import invoke
from tests.node.families.toy.test_toy import TOYS
from tests.support import descendants, events_of, start, summary_of, wait_until, write_policy

FRAGILE = "tests.faults.fragile_policy:Fragile"
SCHEDULE = ["--track", "toy", "--tasks", "cross", "--renderer", "raster"]
SAME = ("success", "points", "end_reason", "controls", "policy_calls", "frames", "total_reward", "final_state_sha256")


def outcomes(run):
    return [[row[name] for name in SAME] for row in summary_of(run)["episodes"]]


class Job:
    def __init__(self, folder, *options, policy=FRAGILE):
        self.folder, self.run, self.orders = folder, folder / "run", folder / "orders"
        self.command = ["eval", "--policy", policy, *(options or SCHEDULE), "--output-dir", self.run]
        self.env = {**TOYS, "ORDERS": self.orders}
        self.orders.mkdir()

    def play(self, *options, mishaps=(), status=0):
        for mishap in mishaps:
            (self.orders / mishap).touch()
        return self.do(*self.command, *options, status=status)

    def do(self, *command, status=0):
        process = start(*command, cwd=self.folder, env=self.env)
        said = "".join(process.communicate(timeout=120))
        assert process.returncode == status, said
        wait_until(lambda: not descendants(process))
        return said

    def follow(self, said):
        """Run the command that an incomplete run printed."""
        (line,) = (line for line in said.splitlines() if line.startswith("To finish the run: simwire "))
        return self.do(*shlex.split(line.partition("simwire ")[2]))

    def steps(self):
        return [int(step) for step in (self.orders / "steps").read_text().split()]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("undisturbed"))
    job.play()
    return job.run


def test_kills_of_the_harness_the_node_and_the_policy_in_one_episode_change_nothing(tmp_path, undisturbed):
    job = Job(tmp_path, *SCHEDULE, "--profile", "p")
    job.play(mishaps=["harness.3"], status=-9)
    said = job.play("--continue", mishaps=["node.6", "policy.9"])
    assert job.steps() == [0, 3, 0, 3, 6, 0, 3, 6, 9, 0, 3, 6, 9, 0, 3, 6, 9]
    summary = summary_of(job.run)
    assert outcomes(job.run) == outcomes(undisturbed) and summary["score"] == summary_of(undisturbed)["score"]
    row = summary["episodes"][0]
    assert (summary["continued"], summary["retried"], row["attempts"]) == (1, 0, 1)
    breaks = [(each["controls"], each["error"]["source"]) for each in row["breaks"]]
    assert breaks == [(3, "infrastructure"), (6, "infrastructure"), (9, "policy")]
    assert "Continued after an error" in said and "Continued after an error" in (job.run / "report.html").read_text()
    frames = [[event["images"] for event in events_of(run, "cross-0", "frame")] for run in (job.run, undisturbed)]
    with av.open(str(job.run / "episodes/cross-0/above.mp4")) as video:
        assert frames[0] == frames[1] and video.streams.video[0].frames == 13
    assert "Verified: 2 episodes" in invoke("verify", job.run)
    assert "Confirmed: 2 outcomes" in job.do("replay", job.run, "--workers", 1)
    shutil.rmtree(job.run / "broken")
    assert "controls before break 1 is missing" in invoke("verify", job.run, status=1)


@pytest.mark.sweep
def test_a_run_with_no_output_dir_prints_the_command_that_finishes_it(tmp_path, undisturbed):
    job = Job(tmp_path)
    del job.command[-2:]
    job.follow(job.play(mishaps=["term.6"], status=1))
    (run,) = (tmp_path / "simwire-runs").iterdir()
    assert outcomes(run) == outcomes(undisturbed)


def test_only_an_episode_in_which_no_control_ran_may_go_on_with_another_policy(tmp_path):
    source = """
        class Policy:
            def act(self, observation, info):
                return {}
    """
    job = Job(tmp_path, *SCHEDULE, "--profile", "p", policy=write_policy(tmp_path, source.format("typo")))
    said = job.play(status=1)
    write_policy(tmp_path, source.format("[0.0, 1 / (4 - info['step']) / 9]"))
    assert "--continue" in said and "NameError" in said
    job.play("--continue", status=1)
    summary = summary_of(job.run)
    assert not summary["mixed"] and {row["controls"] for row in summary["episodes"]} == {4}
    write_policy(tmp_path, source.format("[0.0, 0.0]"))
    assert "another policy: its source has changed" in job.play("--continue", status=2)
    assert [row["breaks"] for row in summary_of(job.run)["episodes"]] == [row["breaks"] for row in summary["episodes"]]


def test_a_record_that_does_not_repeat_is_refused_and_kept(tmp_path, undisturbed):
    job = Job(tmp_path)
    job.play(mishaps=["raise.6"], status=1)
    played = job.steps()
    job.env["TOY_FLAW"] = "drifts"
    assert "its record does not repeat" in job.play("--continue", status=1)
    assert job.steps() == [*played, 0, 3]  # asked again for the recorded decisions, and for no new one
    del job.env["TOY_FLAW"]
    job.play("--continue")
    assert outcomes(job.run) == outcomes(undisturbed) and "Verified" in invoke("verify", job.run)


def test_an_episode_that_broke_within_a_chunk_finishes_the_chunk(tmp_path, undisturbed):
    job = Job(tmp_path)
    job.env["TOY_FLAW"] = "crashes"
    said = job.play(status=1)
    del job.env["TOY_FLAW"]
    job.follow(said)
    assert job.steps() == [0, 3, 0, 3, 6, 9, 0, 3, 6, 9] and outcomes(job.run) == outcomes(undisturbed)
    assert summary_of(job.run)["episodes"][0]["breaks"][0]["controls"] == 4 and "Verified" in invoke("verify", job.run)


@pytest.mark.parametrize("options", [[], ["--output-dir", "run", "--overwrite"]])
@pytest.mark.parametrize("command", [["eval", "--policy", "zero"], ["serve"]])
def test_it_needs_a_run_to_go_on_with(command, options):
    assert "--continue" in invoke(*command, "--continue", *options, status=2)


def test_an_episode_that_no_policy_starts_for_is_not_offered_for_ever(tmp_path):
    job = Job(tmp_path)
    job.play(mishaps=["raise.6"], status=1)
    (job.orders / "no-start").touch()
    said = job.play("--continue", status=1)
    assert "no GPU is free" in said and "once more" not in said
