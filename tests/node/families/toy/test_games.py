"""One run whose tasks differ in actions, rate, cameras, state and clock, with rounds, and scored by points."""

import json
import shutil
from contextlib import closing
from dataclasses import replace

import av
import gymnasium
import numpy as np
import pandas as pd
import pytest

from simwire_bus.errors import UsageError
from simwire_bus.stored.event_lines import events_in
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import Settings
from simwire_evidence.manifest import file_hash, read_manifest, read_run
from simwire_evidence.video import VideoWriter
from simwire_harness.check.conformance.checks import node_at
from simwire_harness.check.verify import verify_run
from simwire_harness.export import Export
from simwire_harness.report.clip import write_clip
from simwire_harness.report.compare_page import write_comparison
from simwire_harness.report.terminal import score_lines
from simwire_harness.results.compared_runs import ComparedRun
from simwire_harness.results.comparison import build_comparison
from simwire_harness.results.paired import compare
from simwire_harness.results.summary import read_summary
from simwire_node.episode.offline import Player
from simwire_node.replay.replayer import Replayer
from simwire_node.spec.resolve import plan_of, resolve
from tests.harness.report.helpers import read_csv, resummarise, texts
from tests.node.families.toy.simulator import Game
from tests.node.families.toy.test_toy import TOYS
from tests.support import TOKEN, events_of, serve, simwire

NUDGE, TOUR = 100 * 0.2 / 0.3, 100 * 0.06 / 0.7
"""The points for the way that a puck goes at half speed, within each task's horizon."""

pytestmark = pytest.mark.usefixtures("toy_family")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("games")
    options = ["--track", "games", "--oracle", "--renderer", "raster", "--output-dir", "run"]
    output = simwire("eval", "--policy", "tests.node.families.toy.simulator:Witness", *options, cwd=folder, env=TOYS)
    assert f"Headline: {(NUDGE + TOUR) / 2:.1f} points [" in output and "tour: short of the mark (2)" in output
    return folder / "run"


def test_each_task_has_its_own_clock_cameras_and_rate(run):
    stated, summary = read_run(RunDirectory(run)), read_summary(RunDirectory(run))
    limits = [(own.max_steps, own.task_seconds) for own in map(stated.budgets_of, ("nudge", "tour"))]
    assert limits == [(4, 1200), (6, 2400)]
    assert [row.controls for row in summary.episodes] == [4] * 4 + [6] * 4
    for episode, count, hz in (("nudge-0", 1, 20), ("tour-0", 4, 50)):
        videos = list((run / "episodes" / episode).glob("*.mp4"))
        with av.open(str(videos[-1])) as video:
            assert (len(videos), video.streams.video[0].average_rate) == (count, hz)
    assert not verify_run(RunDirectory(run)).problems


def _last_frame(path):
    with av.open(str(path)) as video:
        return [frame.to_ndarray(format="rgb24").astype(float) for frame in video.decode(video=0)][-1]


def test_the_composite_has_the_first_camera_on_the_left_and_the_others_on_the_right(run, tmp_path):
    folder = run / "episodes/tour-0"
    first, *others = (_last_frame(folder / f"{name}.mp4") for name in ("above", "from0", "from90"))
    wanted = np.hstack([first, np.vstack([image.reshape(32, 2, 48, 2, 3).mean((1, 3)) for image in others])])
    assert write_clip(run, "tour-0", tmp_path / "clip.mp4", "Composite", None).camera == "composite"
    for path in (folder / "composite.mp4", tmp_path / "clip.mp4"):
        assert np.abs(_last_frame(path) - wanted).mean() < 3 < np.abs(_last_frame(path) - wanted[::-1]).mean()


def test_verify_notices_a_composite_that_shows_something_else(run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "copy") / "episodes/tour-0"
    with closing(VideoWriter(folder / "composite.mp4", 144, 64, 50)) as writer:
        for _ in range(7):
            writer.add(np.full((64, 144, 3), 255, np.uint8))
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["files"]["composite.mp4"] = file_hash(folder / "composite.mp4")
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert "composite.mp4 does not show frame 0" in str(verify_run(RunDirectory(tmp_path / "copy")).problems)


def test_options_lower_or_replace_the_limits_of_each_task():
    plan = resolve(Settings(track="games", max_steps=5, task_seconds=9.0))
    assert [(own.max_steps, own.task_seconds) for own in map(plan.budgets_of, plan.tasks)] == [(4, 9), (5, 9)]
    assert plan.protocol_id.endswith("v1+steps5") and resolve(plan.settings) == plan
    assert resolve(Settings(track="games")).protocol_id.endswith("v1")
    with pytest.raises(UsageError, match="longest horizon of 4"):
        resolve(Settings(track="games", tasks="nudge", max_steps=5))


def test_a_policy_is_told_its_size_its_round_and_its_grade(run):
    told = [json.loads(line) for line in (run.parent / "told.jsonl").read_text().splitlines()]
    assert told[0] == {"success": False, "points": pytest.approx(NUDGE, abs=0.01), "reason": "short of the mark"}
    parts = {"task": "Visit the marks.", "text": "Now mark 1.", "index": 1}
    assert told[6] == {"size": 14, "whole": "Visit the marks. Now mark 1.", **parts}
    assert [event["control"] for event in events_of(run, "tour-0", "instruction")] == [0, 2, 4, 6]


