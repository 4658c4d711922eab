"""The piper track through the real commands, sockets and processes."""

import json
import subprocess
import sys

import pytest

from simwire_bus.stored.run import Settings
from simwire_node.spec.resolve import resolve
from tests.support import events_of, simwire, summary_of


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


@pytest.mark.sweep
def test_the_witness_plays_a_whole_task_over_the_bus_and_it_verifies_and_replays(tmp_path):
    options = ["--policy", "expert", "--tasks", "pitch_pot", "--state-only-smoke", "--workers", 1]
    simwire("eval", "--track", "piper", *options, "--output-dir", tmp_path / "run")
    assert summary_of(tmp_path / "run")["tasks"]["pitch_pot"]["points"] == 100
    assert "the ball is in the pot" in json.dumps(events_of(tmp_path / "run", "pitch_pot-44")[-1])
    assert "Verified: 45 episodes" in simwire("verify", tmp_path / "run")
    assert "Confirmed: 45 outcomes" in simwire("replay", tmp_path / "run", "--workers", 1)
