from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest, t

from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import Attempt, Claim, Counters, Failure, Result
from simwire_bus.stored.run import Settings
from simwire_bus.stored.summary.file import load_summary, write_summary
from simwire_bus.stored.summary.intervals import Sample, mean_rate, student_quantile
from simwire_bus.stored.summary.schema import Row
from simwire_harness.report.run_tables import published_tables
from simwire_harness.report.terminal import score_lines
from simwire_harness.results.rows import build_rows
from simwire_harness.results.summary import summarise
from simwire_node.spec.resolve import resolve

RUN = resolve(Settings(track="starvla", profile="p")).new_run()
DRAWS = [40, 4, 18, 23, 1, 9, 44, 33, 4, 1]


def published_rows():
    left, rows = {"easy": 240, "medium": 66, "hard": 28, "very_hard": 22}, []
    for slot in RUN.schedule:
        left[slot.bucket] -= 1
        rows.append(Row(**vars(slot), success=left[slot.bucket] >= 0, end_reason="stop", goal=[DRAWS[slot.episode]]))
    return rows


def test_the_published_counts_are_59_by_buckets_and_71_pooled():
    summary = summarise(RUN, published_rows())
    assert (round(summary.score, 3), summary.overall.rate.rate, summary.partial) == (0.591, 0.712, False)
    assert summary.interval[0] < summary.score < summary.interval[1]
    assert summary.tasks["reach-v3"].rate.clusters == 8 and summary.overall.rate.effective_n == pytest.approx(500 / 1.4)


@pytest.mark.parametrize("change", [{"end_reason": "not_attempted"}, {"error": Failure("policy", "aborted", "why")}])
def test_one_episode_with_no_outcome_leaves_no_score(change):
    rows = published_rows()
    rows[-1] = replace(rows[-1], success=None, **change)
    summary = summarise(RUN, rows)
    assert (summary.complete, summary.score, summary.interval, summary.lower_bound) == (
        False,
        None,
        None,
        pytest.approx(0.591, abs=5e-4),
    )
    assert (summary.overall.failures, summary.overall.errors + summary.overall.missing) == (143, 1)


def test_the_lower_bound_bounds_the_mean_of_the_buckets():
    run = resolve(
        Settings(track="starvla", tasks="reach-v3,door-close-v3,drawer-close-v3,stick-push-v3", episodes=1)
    ).new_run()
    rows = [Row(**vars(slot), success=True, end_reason="success") for slot in run.schedule]
    rows[-1] = replace(rows[-1], success=None, end_reason="policy_error", error=Failure("policy", "aborted", "why"))
    summary = summarise(run, rows)
    assert summary.lower_bound == summarise(run, [*rows[:3], replace(rows[3], success=False)]).score == 0.5
    assert "Lower bound: 50.0%, the mean of the bucket rates" in score_lines(summary)[0]


def test_errors_in_practice_are_counted():
    run = resolve(Settings(track="adapt", tasks="reach-v3")).new_run()
    crashed = {"end_reason": "policy_error", "error": Failure("policy", "aborted", "why")}
    summary = summarise(run, [Row(**vars(slot), **({} if slot.episode % 15 else crashed)) for slot in run.schedule])
    for tally in (summary.overall, summary.tasks["reach-v3"], summary.buckets["easy"]):
        assert (tally.all_errors, tally.scheduled, tally.missing) == (3, 15, 15)
    assert "reach-v3,easy,0,15,3,15" in published_tables(summary)["tasks.csv"]


@pytest.mark.parametrize(("profile", "word"), [("p", "Score"), (None, "Success rate")])
def test_only_a_scored_run_has_a_score_and_one_episode_has_no_interval(profile, word):
    run = resolve(Settings(tasks="reach-v3", profile=profile)).new_run()
    summary = summarise(run, [Row(**vars(run.schedule[0]), success=True, end_reason="success")])
    assert score_lines(summary)[0] == f"{word}: 100.0%. 1/1 episodes succeeded."
    assert "reach-v3,easy,1,1,0,0,1.0,,," in published_tables(summary)["tasks.csv"]


def test_two_outcomes_for_one_episode_count_as_none(tmp_path):
    claims = [Claim(RUN.schedule[0], number, 4042, RUN.budgets, str(number), RUN.run_id, "", None) for number in (1, 2)]
    attempts = [Attempt(1, claim, Result(True, "success", Counters())) for claim in claims]
    row = build_rows(RUN, attempts, (), tmp_path, tmp_path)[0]
    assert (row.success, row.end_reason) == (None, "duplicate")


@pytest.mark.parametrize("successes", [0, 17, 48, 50])
def test_independent_trials_get_wilsons_interval(successes):
    rate = mean_rate([[Sample(index < successes, index) for index in range(50)]])
    assert (rate.low, rate.high) == pytest.approx(binomtest(successes, 50).proportion_ci(method="wilson"), abs=1e-8)


@pytest.mark.parametrize("freedom", [1, 1.3, 2, 9, 47.5, 50_000])
@pytest.mark.parametrize("alpha", [0.05, 0.001])
def test_students_quantile_is_scipys(freedom, alpha):
    assert student_quantile(freedom, alpha) == pytest.approx(t.ppf(1 - alpha / 2, freedom), rel=1e-6)


def test_repeating_a_goal_does_not_narrow_the_interval():
    once = [Sample(index < 3, index) for index in range(8)]
    assert (mean_rate([once]).low, mean_rate([once]).high) == (mean_rate([once * 10]).low, mean_rate([once * 10]).high)


def test_the_bucket_means_interval_covers_the_truth():
    generator, chances, tasks = np.random.default_rng(0), [0.85, 0.6, 0.45, 0.45], [28, 11, 6, 5]
    covered = 0
    for _ in range(300):
        solved = [generator.random((count, 50)) < chance for chance, count in zip(chances, tasks, strict=True)]
        strata = [
            [Sample(s[i, goal], (b, i, goal)) for i in range(len(s)) for goal in DRAWS] for b, s in enumerate(solved)
        ]
        rate = mean_rate(strata)
        covered += rate.low <= np.mean(chances) <= rate.high
    assert covered / 300 >= 0.94


def test_an_attempt_under_other_budgets_is_never_merged(tmp_path):
    ours, theirs = (resolve(Settings(tasks="reach-v3", max_steps=steps)).new_run() for steps in (400, 5))
    slot = ours.schedule[0]
    claim = Claim(
        run_id=theirs.run_id,
        episode_id="e",
        seed=ours.seed,
        slot=slot,
        attempt=1,
        budgets=theirs.budgets,
        policy=None,
        claimed=theirs.created,
    )
    (row,) = build_rows(ours, [Attempt(1, claim, Result(False, "horizon", Counters()))], (), tmp_path, tmp_path)
    assert (row.success, row.end_reason, row.retained) == (None, "other_budgets", True)


def test_the_summary_of_a_large_run_that_was_stopped_is_small_and_has_every_row(tmp_path):
    run = resolve(Settings(track="metaworld", episodes=100)).new_run()
    rows = [Row(**vars(slot)) for slot in run.schedule]
    rows[0] = replace(rows[0], success=True, end_reason="success", attempts=1)
    write_summary(directory := RunDirectory(tmp_path), summary := summarise(run, rows))
    assert directory.summary_file.stat().st_size < 100 * len(rows)
    assert load_summary(directory.summary_file) == summary
