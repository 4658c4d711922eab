"""A track whose score is the mean return, which here is negative."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import simwire as api
from simwire_bus.stored.run import Settings
from simwire_bus.wire.messages import Step
from simwire_harness.report.run_page import write_report
from simwire_harness.report.terminal import score_lines
from simwire_node.episode.offline import Player
from simwire_node.spec.resolve import resolve
from simwire_node.spec.simulator import Transition
from tests.commands import invoke
from tests.harness.report.helpers import read_csv, resummarise, texts
from tests.node.families.toy.simulator import Toll
from tests.node.families.toy.test_toy import TOYS
from tests.support import simwire

STEP = Step(episode="", seq=1, actions=np.zeros((1, 2), np.float32))
pytestmark = pytest.mark.usefixtures("toy_family")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("returns")
    options = ["--track", "returns", "--tasks", "nudge", "--max-steps", 3, "--renderer", "raster"]
    for name, speed in (("still", 0), ("west", -1)):
        policy = ["--policy", "tests.node.families.toy.simulator:East", "--policy-args", json.dumps({"speed": speed})]
        assert "Return: -" in simwire("eval", *policy, *options, "--output-dir", folder / name, env=TOYS)
    return folder / "still", folder / "west"


def test_the_score_is_the_mean_return_with_students_interval_wherever_it_is_shown(runs, visit):
    result = api.load(runs[0])
    returns = [episode.total_reward for episode in result.episodes]
    mean, interval = np.mean(returns), stats.t.interval(0.95, 5, np.mean(returns), stats.sem(returns))
    assert (result.measure, result.score) == ("return", pytest.approx(mean))
    assert result.interval == result.tasks["nudge"].return_interval == pytest.approx(interval, abs=1e-5)
    assert (result.metrics()["score"], result.metrics()["score_low"]) == (result.score, result.interval[0])
    score, low, high = (f"{figure:.2f}" for figure in (mean, *interval))
    assert f"{score} [{low}, {high}]" in str(result) and f"Return: {score} [{low}, {high}]" in invoke("verify", runs[0])
    page = visit(runs[0] / "report.html")
    assert texts(page, ".figure, td.mean") == [f"{score} 95% interval {low} to {high}", score]
    pooled = read_csv(runs[0] / "report/tasks.csv")[-1]
    assert [float(pooled[name]) for name in ("return", "return_low")] == pytest.approx([mean, result.interval[0]])
    assert f"{score} & {low} to {high}" in (runs[0] / "report/paper.tex").read_text()


def test_returns_are_compared_pair_by_pair(runs, tmp_path, visit):
    """Each control moves the puck 0.05 to the west, so three of them gain 0.3."""
    output = invoke("compare", *runs, "--output-dir", tmp_path)
    assert "B minus A: +0.30 units of return [+0.30, +0.30]" in output and "p = 0.031" in output
    assert texts(visit(tmp_path / "compare.html"), ".figure b, td.gain") == ["+0.30", "+0.30"]
    row = read_csv(tmp_path / "compare/tasks.csv")[0]
    assert float(row["return_of_B"]) - float(row["return_of_A"]) == pytest.approx(0.3)
    along = api.compare(*runs, along="speed", baseline=runs[0], output_dir=tmp_path / "along")
    assert along.rows[1].difference == pytest.approx(0.3) and "Return along speed" in along._repr_html_()


def test_one_return_has_no_interval_and_an_incomplete_run_no_bound(runs, tmp_path):
    one = resummarise(runs[0], lambda rows: rows[:1])
    assert (one.score, one.interval) == (pytest.approx(one.episodes[0].total_reward), None)
    stopped = resummarise(runs[0], lambda rows: [replace(rows[0], success=None), *rows[1:]])
    assert (stopped.score, stopped.lower_bound) == (None, None) and "bound" not in score_lines(stopped)[0]
    for summary in (one, stopped):
        assert "a lower<br>bound" not in write_report(summary, runs[0], tmp_path).read_text()


def test_a_return_that_is_no_number_is_an_error_and_no_score(monkeypatch):
    monkeypatch.setattr(Toll, "step", lambda self, action: Transition(float("nan"), False, 1))
    result = Player(resolve(Settings(track="returns")), pixels=False).play(None, [STEP], lambda _: None)
    assert (result.success, result.end_reason) == (None, "infrastructure_error")