def test_replay_holds_the_instruction_and_the_reason_against_the_record(run):
    directory, folder = RunDirectory(run), run / "episodes/tour-1"
    manifest, replayer = read_manifest(directory, folder), Replayer(plan_of(read_run(directory)), pixels=False)

    def difference(result=manifest.result, change=lambda event: event):
        return replayer.confirm(manifest.start, result, lambda: map(change, events_in(folder)))[0]

    def reworded(event):
        return replace(event, instruction="Rest.") if getattr(event, "round", None) and event.control == 4 else event

    assert difference() is None
    assert "the instruction after 4 controls" in difference(change=reworded)
    assert "reason" in difference(replace(manifest.result, reason="on the mark"))


@pytest.mark.parametrize("points", [None, 120.0, float("nan")])
def test_points_out_of_range_are_an_error_and_no_score(monkeypatch, points):
    monkeypatch.setattr(Game, "points", property(lambda _: points, lambda *_: None), raising=False)
    result = Player(resolve(Settings(track="games")), pixels=False).play(None, [], lambda _: None)
    assert (result.success, result.points, result.end_reason) == (None, None, "infrastructure_error")


def test_an_error_leaves_a_lower_bound_in_points(run):
    summary = resummarise(run, lambda rows: [*rows[:-1], replace(rows[-1], success=None, end_reason="not_attempted")])
    assert summary.score is None and summary.lower_bound == pytest.approx((2 * NUDGE + TOUR) / 4, abs=0.01)
    assert "35.5 points, the mean of the groups' exam points if no other episode earns" in score_lines(summary)[0]


def test_a_comparison_sees_points_where_no_success_changed(run, tmp_path):
    a = read_summary(RunDirectory(run))
    b = resummarise(run, lambda rows: [replace(row, points=row.points + 10) for row in rows])
    comparison = compare(a, b)
    assert (comparison.overall.difference, comparison.overall.gained, comparison.overall.p_value) == (10, 4, 0.125)
    page = write_comparison(build_comparison([ComparedRun(a, run), ComparedRun(b, run)]), tmp_path).read_text()
    assert "<b>+10.0</b>" in page and page.count('<a class="chip gained') == 4
    assert read_csv(tmp_path / "compare/tasks.csv")[0]["points_of_B"] in ("76.7", "18.6")


def test_the_page_shows_points_all_cameras_and_the_instruction_of_the_moment(run, visit):
    page = visit(run / "report.html", "tour-1")
    assert texts(page, ".figure b") == ["37.6"] and texts(page, "td.mean") == ["66.7", "8.6"]
    assert texts(page, ".videos figcaption") == ["above", "from0", "from90"] and len(texts(page, ".plot")) == 15
    assert texts(page, "#curves figcaption")[0] == "all tasks exams 37.6 points"
    for control, mark in ((1, 0), (4, 2), (3, 1)):
        page.fill("#scrubber", str(control))
        assert texts(page, "#instruction") == [f"Visit the marks. Now mark {mark}."]
    assert page.input_value("#speed") == "1"


def test_verify_notices_other_points_on_the_page(run, tmp_path):
    page = shutil.copytree(run, tmp_path / "copy") / "report.html"
    page.write_text(page.read_text().replace('mean">8.6</td>', 'mean">88.6</td>'))
    assert "report.html does not show" in verify_run(RunDirectory(page.parent), decode=False).problems[0]


def test_the_export_has_a_dataset_for_each_form_and_a_task_for_each_round(run, tmp_path):
    Export(successes_only=False, privileged=False, scored_goals=True).write(RunDirectory(run), tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["14-actions-50hz", "2-actions-20hz"]
    tour = tmp_path / "14-actions-50hz"
    info = json.loads((tour / "meta/info.json").read_text())
    assert (info["fps"], info["total_episodes"], info["features"]["observation.state"]["shape"]) == (50, 4, [3])
    assert list(pd.read_parquet(tour / "data/chunk-000/file-000.parquet")["task_index"][:6]) == [0, 0, 1, 1, 2, 2]
    assert pd.read_parquet(tour / "meta/tasks.parquet").index[2] == "Visit the marks. Now mark 2."
    assert json.loads((tour / "meta/simwire.json").read_text())["episodes"][0]["points"] == pytest.approx(
        TOUR, abs=0.01
    )


def test_a_development_node_conforms_and_its_gymnasium_env_follows_the_task():
    with serve("--dev", "--track", "games", "--tasks", "tour,nudge", "--renderer", "raster", env=TOYS) as node:
        assert node_at(node.endpoint, node.key, 60, play=False) == 0
        for task, size, cameras, horizon in (("nudge", 2, 1, 4), (None, 14, 3, 6)):
            with gymnasium.make(
                "simwire_client.gym:simwire/Node-v0", endpoint=node.endpoint, key=TOKEN, task=task
            ) as env:
                seen, _ = env.reset(seed=1)
                assert seen in env.observation_space and len(seen["images"]) == cameras
                *_, truncated, info = [env.step(np.zeros(size, np.float32)) for _ in range(horizon)][-1]
                assert (truncated, info["points"], info["reason"]) == (True, 0, "short of the mark")
                with pytest.raises(UsageError, match="make another env"):
                    env.reset(options={"task": "tour" if task else "nudge"})
