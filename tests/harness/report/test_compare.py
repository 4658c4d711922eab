import itertools
import json
import math
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from simwire_bus.errors import UsageError
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import Budgets
from simwire_bus.stored.summary.intervals import Sample
from simwire_harness.results.paired import compare
from simwire_harness.results.statistics import mean_difference
from simwire_harness.results.summary import read_summary
from tests.commands import invoke
from tests.harness.report.helpers import (
    GROUPED,
    fingerprint,
    nearest,
    read_csv,
    recorded_pictures,
    resummarise,
    shown_frames,
    shown_picture,
    texts,
    variant,
)
from tests.support import wait_until


def independent(gained=0, lost=0, both=0, neither=0, stratum=0):
    outcomes = [(False, True)] * gained + [(True, False)] * lost + [(True, True)] * both + [(False, False)] * neither
    return [Sample(b - a, (stratum, index)) for index, (a, b) in enumerate(outcomes)]


@pytest.mark.parametrize(("gained", "lost"), [(1, 0), (3, 3), (1, 7), (40, 22), (0, 300)])
def test_independent_pairs_get_mcnemars_exact_test(gained, lost):
    result = mean_difference([independent(gained, lost, both=10)])
    assert result.p_value == pytest.approx(binomtest(gained, gained + lost).pvalue, rel=1e-9, abs=0)


def test_weighted_clusters_get_the_share_of_all_swaps_that_are_as_extreme():
    generator = np.random.default_rng(0)
    for _ in range(20):
        strata = [
            [
                Sample(generator.choice([-1, 0, 1], p=[0.1, 0.4, 0.5]), (size, generator.integers(4)))
                for _ in range(size)
            ]
            for size in (7, 4)
        ]
        clusters = list({pair.cluster for pairs in strata for pair in pairs})
        totals = []
        for signs in itertools.product((1, -1), repeat=len(clusters)):
            sign = dict(zip(clusters, signs, strict=True))
            totals.append(np.mean([np.mean([sign[p.cluster] * p.value for p in pairs]) for pairs in strata]))
        result = mean_difference(strata)
        assert result.difference == pytest.approx(totals[0])
        assert result.p_value == pytest.approx(np.mean(np.abs(totals) >= abs(totals[0]) - 1e-12))


def test_repeating_a_goal_adds_no_evidence():
    once = mean_difference([independent(6, 1, 20)])
    tenfold = mean_difference([independent(6, 1, 20) * 10])
    assert (tenfold.p_value, tenfold.low, tenfold.high) == (once.p_value, once.low, once.high)
    assert (tenfold.pairs, tenfold.clusters) == (270, 27)


def test_runs_that_never_differ_still_get_an_interval():
    result = mean_difference([independent(both=50)])
    assert (result.difference, result.p_value) == (0, 1)
    assert result.high == -result.low == pytest.approx(1.96**2 / (50 + 1.96**2), abs=1e-4)


@pytest.mark.parametrize(("gain", "loss"), [(0.1, 0.1), (0.3, 0.05), (0.02, 0.15)])
def test_interval_covers_the_truth(gain, loss):
    n, covered = 20, 0.0
    for gained, lost in itertools.product(range(n + 1), repeat=2):
        if (rest := n - gained - lost) >= 0:
            result = mean_difference([independent(gained, lost, rest)])
            ways = math.comb(n, gained) * math.comb(n - gained, lost)
            chance = ways * gain**gained * loss**lost * (1 - gain - loss) ** rest
            covered += chance * (result.low <= gain - loss <= result.high)
    assert 0.94 < covered < 0.99


