"""A continued policy is asked again for its recorded decisions, which brings back its memory and its generators."""

import pytest

from tests.commands import invoke
from tests.faults.test_continue import Job, outcomes
from tests.support import events_of, summary_of, write_policy

EPISODES = ["--track", "toy", "--tasks", "cross", "--renderer", "raster"]
GROUPS = ["--track", "games", "--tasks", "nudge", "--renderer", "raster"]
LEARNER = """
    import os, random, signal, time
    from pathlib import Path

    def ordered(name):
        order = Path(os.environ["ORDERS"], name)
        return order.exists() and not order.unlink()

    class Policy:
        memory = 0.0

        def __init__(self, repeats=True):
            self.draws = random if repeats else random.SystemRandom()

        def begin_episode(self, phase):
            self.phase = phase

        def act(self, observation, info):
            if ordered(f"raise.{self.phase}.{info['step']}"):
                raise RuntimeError("CUDA error")
            if ordered(f"kill.{self.phase}.{info['step']}"):
                os.kill(os.getpid(), signal.SIGKILL)
            return [self.draws.uniform(-1, 1), self.memory]

        def end_episode(self, points=0):
            if ordered(f"kill.after.{self.phase}"):
                os.kill(os.getpid(), signal.SIGKILL)
            self.memory += points / 200 + 0.1 * (self.phase == "practice")
"""


def learner(folder, *options):
    folder.mkdir(exist_ok=True)
    return Job(folder, *options, "--seed-policy", policy=write_policy(folder, LEARNER))


def actions_of(run, episode):
    return [event["action"] for event in events_of(run, episode, "native_start") if event["call"] == "control"]


@pytest.mark.parametrize(
    "conditions", [[], pytest.param(["--delay", 2, "--perturb", "noise"], marks=pytest.mark.sweep)]
)
def test_a_sampling_policy_goes_on_with_the_draws_that_it_would_have_made(tmp_path, conditions):
    calm, job = (learner(tmp_path / name, *EPISODES, "--episodes", 2, *conditions) for name in ("calm", "broken"))
    calm.play()
    job.play("--continue", mishaps=["raise.evaluation.6"])
    assert summary_of(job.run)["continued"] == 1 and outcomes(job.run) == outcomes(calm.run)


def test_a_policy_that_does_not_repeat_itself_goes_on_at_the_break(tmp_path):
    job = learner(tmp_path, *EPISODES, "--policy-args", '{"repeats": false}')
    job.play(mishaps=["raise.evaluation.6"], status=1)
    before = actions_of(job.run, "cross-0")
    job.play("--continue")
    after = actions_of(job.run, "cross-0")
    assert (len(before), len(after), after[:6]) == (6, 12, before)
    assert summary_of(job.run)["episodes"][0]["policy_calls"] == 12 and "Verified" in invoke("verify", job.run)


def test_a_scored_group_goes_on_after_kills_in_an_episode_and_between_two(tmp_path):
    calm, job = learner(tmp_path / "calm", *GROUPS), learner(tmp_path / "broken", *GROUPS, "--profile", "p")
    calm.play()
    said = job.play(mishaps=["kill.after.practice", "kill.exam.3"], status=1)
    assert [row["end_reason"] for row in summary_of(job.run)["episodes"]][1::2] == ["not_attempted", "policy_error"]
    job.follow(said)
    assert outcomes(job.run) == outcomes(calm.run) and summary_of(job.run)["complete"]
    assert "Verified: 4 episodes" in invoke("verify", job.run)


@pytest.mark.sweep
def test_a_group_goes_on_after_a_kill_while_its_policy_is_asked_again(tmp_path):
    calm, job = learner(tmp_path / "calm", *GROUPS), learner(tmp_path / "broken", *GROUPS, "--workers", 2)
    calm.play()
    job.play(mishaps=["kill.exam.3"], status=1)
    for mishap in ("kill.practice.1", "kill.after.practice", "kill.exam.1"):
        job.play("--continue", mishaps=[mishap], status=1)
    job.play("--continue")
    assert outcomes(job.run) == outcomes(calm.run) and "Verified: 4 episodes" in invoke("verify", job.run)


def test_a_group_whose_policy_does_not_repeat_itself_is_refused(tmp_path):
    job = learner(tmp_path, *GROUPS, "--policy-args", '{"repeats": false}')
    said = job.play("--continue", mishaps=["raise.exam.3"], status=1)
    assert "gave another action at step 0 of nudge episode 0" in said and "no command finishes this run" in said
    assert [row["success"] for row in summary_of(job.run)["episodes"]] == [False, None, False, False]
    assert "Verified" in invoke("verify", job.run)


def test_thinking_before_a_break_counts_toward_the_decision_after_it(tmp_path):
    source = """
        import time
        from pathlib import Path

        class Policy:
            def act(self):
                if not Path("answer").exists():
                    time.sleep(0.5)
                    Path("answer").touch()
                    raise RuntimeError("ask me again")
                return [0.0, 0.0]
    """
    job = Job(tmp_path, *EPISODES, "--delay", "measured", policy=write_policy(tmp_path, source))
    job.play(status=1)
    job.play("--continue")
    assert events_of(job.run, "cross-0", "decision")[0]["latency_s"] >= 0.5
    assert events_of(job.run, "cross-0", "delay")[0]["controls"] >= 10 and "Verified" in invoke("verify", job.run)
