"""`--policy lerobot:` with the real LeRobot and small untrained checkpoints. `just check-lerobot` runs this."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.node.families.libero.conftest import installed, libero_home  # noqa: F401 - fixtures
from tests.support import QUICK, events_of, simwire, summary_of

PYTHON = os.environ.get("LEROBOT_PYTHON")
META_WORLD = ["--track", "lerobot", *QUICK, "--episodes", 2]
PUSHT = ["--env", "gym_pusht/PushT-v0", "--env-args", '{"obs_type": "pixels_agent_pos"}', "--env-python", PYTHON]
pytestmark = [pytest.mark.sweep, pytest.mark.skipif(not PYTHON, reason="LEROBOT_PYTHON names no Python with LeRobot")]


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("check points")
    script = Path(__file__).with_name("small_checkpoints.py")
    subprocess.run([PYTHON, script, folder], check=True, env={**os.environ, "SDL_VIDEODRIVER": "dummy"})
    return folder


def evaluate(checkpoint, output, *options, status=0, **arguments):
    policy = ["--policy", f"lerobot:{checkpoint}", "--policy-python", PYTHON, "--policy-args", json.dumps(arguments)]
    return simwire("eval", *policy, "--output-dir", output, *options, status=status)


def executed(output, folder="reach-v3-0"):
    starts = events_of(output, folder, "native_start")
    return np.array([event["action"] for event in starts if event["call"] == "control"], np.float32)


def provider(output):
    return json.loads(summary_of(output)["episodes"][0]["provider"])


def test_actions_are_unnormalised_and_depend_on_no_other_episode_or_batch(checkpoints, tmp_path):
    evaluate(checkpoints / "act", tmp_path / "alone", *META_WORLD)
    actions = executed(tmp_path / "alone")
    assert actions.shape == (10, 4)
    np.testing.assert_allclose(actions, 0.5, atol=0.1)
    evaluate(checkpoints / "act", tmp_path / "second", *META_WORLD, "--tasks", "push-v3,reach-v3")
    np.testing.assert_array_equal(executed(tmp_path / "second"), actions)
    evaluate(checkpoints / "act", tmp_path / "batch", *META_WORLD, "--batch", 2)
    for folder in ("reach-v3-0", "reach-v3-1"):
        np.testing.assert_allclose(executed(tmp_path / "batch", folder), executed(tmp_path / "alone", folder), 1e-5)

    evaluate(checkpoints / "act", tmp_path / "replanned", *META_WORLD, n_action_steps=3)
    same = (executed(tmp_path / "replanned") == actions).all(axis=1)
    assert same[:4].tolist() == [True, True, True, False] and provider(tmp_path / "replanned")["n_action_steps"] == 3


def test_a_misnamed_camera_costs_no_attempt_and_the_advice_works(checkpoints, tmp_path):
    scored = [*META_WORLD, "--profile", "top"]
    refusal = evaluate(checkpoints / "top", tmp_path / "refused", *scored, status=2)
    advised = json.loads("{" + re.search(r'"rename_map": {.*?}', refusal)[0] + "}")
    evaluate(checkpoints / "top", tmp_path / "full", *scored, **advised)
    assert [(row["attempts"], row["success"]) for row in summary_of(tmp_path / "full")["episodes"]] == [(1, False)] * 2
    evaluate(checkpoints / "top", tmp_path / "mixed", *META_WORLD, **advised, use_amp=True)
    assert 0 < np.abs(executed(tmp_path / "full") - executed(tmp_path / "mixed")).max() < 0.01


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("two", {}, "failed without its cameras ['observation.images.wrist']"),
        ("act", {"n_actions_steps": 3}, "Did you mean n_action_steps?"),
        ("act", {"n_action_steps": 8}, "chunk size is the upper bound"),
    ],
)
def test_what_does_not_fit_is_named(checkpoints, tmp_path, name, arguments, message):
    assert message in evaluate(checkpoints / name, tmp_path, *META_WORLD, status=2, **arguments)


def test_smolvla_runs_without_the_cameras_and_the_state_of_its_base_model(checkpoints, tmp_path):
    evaluate(checkpoints / "smolvla", tmp_path, *META_WORLD)
    stated = provider(tmp_path)
    assert stated["inputs"] == {"observation.images.camera1": "corner4", "observation.state": "agent_pos"}
    assert stated["absent_cameras"] == ["observation.images.camera2", "observation.images.camera3"]
    assert executed(tmp_path).shape == (10, 4)


@pytest.mark.usefixtures("installed")
def test_on_libero_each_camera_reaches_its_slot(checkpoints, tmp_path):
    options = ["--track", "libero-lerobot", "--tasks", "libero_object/0", "--episodes", 1, "--max-steps", 3]
    evaluate(checkpoints / "libero", tmp_path, *options)
    slots = {"observation.images.camera1": "agentview", "observation.images.camera2": "wrist"}
    assert provider(tmp_path)["inputs"] == {**slots, "observation.state": "agent_pos"}
    assert summary_of(tmp_path)["complete"]


def test_on_an_env_the_actions_are_those_of_lerobots_own_loop_and_an_adapter_changes_them(checkpoints, tmp_path):
    played = {}
    for name in ("pusht", "adapter"):
        evaluate(checkpoints / name, tmp_path / name, *PUSHT, "--episodes", 1, "--max-steps", 20)
        [folder] = (tmp_path / name / "episodes").iterdir()
        played[name] = executed(tmp_path / name, folder.name).tolist()
    assert played["adapter"] != played["pusht"] == json.loads((checkpoints / "pusht.json").read_text())


def test_the_successes_and_returns_on_pusht_are_those_of_lerobot_eval(checkpoints, tmp_path):
    theirs = [f"--policy.path={checkpoints / 'pusht'}", "--env.type=pusht", f"--output_dir={tmp_path / 'theirs'}"]
    theirs += ["--eval.n_episodes=4", "--eval.batch_size=1"]
    command = [Path(PYTHON).with_name("lerobot-eval"), *theirs]
    subprocess.run(command, check=True, env={**os.environ, "SDL_VIDEODRIVER": "dummy"})
    (task,) = json.loads((tmp_path / "theirs/eval_info.json").read_text())["per_task"]
    evaluate(checkpoints / "pusht", tmp_path / "ours", *PUSHT, "--episodes", 4)
    ours = summary_of(tmp_path / "ours")["episodes"]
    assert [row["success"] for row in ours] == task["metrics"]["successes"]
    assert [row["total_reward"] for row in ours] == pytest.approx(task["metrics"]["sum_rewards"], rel=1e-6)
    assert any(row["total_reward"] for row in ours)
