"""Branching from a recorded episode."""

import json
import shutil
import sys
import textwrap

import numpy as np
import pytest

import simwire
from tests.support import simwire as command
from tests.support import summary_of, write_policy

SMALL = {"track": "starvla", "renderer": "raster", "cameras": "corner2:32", "episodes": 2}


def drifting(observation, info):
    """Chunks of 7 that take the hand up and away."""
    return np.tile([-0.6, 0.2, 0.5, info["step"] / 100], (7, 1))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original") / "run"
    return simwire.evaluate(drifting, **SMALL, tasks="reach-v3,push-v3", max_steps=75, output_dir=folder)


def test_a_model_takes_over_in_mid_chunk_and_the_result_verifies_replays_and_compares(original, tmp_path):
    episode, seen = original.episodes[3], []

    def still(observation, info):
        seen.append((info["step"], observation["images"]["corner2"]))
        return np.zeros((40, 4))

    result = episode.rerun(still, from_control=10, output_dir=tmp_path / "rerun")
    (branch,) = result.episodes
    assert (branch.task, branch.episode, branch.controls, result.score, result.scored) == (
        "push-v3",
        1,
        75,
        None,
        False,
    )
    assert seen[0][0] == 10 and "+from10" in result.protocol_id
    np.testing.assert_array_equal(seen[0][1], episode.frames()[10])
    np.testing.assert_array_equal(branch.actions, np.vstack([episode.actions[:10], np.zeros((65, 4))]))
    assert summary_of(original.path)["run_id"] in command("verify", result.path)
    assert "76 of 76 pictures are identical" in command("replay", result.path, "--pixels")
    compared = simwire.compare(result, original, output_dir=tmp_path / "page")
    assert compared.baseline.label == "original" and compared.rows[1].label.endswith("still from 10")

    shutil.rmtree(result.path / "branched-from")
    shutil.copytree(original.path / "episodes/push-v3-0", result.path / "branched-from")
    assert "does not hold the episode that run.json names" in command("verify", result.path, status=1)


def test_the_expert_shows_until_when_a_failure_could_be_saved(original, tmp_path, visit):
    arguments = ("reach-v3 episode 1", "--policy", "expert", "--from", "70, 0,10", "--output-dir", tmp_path)
    said = command("rerun", original.path, *arguments)
    assert "could still be solved from control 10, and no longer from 70" in said
    assert [summary_of(tmp_path / f"from-{n}")["episodes"][0]["success"] for n in (0, 10, 70)] == [True, True, False]
    page = visit(tmp_path / "compare.html")
    assert page.locator(".timeline .chip.success").count() == 2 and "control 10" in page.inner_text("#conclusion")
    page.click(".timeline a:has(.failure)")
    page.wait_for_selector("text=after control 70")
    assert set(page.locator(".reward .branches").evaluate_all("all => all.map(p => p.getAttribute('d'))")) == {
        "M70 0V100"
    }


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"from_control": 75}, "between 0 and 74"),
        ({"from_control": -1}, "from_control"),
        ({"from_control": []}, "from 1 to 100 controls"),
        ({"seed": 3, "profile": "x"}, "leave out --seed, --profile"),
        ({"output_dir": "its own", "overwrite": True}, "holds the episode to branch from"),
    ],
)
def test_a_rerun_that_cannot_be_is_refused_before_anything_is_played(original, keywords, named):
    if "output_dir" in keywords:
        keywords = keywords | {"output_dir": original.path}
    with pytest.raises(simwire.UsageError, match=named):
        original.episodes[0].rerun("zero", **keywords)
    assert simwire.load(original.path).complete


def test_a_rerun_that_broke_is_continued_and_its_policy_is_asked_only_for_its_own_decisions(original, tmp_path):
    source = """
        import os
        class Policy:
            def act(self, observation, info):
                print(info["step"], file=open("asked", "a"))
                if info["step"] == 44 and os.path.exists("fault"):
                    raise RuntimeError("broken")
                info["log"]["step"] = info["step"]
                return [[0, 0, 0, 1]] * 20
    """
    (tmp_path / "fault").touch()
    arguments = ("rerun", original.path, "reach-v3-0", "--policy", write_policy(tmp_path, source), "--from", 4)
    said = command(*arguments, "--output-dir", "rerun", cwd=tmp_path, status=1)
    assert f"simwire rerun {original.path} reach-v3-0 --from 4" in said
    (tmp_path / "fault").unlink()
    command(*arguments, "--output-dir", "rerun", "--continue", cwd=tmp_path)
    assert (tmp_path / "asked").read_text().split() == ["4", "24", "44", "4", "24", "44", "64"]
    assert simwire.load(tmp_path / "rerun").episodes[0].log["step"][1:].tolist() == [4, 24, 44, 64]
    command("verify", tmp_path / "rerun")


