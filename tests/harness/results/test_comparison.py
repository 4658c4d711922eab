"""Many runs in one table: their labels, their order, what pools, and what is refused. No episode is played."""

import json
import re
import secrets
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from simwire_bus.errors import UsageError
from simwire_bus.stored.records import PolicyIdentity
from simwire_bus.stored.run import Settings
from simwire_bus.stored.summary.schema import Row
from simwire_harness.report import comparison_text
from simwire_harness.report._chart import chart_of
from simwire_harness.report.compare_page import write_comparison
from simwire_harness.results.compared_runs import ComparedRun
from simwire_harness.results.comparison import build_comparison
from simwire_harness.results.paired import compare
from simwire_harness.results.statistics import difference_of, holm, t_test
from simwire_harness.results.summary import summarise
from simwire_node.spec.resolve import resolve

EPISODES = 40


def run_of(solved=20, args=None, spec="mine:Policy", folder=None, call=None, weights=None, **settings):
    """A run of one task, whose first episodes succeeded. `solved` may also give each one's outcome."""
    run = resolve(Settings(**{"track": "starvla", "tasks": "reach-v3", "episodes": EPISODES, **settings})).new_run()
    outcomes = [index < solved for index in range(EPISODES)] if isinstance(solved, int) else solved
    policy = PolicyIdentity(spec, json.dumps(args or {}), call=call, weights=weights)
    played = {"policy": policy, "attempts": 1, "end_reason": "stop"}
    rows = [
        Row(**vars(slot), **played, success=success, goal=[run.seed, slot.episode])
        for slot, success in zip(run.schedule, outcomes, strict=True)
    ]
    return ComparedRun(summarise(run, rows), Path("/runs", folder or secrets.token_hex(4)), run.settings)


def labels(*runs, **options):
    return [row.label for row in build_comparison(runs, **options).rows]


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([{"spec": "a:P"}, {"spec": "b:P"}], ["a:P", "b:P"]),
        ([{"profile": "old"}, {"profile": "new"}], ["old", "new"]),
        (
            [{"args": {"weights": f"out/x/{name}.pt", "k": 1}} for name in ("best", "last")],
            ["weights=best.pt", "weights=last.pt"],
        ),
        ([{"args": {"step": step, "weights": f"w{step}.pt"}} for step in (1, 2)], ["step=1", "step=2"]),
        ([{"args": {"a": a, "b": b}} for a, b in ("xx", "xy", "yx")], ["a=x b=x", "a=x b=y", "a=y b=x"]),
        (
            [{"spec": "random"}, {"args": {"a": "x"}}, {"args": {"a": "y"}}],
            ["random", "mine:Policy a=x", "mine:Policy a=y"],
        ),
        ([{"folder": "one/run"}, {"folder": "two/run"}], ["one/run", "two/run"]),
        ([{}, {"delay": "3", "perturb": "light"}], ["clean", "delay:3,light:2"]),
        ([{}, {"renderer": "raster"}], ["native", "raster"]),
    ],
)
def test_a_run_is_labelled_by_what_tells_it_apart(runs, expected):
    assert labels(*(run_of(**run) for run in runs)) == expected


def checkpoints():
    values = ((1.2, 1000), (0.4, 2000), (0.8, 3000))
    return [run_of(args={"noise": noise, "step": step}, folder=f"ckpt{step}") for noise, step in values]


def test_checkpoints_are_named_by_their_axis_or_by_all_that_differs_and_any_argument_names_the_baseline():
    assert labels(*checkpoints(), along="Step") == ["step=1000", "step=2000", "step=3000"]
    assert labels(*checkpoints()) == ["noise=1.2 step=1000", "noise=0.4 step=2000", "noise=0.8 step=3000"]
    for baseline in ("step=2000", "step = 2e3", "noise=0.4"):
        comparison = build_comparison(checkpoints(), baseline=baseline)
        assert comparison_text.folders(comparison)[comparison.baseline.runs[0].root] == "ckpt2000"


