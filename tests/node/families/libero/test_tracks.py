"""What the tracks declare, which needs no simulator."""

import pytest

from simwire_bus.stored.run import Settings
from simwire_node.spec.resolve import resolve
from tests.support import simwire


def plan(track="libero", **settings):
    return resolve(Settings(track=track, **settings))


@pytest.mark.parametrize(("track", "seed", "spatial"), [("libero", 7, 220), ("libero-lerobot", 1000, 280)])
def test_the_default_is_four_suites_of_50_episodes_a_task_with_their_own_horizons(track, seed, spatial):
    run = plan(track).new_run()
    horizons = {slot.bucket: run.budgets_of(slot.task).max_steps for slot in run.schedule}
    assert horizons == {"libero_spatial": spatial, "libero_object": 280, "libero_goal": 300, "libero_10": 520}
    assert (len(run.schedule), run.seed, run.scoring.whole, run.scoring.headline) == (2000, seed, (40, 50), "buckets")


@pytest.mark.parametrize(
    ("tasks", "selected", "whole"),
    [
        ("LIBERO-90", 90, 90),
        ("all, libero_90", 130, 130),
        ("libero 10", 10, 40),
        ("libero_90/89,libero_goal/3", 2, 130),
    ],
)
def test_libero_90_is_a_benchmark_of_its_own(tasks, selected, whole):
    chosen = plan(tasks=tasks)
    assert (len(chosen.tasks), chosen.new_run().scoring.whole[0]) == (selected, whole)


def test_a_task_has_its_files_name_a_short_one_and_the_instruction_in_that_name():
    name = "KITCHEN_SCENE10_close_the_top_drawer_of_the_cabinet"
    chosen = plan(tasks=f"Libero_Goal/3 {name.lower()}")
    short = {"open_the_top_drawer_and_put_the_bowl_inside": "libero_goal/3", name: "libero_90/0"}
    assert chosen.tasks == tuple(short) and chosen.new_run().short_names == short
    assert chosen.task_spec(name)["instruction"] == "close the top drawer of the cabinet"
    assert chosen.observation_of(name)["state"] == {"agent_pos": [8]}


@pytest.mark.parametrize("track", ["libero", "libero-lerobot"])
def test_every_seed_but_the_training_seed_plays_the_scored_states(track):
    for seed in (0, 1001, 2000, 2001):
        chosen = plan(track, seed=seed)
        assert chosen.training_seed == 2000
        assert chosen.track.schedule.draws_own_goal(seed, 60) == (seed != 2000) == ("+seed" not in chosen.protocol_id)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--policy", "expert"], "among libero_spatial,libero_object,libero_goal/1,"),
    ],
)
def test_what_cannot_be_played_is_refused_before_anything_is_installed(home, tmp_path, options, said):
    assert said in simwire("eval", "--track", "libero", *options, "--output-dir", tmp_path / "run", status=2)
    assert not any(path.exists() for path in (tmp_path / "run", home / "environments", home / "assets"))


def test_the_list_of_tasks_has_both_names():
    lines = simwire("tasks", "--track", "libero").splitlines()
    assert len(lines) == 130 and lines[27].split() == ["libero_goal/7", "turn_on_the_stove"]
