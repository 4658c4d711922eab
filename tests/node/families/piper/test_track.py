"""The piper track through the real commands, sockets and processes."""

import json
import subprocess
import sys

import av
import pytest

from simwire_bus.stored.records import Claim, Counters
from simwire_bus.stored.run import Settings
from simwire_node.episode._observer import Observer
from simwire_node.episode.event_log import EventSink
from simwire_node.spec.resolve import resolve
from tests.support import events_of, simwire, summary_of, write_policy

BOTH_NAMINGS = """
    import copy, json, pickle

    class Policy:
        def reset(self, task_spec):
            self.full_action = task_spec["full_action"]

        def act(self, observation, info):
            images, names = observation["images"], {"robot0_head_camera": "head", "robot0_wrist_right": "wrist_right"}
            for each in (images, images.copy(), copy.deepcopy(images), pickle.loads(pickle.dumps(images))):
                assert all(name in each and each[name] is each.get(name) is each[own] for name, own in names.items())
            told = {**info, "cameras": list(images), "left": "robot0_wrist_left" in images, "full": self.full_action}
            with open("told.jsonl", "a") as file:
                print(json.dumps(told), file=file)
            return None if info["step"] else [0] * (14 if told["left"] else 7)
"""


def test_listing_the_track_loads_no_simulator():
    script = (
        "import sys; from simwire_node.spec.resolve import Settings, resolve; "
        "resolve(Settings(track='piper')); print({'mujoco', 'numba'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_a_task_has_three_groups_of_ten_practices_and_five_exams_and_shows_nothing_hidden():
    plan = resolve(Settings(track="piper", tasks="pitch_pot"))
    phases = ["practice"] * 10 + ["exam"] * 5
    assert [(slot.group, slot.phase) for slot in plan.slots] == [
        (f"pitch_pot/{n}", p) for n in range(3) for p in phases
    ]
    spec = plan.task_spec("pitch_pot")
    assert list(spec["observation"]["cameras"]) == ["head", "wrist_right"]
    assert spec["observation"]["state"] == {
        "joint_pos": [6],
        "joint_vel": [6],
        "hand_pos": [3],
        "hand_quat": [4],
        "gripper_opening": [1],
    }
    assert (spec["action"]["size"], spec["action"]["control_hz"]) == (7, 50)


def test_a_policy_may_use_react_manips_names_and_is_told_the_score_and_the_size_of_an_action(tmp_path):
    options = [
        "--tasks",
        "pitch_pot,button_indicator_matching",
        "--instances",
        0,
        "--episodes",
        1,
        "--output-dir",
        "run",
    ]
    options += ["--policy", write_policy(tmp_path, BOTH_NAMINGS), "--renderer", "raster", "--evidence", "video"]
    simwire("eval", "--track", "piper", *options, cwd=tmp_path)
    pot, _, buttons, _ = map(json.loads, (tmp_path / "told.jsonl").read_text().splitlines())
    assert (pot["cameras"], pot["left"]) == (["head", "wrist_right"], False)
    assert (buttons["cameras"], buttons["left"]) == (["head", "wrist_right", "wrist_left"], True)
    whole = {"task_instruction": pot["language_prompt"], "round_instruction": "", "round_index": None}
    task, this_round, index = map(buttons["language_prompt_structured"].get, whole)
    assert pot["language_prompt_structured"] == whole
    assert (f"{task} {this_round}", this_round[:7], index) == (buttons["language_prompt"], "Round 1", 0)
    assert (pot["full"], buttons["full"]) == ({"move_m": 1, "turn_rad": 0.2}, {"move_m": 0.08, "turn_rad": 0.4})
    assert pot["feedback"] == {"score": 0, "raw_score": 0}
    for episode in ("pitch_pot-0", "button_indicator_matching-0"):
        with av.open(str(tmp_path / "run/episodes" / episode / "composite.mp4")) as video:
            assert [(frame.width, frame.height) for frame in video.decode(video=0)] == [(960, 480)] * 2
    assert "Verified: 2 episodes" in simwire("verify", tmp_path / "run")


def test_cameras_may_be_chosen_by_react_manips_names():
    plans = (resolve(Settings(track="piper", cameras=f"{name}:depth")) for name in ("Robot0_head_camera", "head"))
    assert next(plans) == (plan := next(plans))
    assert plan.observation_of("pitch_pot")["aliases"] == {"robot0_head_camera": "head"}


@pytest.mark.parametrize(("track", "told"), [("piper", {"score": 0, "raw_score": -20}), ("piper@1", None)])
def test_a_lapsed_round_shows_in_the_feedback(track, told):
    plan = resolve(Settings(track=track, tasks="button_indicator_matching", state_only_smoke=True))
    simulator = plan.build(plan.slots[0], plan.seed)
    claim = Claim(plan.slots[0], 1, 0, plan.budgets, "", "", "", None)
    observer = Observer(plan, claim, None, EventSink(print), Counters())
    simulator.reset()
    while simulator.round.index == 0:
        simulator.step([0] * 14)
    assert observer.observe(simulator).get("feedback") == told


@pytest.mark.sweep
def test_the_witness_plays_a_whole_task_over_the_bus_and_it_verifies_and_replays(tmp_path):
    options = ["--policy", "expert", "--tasks", "pitch_pot", "--state-only-smoke", "--workers", 1]
    simwire("eval", "--track", "piper", *options, "--output-dir", tmp_path / "run")
    assert summary_of(tmp_path / "run")["tasks"]["pitch_pot"]["points"] == 100
    assert "the ball is in the pot" in json.dumps(events_of(tmp_path / "run", "pitch_pot-44")[-1])
    assert "Verified: 45 episodes" in simwire("verify", tmp_path / "run")
    assert "Confirmed: 45 outcomes" in simwire("replay", tmp_path / "run", "--workers", 1)