def test_long_names_that_differ_in_the_middle_stay_apart_in_the_chart():
    names = [f"{'vision-language-' * 2}{size}-{'finetuned-' * 3}" for size in ("3b", "7b", "70b")]
    shown = [bar.label for bar in chart_of(build_comparison([run_of() for _ in names], names)).bars]
    assert [re.search(r"\d+b", label)[0] for label in shown] == ["3b", "7b", "70b"] and max(map(len, shown)) < 40


def test_every_run_of_a_pooled_baseline_is_matched_as_often():
    runs = [run_of(solved, {"a": solved}) for solved in (10, 30, 25)]
    (row,) = build_comparison(runs, ["old", "old", "new"]).others
    assert [(match.a, match.b) for match in row.matches] == [(runs[0], runs[2]), (runs[1], runs[2])]
    assert np.mean([match.paired.overall.difference for match in row.matches]) == pytest.approx(5 / EPISODES)


def test_an_incomplete_run_among_three_is_marked_and_breaks_the_curve(tmp_path):
    outcomes = (10, [None] + [True] * (EPISODES - 1), 30)
    comparison = build_comparison([run_of(solved, {"step": step}) for step, solved in enumerate(outcomes)])
    assert [cells[3] for cells in comparison_text.as_text(comparison)[1:]] == ["baseline", "+76.9*", "+50.0"]
    method = comparison_text.method(comparison)
    assert f"points, in the {comparison.first.headline}. One marked * " in method and "both outcomes" in method
    chart = chart_of(comparison)
    assert ([dot.joins_next for dot in chart.dots], chart.gaps) == ([False, False], [0.5])
    write_comparison(comparison, tmp_path)
    saved = " ".join(ElementTree.parse(tmp_path / "compare/chart.svg").getroot().itertext())
    assert all(words in saved for words in ("INCOMPLETE", "no value", "The dashed line is the baseline"))
    assert "| +50.0 |" in (tmp_path / "compare/runs.md").read_text()


def test_rows_follow_the_number_in_an_argument_or_else_the_order_given():
    steps = [run_of(args={"weights": f"v2/ckpt_{step}.pt"}) for step in (10000, 2000, 500)]
    comparison = build_comparison(steps)
    assert (comparison.along, [row.x for row in comparison.rows], comparison.baseline.x) == (
        "weights",
        [500, 2000, 10000],
        500,
    )
    assert labels(*steps[:2]) == ["weights=ckpt_10000.pt", "weights=ckpt_2000.pt"]
    two_ways = [run_of(args={"step": step, "lr": lr}) for step, lr in ((3, 0.1), (1, 0.2), (2, 0.3))]
    assert build_comparison(two_ways).along is None
    assert labels(*two_ways) == ["step=3 lr=0.1", "step=1 lr=0.2", "step=2 lr=0.3"]
    assert labels(*two_ways, along=" STEP") == ["step=1", "step=2", "step=3"]
    assert build_comparison([run_of(delay="10"), run_of(), run_of(delay="2")]).along == "delay in controls"


def test_the_baseline_is_chosen_by_label_or_folder_and_the_clean_run_is_that_of_conditions():
    runs = [run_of(10, folder="a"), run_of(20, folder="b"), run_of(30, folder="c")]
    for baseline in ("B ", "/runs/b"):
        assert [
            row.difference and row.difference.difference for row in build_comparison(runs, baseline=baseline).rows
        ] == [-0.25, None, 0.25]
    assert build_comparison(runs[:2], baseline="b").pair.overall.difference == -0.25
    assert build_comparison([run_of(perturb="light"), run_of(), run_of(delay="1")]).baseline.label == "clean"


