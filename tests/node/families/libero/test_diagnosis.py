"""From a failure on LIBERO to its cause: its stage, its frames and its branches, under the rasteriser."""

import math

import numpy as np
import pytest

import simwire
from simwire_node.families.libero.catalog import POSES
from simwire_node.families.libero.expert import Expert
from simwire_pins.libero.catalog import ROWS
from tests.support import simwire as command

pytestmark = pytest.mark.usefixtures("installed")
STAGES = ["not_reached", "reached", "moved", "near_goal"]


class Stopped:
    """The expert, until the native observation shows the stage whose place is the episode's index."""

    def __init__(self, thing, target):
        self._expert, self._names = Expert(), (thing, target)

    def begin_episode(self, episode_index):
        self._expert.reset()
        self._stage, self._first = STAGES[episode_index], None

    def act(self, observation, info):
        native, things = observation["oracle"]["native"], ROWS[observation["oracle"]["task"]].things
        thing, target = (native[POSES].reshape(-1, 7)[things.index(name), :3] for name in self._names)
        self._first, action = thing if self._first is None else self._first, self._expert.act(observation)
        arrived = {
            "not_reached": math.dist(native[:3], thing) < 0.13,
            "reached": action[6] > 0 and native[6] < 0.034,
            "moved": math.dist(thing, self._first) > 0.04,
            "near_goal": math.dist(thing, target) < self._near,
        }
        return None if arrived[self._stage] else action

    @property
    def _near(self):
        return 0.16 if self._names[1] == "basket_1" else 0.05


@pytest.mark.parametrize(
    ("task", "thing", "target"),
    [
        ("libero_goal/8", "akita_black_bowl_1", "plate_1"),
        pytest.param("libero_object/0", "alphabet_soup_1", "basket_1", marks=pytest.mark.sweep),
    ],
)
def test_a_policy_that_stops_at_each_stage_is_found_there_and_the_expert_takes_over(tmp_path, task, thing, target):
    conditions = {"track": "libero", "tasks": task, "episodes": 4, "oracle": True, "state_only_smoke": True}
    result = simwire.evaluate(Stopped(thing, target), **conditions, output_dir=tmp_path / "run")
    assert [episode.stage for episode in result.episodes] == STAGES
    in_mid_air = result.episodes[2]
    (saved,) = in_mid_air.rerun("expert", in_mid_air.controls, output_dir=tmp_path / "rerun").episodes
    assert saved.success and saved.actions[in_mid_air.controls, 6] == 1


@pytest.mark.sweep
def test_joints_and_goals_of_several_conditions_have_stages(tmp_path):
    conditions = {"track": "libero", "episodes": 1, "oracle": True, "state_only_smoke": True}
    still = simwire.evaluate(
        "zero", **conditions, tasks="libero_goal,libero_10", max_steps=10, output_dir=tmp_path / "a"
    )
    assert {episode.stage for episode in still.episodes} == {"not_reached"}
    (solved,) = simwire.evaluate("expert", **conditions, tasks="turn_on_the_stove", output_dir=tmp_path / "b").episodes
    stages = [
        solved.rerun(lambda: None, control, output_dir=tmp_path / str(control)).episodes[0].stage
        for control in (5, int(np.argmax(solved.actions[:, 6] > 0)) + 8, solved.controls - 1)
    ]
    assert stages == ["not_reached", "reached", "near_goal"]


def test_the_rasteriser_draws_what_opengl_does_in_a_batch_and_again_in_a_replay(tmp_path):
    conditions = {"track": "libero", "tasks": "libero_10/9", "episodes": 2, "max_steps": 6, "renderer": "raster"}
    result = simwire.evaluate("random", **conditions, batch=2, output_dir=tmp_path / "run")
    assert "+raster-v1" in result.protocol_id
    assert "28 of 28 pictures are identical" in command("replay", result.path, "--pixels", "--workers", 1)
    ours, theirs = (result.episodes[1].frames("wrist", renderer=name)[-1] for name in (None, "native"))
    assert 0 < np.mean((ours - theirs.astype(float)) ** 2) < 255**2 / 10**4
