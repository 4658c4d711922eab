"""How far a failure came, on scripted policies that are stopped at known stages."""

import csv
import math

import numpy as np
import pytest

import simwire
from simwire_node.families.metaworld.expert import Expert

STAGES = ["not_reached", "reached", "moved", "near_goal"]


class Stopped:
    """The expert, until the native observation shows the stage whose place is the episode's index."""

    def __init__(self, lag=0):
        self._expert, self._lag = Expert(), lag

    def begin_episode(self, episode_index):
        self._expert.reset()
        self._stage, self._first = STAGES[max(episode_index - self._lag, 0)], None

    def act(self, observation, info):
        native = observation["oracle"]["native"]
        hand, thing, goal = native[:3] - [0, 0, 0.045], native[4:7], native[-3:]
        self._first = thing if info["step"] < 5 else self._first
        arrived = {
            "not_reached": math.dist(hand, thing) < 0.09,
            "reached": math.dist(hand, thing) < 0.04,
            "moved": math.dist(thing, self._first) > 0.035,
            "near_goal": math.dist(thing, goal) < 0.078,
        }
        return None if arrived[self._stage] else self._expert.act(observation, info)


def test_a_policy_that_stops_at_each_stage_is_counted_there_wherever_counts_are_shown(tmp_path, visit):
    tasks = ["pick-place-v3", "push-v3", "drawer-open-v3"]
    with simwire.Evaluator(track="starvla", tasks=tasks, episodes=4, oracle=True, state_only_smoke=True) as evaluator:
        result, worse = (
            evaluator.run(Stopped(lag), policy_args={"lag": lag}, output_dir=tmp_path / str(lag)) for lag in (0, 1)
        )
        assert evaluator.run("expert", episodes=1, output_dir=tmp_path / "solved").metrics()["failures/moved"] == 0
    assert [episode.stage for episode in result.episodes] == STAGES * 3
    assert result.overall.stages == dict.fromkeys(STAGES, 3) and result.metrics()["push-v3/failures/moved"] == 1
    assert next(csv.DictReader((result.path / "report/tasks.csv").read_text().splitlines()))["near_goal"] == "1"
    compared = simwire.compare(worse, result, output_dir=tmp_path / "page")
    assert [list(row.stages.values()) for row in compared.rows] == [[6, 3, 3, 0], [3, 3, 3, 3]]

    page = visit(result.path / "report.html")
    page.select_option("#state", label="Failures that moved the object")
    assert page.locator("a.chip:not(.dimmed)").evaluate_all("all => all.map(a => a.hash)") == [f"#{t}-2" for t in tasks]
    page = visit(compared.path / "compare.html")
    assert page.locator("#stages details tbody tr").first.locator("td").all_text_contents()[1::3] == ["2 → 1", "0 → 1"]


@pytest.mark.sweep
def test_on_all_tasks_standing_still_reaches_nothing_and_the_expert_has_moved_the_object_before_its_success(tmp_path):
    conditions = {"track": "starvla", "episodes": 2, "state_only_smoke": True, "oracle": True}
    still = simwire.evaluate("zero", **conditions, max_steps=100, output_dir=tmp_path / "still")
    touching_at_the_start = {(task, "reached") for task in ("door-lock-v3", "drawer-close-v3", "handle-press-v3")}
    assert {(each.task, each.stage) for each in still.episodes if each.stage != "not_reached"} == touching_at_the_start
    solved = simwire.evaluate("expert", **conditions, output_dir=tmp_path / "expert").episodes
    all_but_the_last = iter([episode.actions[:-1] for episode in solved])

    def nearly(observation, info):
        return None if info["step"] else next(all_but_the_last)

    cut = simwire.evaluate(nearly, **conditions, output_dir=tmp_path / "cut").episodes
    stages = np.array([[each.task, each.stage] for each, whole in zip(cut, solved, strict=True) if whole.success])
    assert {*stages[stages[:, 1] == "not_reached", 0]} == set()
    with_no_way_to_go = {"reach-v3", "reach-wall-v3", "coffee-button-v3"}  # one control presses that button home
    assert {*stages[stages[:, 1] == "reached", 0]} == with_no_way_to_go
    assert np.mean(stages[:, 1] == "near_goal") > 0.8
