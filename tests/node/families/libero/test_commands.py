"""LIBERO through the other commands and options."""

import json

import numpy as np
import pandas as pd
import pytest

from simwire_node.families.libero.catalog import CATALOG
from tests.harness.windows.test_windows import display  # noqa: F401
from tests.support import events_of, finish, simwire, start, summary_of, write_policy

pytestmark = [pytest.mark.sweep, pytest.mark.usefixtures("installed"), pytest.mark.timeout(3600)]
STOVE = "turn_on_the_stove"
FRAGILE = """
    import pathlib

    class Policy:
        def act(self, observation, info):
            if info["step"] == 4 and pathlib.Path("break").exists():
                pathlib.Path("break").unlink()
                raise RuntimeError("out of memory")
            return [[1, 0, -1.5, 0.2, 0, float(observation["state"]["agent_pos"][0]), 1]] * 2

        def act_batch(self, observations, infos):
            return list(map(self.act, observations, infos))
"""


def evaluate(folder, *options, **how):
    return simwire("eval", "--track", "libero", *options, "--output-dir", folder, **how)


def final_states(folder):
    return {(row["task"], row["episode"]): row["final_state_sha256"] for row in summary_of(folder)["episodes"]}


def test_a_batch_and_a_continued_run_have_the_same_episodes_and_an_error_is_no_failure(tmp_path):
    policy = ("--policy", write_policy(tmp_path, FRAGILE), "--tasks", "libero_90/20", "--episodes", 3, "--max-steps", 6)
    options = (*policy, "--cameras", "wrist:32", "--evidence", "actions")
    said = evaluate(tmp_path / "batch", *options, "--batch", 2, cwd=tmp_path)
    assert "libero_90/20 " in said and "18 clipped actions" in said
    (tmp_path / "break").touch()
    assert "INCOMPLETE" in evaluate(tmp_path / "broken", *options, cwd=tmp_path, status=1)
    evaluate(tmp_path / "broken", *options, "--continue", cwd=tmp_path)
    assert summary_of(tmp_path / "broken")["continued"] == 1
    assert final_states(tmp_path / "broken") == final_states(tmp_path / "batch")
    assert len(set(final_states(tmp_path / "batch").values())) == 3
    simwire("verify", tmp_path / "broken")
    assert "Confirmed: 3 outcomes" in simwire("replay", tmp_path / "broken", "--workers", 1)


def test_conditions_and_other_cameras_change_what_is_seen_and_not_the_physics(tmp_path):
    options = ("--policy", "random", "--tasks", "libero_10/4", "--episodes", 1, "--max-steps", 1, "--geometry")
    cameras, name = ("--cameras", "agentview,wrist:depth,sideview"), f"{CATALOG.aliases['libero_10/4']}-0"
    evaluate(tmp_path / "clean", *options, *cameras)
    evaluate(tmp_path / "changed", *options, *cameras, "--perturb", "camera,light,texture,wording")
    assert final_states(tmp_path / "clean") == final_states(tmp_path / "changed")
    clean, changed = (events_of(tmp_path / run, name, "frame")[0] for run in ("clean", "changed"))
    assert clean["instruction"] != changed["instruction"]
    assert all(
        clean["images"][c]["pixels"] != changed["images"][c]["pixels"] for c in ("agentview", "wrist", "sideview")
    )
    simwire("replay", tmp_path / "changed", "--pixels")
    line = json.loads((tmp_path / "clean/episodes" / name / "geometry.jsonl").read_text().splitlines()[0])
    places = {entity["id"]: entity for entity in line["entities"]}
    assert places["plate_1_main"]["kind"] == "object" and places["robot0_link1"]["kind"] == "robot"


def test_the_expert_on_the_training_seed_is_exported_and_the_scored_states_are_not(tmp_path):
    options = ("--policy", "expert", "--tasks", STOVE, "--episodes", 1, "--cameras", "agentview:32,wrist:32")
    evaluate(tmp_path / "run", *options, "--seed", 2000)
    simwire("export", tmp_path / "run", "--format", "lerobot", "--privileged", "--output-dir", tmp_path / "data")
    features = json.loads((tmp_path / "data/meta/info.json").read_text())["features"]
    assert features["observation.state"]["shape"] == [8] and features["observation.environment_state"]["shape"] == [68]
    rows = pd.read_parquet(next((tmp_path / "data/data").rglob("*.parquet")))
    assert rows["next.success"].iloc[-1] and rows["observation.environment_state"].iloc[-1][-1] > 0.4  # the knob
    evaluate(tmp_path / "scored", *options, "--seed", 0, "--max-steps", 1)
    refusal = simwire("export", tmp_path / "scored", "--format", "lerobot", "--output-dir", tmp_path / "no", status=2)
    assert "Record training data with --seed 2000" in refusal
    first, second = (events_of(tmp_path / run, f"{STOVE}-0", "frame")[0] for run in ("run", "scored"))
    assert first["images"]["agentview"]["pixels"] != second["images"]["agentview"]["pixels"]


def test_keys_move_and_turn_the_hand(display, tmp_path):  # noqa: F811
    options = ("--track", "libero", "--tasks", STOVE, "--episodes", 1, "--output-dir", tmp_path)
    teleop = start("teleop", *options, env=display.env)
    try:
        display.wait_for("episode 1, control 0")
        display.xdotool("key", "Up", "key", "Right", "key", "j")
        display.wait_for("episode 1, control 3")
        display.xdotool("key", "Return")
        finish(teleop)
    finally:
        teleop.terminate()
    actions = [e["action"] for e in events_of(tmp_path, f"{STOVE}-0", "native_start") if e["call"] == "control"]
    assert np.allclose(actions, [[0.4, 0, 0, 0, 0, 0, -1], [0, -0.4, 0, 0, 0, 0, -1], [0, 0, 0, 0, 0, 0.4, -1]])