def test_differences_are_those_of_the_pairs_corrected_for_their_number():
    base, *others = runs = [run_of(solved) for solved in (20, 26, 30, 21)]
    alone = [compare(base.summary, other.summary).overall for other in others]
    together = [row.difference for row in build_comparison(runs).others]
    assert [each.p_value for each in alone] == [2**-5, 2**-9, 1]
    assert [each.p_value for each in together] == [2 * 2**-5, 3 * 2**-9, 1]
    for one, of_many in zip(alone, together, strict=True):
        assert of_many.low < one.low < one.difference == of_many.difference < one.high < of_many.high
    assert comparison_text.conclusion(build_comparison(runs, ["w", "x", "y", "z"])).startswith(
        "Better than w, at the 5% level: y. "
    )
    assert build_comparison(runs[:2]).others[0].difference == alone[0]
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_seeds_of_one_policy_are_more_episodes_and_the_spread_of_several_policies_widens_the_interval():
    (one,) = build_comparison([run_of(count, seed=seed) for seed, count in enumerate((15, 20, 25))]).rows
    (three,) = build_comparison(
        [run_of(n, {"weights": n}, seed=seed) for seed, n in enumerate((15, 20, 25))], ["x"] * 3
    ).rows
    assert (one.seeds, one.score, three.score) == ([0, 1, 2], 0.5, 0.5)
    assert one.interval == pytest.approx(stats.binomtest(60, 120).proportion_ci(method="wilson"))
    assert three.interval == pytest.approx(stats.t.interval(0.95, 2, 0.5, stats.sem([0.375, 0.5, 0.625])))


def test_a_second_seed_strengthens_a_comparison_of_two_policies():
    first, second = ([run_of(5, seed=seed), run_of(n, spec="new:P", seed=seed)] for seed, n in ((0, 15), (1, 11)))
    alone, both = (build_comparison(runs).others[0].difference for runs in (first, first + second))
    assert (alone.p_value, both.p_value) == (2**-9, 2**-15)
    assert both.low > 0 and both.high - both.low < alone.high - alone.low


def test_a_gain_of_one_trained_policy_among_several_is_no_finding():
    def changed(*solved):
        runs = [run_of(n, {"weights": index}, seed=index % 3) for index, n in enumerate((5, 5, 5, *solved))]
        return build_comparison(runs, ["old"] * 3 + ["new"] * 3).others[0].difference

    assert changed(35, 5, 5).p_value == pytest.approx(stats.ttest_rel([35, 5, 5], [5, 5, 5]).pvalue)
    assert changed(35, 5, 5).low < 0 < changed(15, 15, 15).low and changed(15, 15, 15).p_value < 1e-6


def test_profiles_tell_apart_the_checkpoints_behind_one_server():
    def run(solved, profile, seed=0, **known):
        return run_of(solved, spec="starvla://host:1", profile=profile, seed=seed, **known)

    rows = build_comparison([run(5, "old", 1), run(30, "new", 2), run(30, "new", 1), run(5, "Old", 2)]).rows
    assert [[each.summary.profile for each in row.runs] for row in rows] == [["old", "Old"], ["new", "new"]]
    trained = [run(solved, f"trained-{index}") for index, solved in enumerate((5, 5, 5, 35, 5, 5))]
    assert build_comparison(trained, ["old"] * 3 + ["new"] * 3).others[0].verdict == "unclear"
    assert len(build_comparison([run(5, f"seed-{seed}", seed, weights="same") for seed in range(3)]).rows) == 1


def test_runs_with_one_label_pool_whatever_their_policies():
    solved = (10, 14, 12, 20, 31, 25)
    comparison = build_comparison([run_of(n, {"weights": n}) for n in solved], ["old"] * 3 + [" new "] * 3)
    assert [(row.label, len(row.runs)) for row in comparison.rows] == [("old", 3), ("new", 3)]
    difference = comparison.others[0].difference
    assert (difference.pairs, difference.difference) == (EPISODES, pytest.approx(1 / 3, abs=1e-6))
    assert difference.p_value == pytest.approx(stats.ttest_ind(solved[:3], solved[3:], equal_var=False).pvalue)
    assert t_test(difference_of([1.0], [2.0, 4.0], paired=False)) == pytest.approx(stats.ttest_1samp([2, 4], 1).pvalue)
    assert labels(run_of(seed=1), run_of(seed=2), labels=["both", "both"]) == ["both"]


def test_a_run_with_no_outcome_has_a_row_and_no_figures():
    comparison = build_comparison([run_of(20), run_of([None] * EPISODES), run_of([None, *[True] * (EPISODES - 1)])])
    assert not comparison.complete and [row.mean for row in comparison.rows] == [0.5, None, None]
    assert [row.difference and row.difference.pairs for row in comparison.others] == [None, EPISODES - 1]


