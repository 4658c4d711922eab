"""How often an interval holds the truth, and a comparison finds a difference, in seeded simulation. -s prints them."""

import secrets
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest, norm

from simwire_bus.stored.records import PolicyIdentity
from simwire_bus.stored.run import Settings
from simwire_bus.stored.summary.intervals import Sample, unbounded_mean
from simwire_bus.stored.summary.schema import Row
from simwire_harness.results.compared_runs import ComparedRun
from simwire_harness.results.comparison import build_comparison
from simwire_harness.results.paired import paired_difference
from simwire_harness.results.summary import summarise
from simwire_node.spec.resolve import resolve

TRIALS = [60, pytest.param(1000, marks=pytest.mark.sweep)]


def new_run(track, **settings):
    return resolve(Settings(track=track, **settings)).new_run()


def summary_of(run, solved, policy="mine:Policy", goal=True):
    played = {"policy": PolicyIdentity(policy), "attempts": 1, "end_reason": "stop"}
    rows = [
        Row(**vars(slot), **played, success=bool(success), goal=[run.seed, slot.episode] if goal else None)
        for slot, success in zip(run.schedule, solved, strict=True)
    ]
    return summarise(replace(run, run_id=secrets.token_hex(8)), rows)


def correlated(generator, rate, correlation, episodes=10):
    """Outcomes of 50 tasks, in which those of one episode number have this correlation."""
    size = 1 / max(correlation, 1e-9) - 1
    return (generator.random((50, episodes)) < generator.beta(rate * size, (1 - rate) * size, episodes)).ravel()


@pytest.mark.parametrize("trials", TRIALS)
@pytest.mark.parametrize("correlation", [0, 0.1])
def test_lerobots_intervals_hold_when_tasks_that_share_a_seed_fail_together(correlation, trials):
    generator, run = np.random.default_rng(0), new_run("lerobot")

    def trial():
        a, b = (summary_of(run, correlated(generator, 0.6, correlation)) for _ in range(2))
        (low, high), change = a.interval, paired_difference([a], [b])
        return low <= 0.6 <= high, high - low, change.low <= 0 <= change.high, change.p_value < 0.05

    held, width, change_held, found = np.mean([trial() for _ in range(trials)], axis=0)
    print(f"\ncorrelation {correlation}: held {held:.1%}, width {width:.3f}; change {change_held:.1%}, {found:.1%}")
    slack = 2 * np.sqrt(0.05 * 0.95 / trials)
    assert min(held, change_held, 1 - found) > 0.95 - slack and width < (0.25 if correlation else 0.11)


@pytest.mark.parametrize("episodes", [2, 10])
def test_the_interval_of_a_mean_return_holds_whatever_the_tasks_scales(episodes):
    generator, means, hits = np.random.default_rng(0), np.array([-200, 0, 5, 3000]), []
    for _ in range(400):
        returns = generator.normal(means, [30, 20, 1, 40], (episodes, 4))
        low, high = unbounded_mean([[Sample(x, (i, k), task=k) for (i, k), x in np.ndenumerate(returns)]]).interval()
        hits.append((low <= means.mean() <= high, high - low))
    assert np.mean(hits, axis=0)[0] > 0.93 and np.median(hits, axis=0)[1] < 100


def test_one_shared_seed_is_one_sample_and_one_task_shares_none():
    assert summary_of(new_run("lerobot", episodes=1), [0, 1] * 25).overall.rate.effective_n == 1
    alone = summary_of(new_run("lerobot", tasks="reach-v3"), [0, 1] * 5)
    assert alone.interval == pytest.approx(binomtest(5, 10).proportion_ci(method="wilson"))


def test_episodes_with_no_goal_are_independent_samples():
    summary = summary_of(new_run("starvla", tasks="reach-v3", episodes=40), [0, 1] * 20, goal=False)
    assert summary.interval == pytest.approx(binomtest(20, 40).proportion_ci(method="wilson"))


@pytest.mark.parametrize("trials", [20, pytest.param(300, marks=pytest.mark.sweep)])
def test_more_seeds_find_a_difference_of_two_checkpoints_more_often(trials):
    """Rates of 50% and 60%, on episodes that are hard for both or easy for both."""
    generator = np.random.default_rng(0)
    runs = [new_run("metaworld", episodes=5, seed=seed) for seed in range(3)]

    def played(run):
        luck = np.sqrt(0.5) * (generator.normal(size=250) + generator.normal(size=(2, 250)))
        solved = {"a:P": luck[0] < norm.ppf(0.5), "b:P": luck[1] < norm.ppf(0.6)}
        return [ComparedRun(summary_of(run, each, name), Path(name), run.settings) for name, each in solved.items()]

    def found(runs):
        return [build_comparison(runs[: 2 * seeds]).others[0].verdict == "gain" for seeds in (1, 2, 3)]

    power = np.mean([found([side for run in runs for side in played(run)]) for _ in range(trials)], axis=0)
    print(f"\npower with 1, 2 and 3 seeds: {power}")
    assert power[0] < power[1] <= power[2] and power[1] >= 0.9