def test_command_names_the_changes_and_plays_both_videos(solved, half_solved, tmp_path, visit, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = fingerprint(solved) | fingerprint(half_solved)
    output = invoke("compare", solved, half_solved)
    assert "B minus A: -50.0 points" in output and "p = 0.5." in output and "ORACLE" in output
    assert "push-v3" in output and "reach-v3" not in output
    assert fingerprint(solved) | fingerprint(half_solved) == before
    (path,) = tmp_path.glob("simwire-runs/compare-*/compare.html")
    assert json.loads((path.parent / "compare/compare.json").read_text())["overall"]["lost"] == 2
    assert [row["lost"] for row in read_csv(path.parent / "compare/tasks.csv")] == ["2", "0"]
    assert "A: success rate 100.0%" in output
    page = visit(path)
    assert page.title().startswith("ORACLE PARTIAL ")
    assert texts(page, "#episode-title, .verdict") == ["push-v3, episode 0", "success", "failure"]
    page.fill("#scrubber", "5")
    wait_until(lambda: shown_frames(page) == [5, 5])
    page.fill("#scrubber", "30")
    wait_until(lambda: shown_frames(page) == [30, 8])


@pytest.mark.sweep
def test_each_verdict_keeps_its_video_when_page_or_run_is_replaced(solved, half_solved, tmp_path, origin, visit):
    def write(*runs):
        invoke("compare", *runs, "--copy-videos", "--output-dir", tmp_path / "pages")
        return tmp_path / "pages/compare.html"

    def shown():
        page.fill("#scrubber", "30")
        frames = [nearest(shown_picture(page, side), pictures) for side in range(2)]
        return list(zip(texts(page, ".verdict"), frames, strict=True))

    run, pictures = shutil.copytree(solved, tmp_path / "run"), recorded_pictures(solved, "push-v3-0")
    for path in write(run, half_solved).parent.rglob("*"):
        os.utime(path, (1e9, 1e9))  # a browser keeps an old file for long
    page = visit(f"{origin}/pages/compare.html", "push-v3-0")
    assert shown() == [("success", 30), ("failure", 8)]
    table = page.get_attribute("#tasks .downloads a", "href")
    write(half_solved, run)
    shutil.copytree(half_solved, run, dirs_exist_ok=True)
    page.reload()
    assert shown() == [("failure", 8), ("success", 30)]
    assert page.get_attribute("#tasks .downloads a", "href") != table


def test_a_linked_video_outlives_its_run_and_is_dropped_if_it_is_written_over(
    solved, half_solved, tmp_path, origin, visit
):
    a, b = (variant(run, tmp_path / name) for run, name in ((solved, "a"), (half_solved, "b")))
    invoke("compare", a, b, "--output-dir", tmp_path)
    shutil.copytree(b / "episodes", a / "episodes", dirs_exist_ok=True)
    shutil.rmtree(b)
    page = visit(f"{origin}/compare.html", "push-v3-0")
    wait_until(lambda: "has been replaced" in page.inner_text(".problem"))
    assert shown_frames(page) == [0]


def test_difference_is_that_of_the_headline_scores(solved, half_solved):
    a, b = (resummarise(run, lambda rows: rows[:3]) for run in (solved, half_solved))
    assert compare(a, b).overall.difference == b.score - a.score == -0.5
    assert b.overall.rate.rate - a.overall.rate.rate == pytest.approx(-1 / 3)


def test_order_of_tasks_does_not_matter(solved, half_solved):
    a = read_summary(RunDirectory(solved))
    assert compare(a, resummarise(half_solved, lambda rows: rows[::-1])) == compare(
        a, read_summary(RunDirectory(half_solved))
    )


def test_an_error_is_left_out_and_is_no_loss(solved):
    b = resummarise(solved, lambda rows: [replace(rows[0], success=None), *rows[1:]])
    result = compare(read_summary(RunDirectory(solved)), b)
    assert (result.complete, result.unpaired, result.overall.pairs, result.overall.lost) == (
        False,
        ["reach-v3-0"],
        3,
        0,
    )


def test_a_group_is_one_sample_and_practice_does_not_count(solved, half_solved):
    def grouped(rows):
        phases = {"reach-v3": "practice", "push-v3": "exam"}
        one = {"task": "push-v3", "bucket": "hard", "group": "g"}
        return [replace(row, **one, episode=i, phase=phases[row.task]) for i, row in enumerate(rows)]

    result = compare(*(resummarise(run, grouped, scoring=GROUPED) for run in (solved, half_solved))).overall
    assert (result.pairs, result.lost, result.clusters, result.p_value) == (2, 2, 1, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"protocol_id": "another"}, "protocol is .* in A and another in B"),
        ({"seed": 1}, "seed is 4042 in A and 1 in B"),
        ({"budgets": Budgets(400, 200, None)}, "max_policy_calls is None in A and 200 in B"),
        ({"change": lambda rows: rows[:2]}, "only A has push-v3 episode 0 and 1 more"),
        ({"change": lambda rows: [*rows[:3], replace(rows[3], goal=[0.0])]}, "initial state differs in 1 of 4"),
        ({"change": lambda rows: [replace(row, initial_state_sha256="0") for row in rows]}, "differs in 4 of 4"),
        ({"change": lambda rows: [replace(row, success=None) for row in rows]}, "nothing to compare"),
    ],
)
def test_other_conditions_are_refused_by_name(solved, change, message):
    with pytest.raises(UsageError, match=message):
        compare(read_summary(RunDirectory(solved)), resummarise(solved, **change))