def test_conditions_and_renderers_are_paired_and_named():
    for other, words in ((run_of(10, perturb="noise"), "conditions"), (run_of(10, renderer="raster"), "renderers")):
        comparison = build_comparison([run_of(20), other])
        assert comparison.pair.overall.difference == -0.25 and f"This compares {words}" in comparison_text.subject(
            comparison
        )
    assert "taken to have kept its weights" in comparison_text.subject(
        build_comparison([run_of(call="1"), run_of(call="2", delay="1")])
    )


@pytest.mark.parametrize(
    ("runs", "options", "message"),
    [
        ([{}, {"delay": "1", "spec": "b:P"}], {}, "both in their conditions and in the policy"),
        ([{}, {"renderer": "raster", "args": {"a": 1}}], {}, "both in the renderer and in the policy"),
        ([{}, {"delay": "1", "renderer": "raster"}], {}, "both in their conditions and in the renderer"),
        ([{}, {"delay": "1", "max_steps": 9}], {}, "protocol is"),
        ([{}, {"delay": "1", "replan_interval": 2}], {}, "replan_interval is"),
        ([{"seed": 1}, {"seed": 2}], {}, "seed is 1 in A and 2 in B.*the same --label"),
        ([{"seed": 1}, {"seed": 2}, {"seed": 1, "spec": "b:P"}], {}, "mine:Policy has 1, 2 and b:P has 1"),
        ([{}, {}, {"tasks": "push-v3", "folder": "c"}], {}, "only /runs/.* has reach-v3 episode 0"),
        ([{}, {"delay": "1"}], {"labels": ["x", "x"]}, "differ in conditions, and do not pool"),
        ([{"seed": 1}, {"seed": 1}, {"seed": 2}], {"labels": ["x"] * 3}, "more runs under one seed"),
        ([{}, {}], {"labels": ["x"]}, "one --label for each"),
        ([{}, {}], {"labels": ["x", " "]}, "from 1 to 80 characters"),
        ([{}, {}], {"labels": ["x", "y"], "baseline": "z"}, "nor a label: x; y"),
        ([{"args": {"step": n}} for n in range(3)], {"along": "steps"}, "Choose from step"),
    ],
)
def test_what_cannot_be_lined_up_is_refused_by_name(runs, options, message):
    with pytest.raises(UsageError, match=message):
        build_comparison([run_of(**run) for run in runs], **options)


def test_one_run_cannot_count_twice():
    run = run_of()
    with pytest.raises(UsageError, match="one run is there 2 times"):
        build_comparison([run, run_of(), replace(run, root=Path("/a/copy"))])


@pytest.mark.sweep
@pytest.mark.parametrize("scatter", [0, 0.15])
def test_chance_alone_seldom_gives_a_finding_and_pooled_intervals_hold_the_truth(scatter):
    """Five rows of three policies each. All have a true rate of a half, about which each run's own is scattered."""
    generator, blank, trials = (
        np.random.default_rng(0),
        [run_of(args={"weights": seed}, seed=seed) for seed in range(3)],
        300,
    )

    def played(run):
        rate = generator.normal(0.5, scatter)
        rows = [replace(row, success=bool(generator.random() < rate)) for row in run.summary.episodes]
        return replace(run, summary=summarise(resolve(run.settings).new_run(), rows))

    names = [name for name in "abcde" for _ in blank]
    comparisons = [build_comparison([played(run) for run in blank * 5], names) for _ in range(trials)]
    found = np.mean([any(row.verdict != "unclear" for row in comparison.others) for comparison in comparisons])
    held = np.mean([row.interval[0] <= 0.5 <= row.interval[1] for comparison in comparisons for row in comparison.rows])
    all_held = np.mean([all(r.difference.low <= 0 <= r.difference.high for r in each.others) for each in comparisons])
    print(f"scatter {scatter}: a finding in {found:.1%}; held: a row's {held:.1%}, all four changes' {all_held:.1%}")
    assert found < 0.075 and held > 0.94 and all_held > 0.925