def test_a_crashed_episode_is_compared_with_its_rerun_which_has_neither_its_oracle_nor_other_conditions(
    original, tmp_path
):
    def crashing(observation, info):
        assert info["step"] < 5
        return np.zeros((5, 4))

    def blind(observation, info):
        assert "oracle" not in observation
        return np.zeros((75, 4))

    small = SMALL | {"tasks": "push-v3", "max_steps": 75, "episodes": 1, "perturb": "wording"}
    with pytest.raises(AssertionError):
        simwire.evaluate(crashing, **small, oracle=True, output_dir=tmp_path / "run")
    compared = simwire.load(tmp_path / "run").episodes[0].rerun(blind, [5], output_dir=tmp_path / "rerun")
    assert [(row.label[-8:], row.mean) for row in compared.rows] == [("original", None), ("d from 5", 0)]
    with pytest.raises(simwire.UsageError, match=r"only under its own conditions: .* has none"):
        simwire.compare(original, compared.rows[1].runs[0], output_dir=tmp_path / "page")


def test_a_rerun_is_refused_where_the_original_had_no_call_left(tmp_path):
    small = SMALL | {"tasks": "push-v3", "episodes": 1, "max_policy_calls": 2}
    (episode,) = simwire.evaluate(drifting, **small, output_dir=tmp_path / "run").episodes
    with pytest.raises(simwire.UsageError, match="had used its 2 calls: branch from a control between 0 and 7"):
        episode.rerun(drifting, 8)


@pytest.mark.sweep
def test_a_rerun_from_a_restart_begins_after_it(tmp_path):
    source = """
        from simwire_client import Client
        with Client() as client:
            client.reset()
            client.step([[1, 0, 0, 0]] * 4)
            client.restart()
            client.step([[0, 1, 0, 0]] * 2)
            client.stop()
    """
    (tmp_path / "agent.py").write_text(textwrap.dedent(source))
    options = {"track": "plus-privileged", "tasks": "push-v3", "renderer": "raster", "max_steps": 12}
    run = simwire.evaluate(f"exec:{sys.executable} {tmp_path}/agent.py", **options, output_dir=tmp_path / "run")
    (again,) = run.episodes[0].rerun("zero", 4, output_dir=tmp_path / "rerun").episodes
    np.testing.assert_array_equal(again.geometry["point:tcp"][4], run.episodes[0].geometry["point:tcp"][0])
    command("replay", tmp_path / "rerun")


def test_under_a_delay_an_episode_of_a_scored_shard_branches_where_its_policy_was_asked(tmp_path):
    conditions = {"tasks": "push-v3", "max_steps": 30, "delay": 2, "perturb": "wording,light", "shard": "1/2"}
    (episode,) = simwire.evaluate(drifting, **SMALL, **conditions, profile="p", output_dir=tmp_path / "run").episodes
    with pytest.raises(simwire.UsageError, match="such as at 9 or 18"):
        episode.rerun(drifting, 10)
    (again,) = episode.rerun(drifting, 18, output_dir=tmp_path / "rerun").episodes
    np.testing.assert_array_equal(again.actions, episode.actions)
    np.testing.assert_array_equal(again.frames()[-1], episode.frames()[-1])
    assert json.loads((tmp_path / "rerun/run.json").read_text())["profile"] is None
    command("replay", tmp_path / "rerun")


@pytest.mark.sweep
@pytest.mark.parametrize(
    "conditions",
    [
        {"track": "adapt", "tasks": "push-v3", "instances": [1], "episodes": 2},
        {"track": "piper", "tasks": "curling_push", "instances": [0], "episodes": 2},
        {"track": "plus", "tasks": "push-v3"},
        {"track": "plus-privileged", "tasks": "push-v3"},
        {"track": "metaworld", "tasks": "MT10", "episodes": 2},
        {"env": "Pendulum-v1", "episodes": 2},
    ],
    ids=lambda each: each.get("track", "env"),
)
def test_every_kind_of_track_is_read_and_branched(conditions, tmp_path):
    renderer = {} if "env" in conditions else {"renderer": "raster"}
    run = simwire.evaluate(
        "random", **conditions, **renderer, max_steps=8, evidence="actions", output_dir=tmp_path / "a"
    )
    episode = run.episodes[-1]
    assert all(len(array) == 9 for array in episode.states.values())
    if conditions.get("track") in ("adapt", "piper", "plus"):
        assert len(episode.frames()[:]) == len(episode.geometry["point:tcp"]) == 9
    compared = episode.rerun("zero", [0, 3], batch=None if "instances" in conditions else 1, output_dir=tmp_path / "b")
    (branch,) = simwire.load(compared.rows[2].runs[0]).episodes
    np.testing.assert_array_equal(branch.actions[:3], episode.actions[:3])
    assert (branch.actions[3] != episode.actions[3]).any()
    command("replay", compared.rows[2].runs[0])
