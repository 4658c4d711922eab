"""The adapt track through the real command: life cycle, secrecy, invalid groups, clocks and scores."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest

from simwire_bus.errors import Refusal
from simwire_bus.stored.run import Settings
from simwire_bus.stored.summary.schema import Row
from simwire_client import Client
from simwire_harness.results.summary import summarise
from simwire_node.families.metaworld.bank.record import shipped_bank
from simwire_node.spec.resolve import resolve
from tests.support import REPOSITORY, events_of, serve, simwire, summary_of, write_policy

SMOKE = ["--track", "adapt", "--state-only-smoke"]
PHASES = [["practice", index] for index in range(10)] + [["exam", index] for index in range(5)]

DIARIST = """
    import json, os, time

    class Policy:
        def __init__(self, invalid_in=None, hang_in=None, study_s=0):
            self.invalid_in, self.hang_in, self.study_s = invalid_in, hang_in, study_s
            self.first = not any(name.startswith("diary") for name in os.listdir())
            self.diary = open(f"diary-{os.getpid()}", "w", buffering=1)

        def write(self, hook, **arguments):
            print(json.dumps({"hook": hook, **arguments}), file=self.diary)

        def begin_episode(self, *, phase, episode_index, seed, task_spec):
            self.at = [phase, episode_index]
            self.write("begin", at=self.at, varying=task_spec["varying"])

        def act(self, observation, info):
            shapes = {name: array.shape for part in observation.values() for name, array in part.items()}
            wrist = observation["images"].get("gripperPOV")
            self.write("act", shapes=shapes, wrist=wrist is not None and hash(wrist.tobytes()), **info)
            if self.first and self.at == self.hang_in:
                time.sleep(600)
            return [[1.01 if self.first and self.at == self.invalid_in else 1, 0, 0, 0]] * 2

        def end_episode(self, **feedback):
            self.write("end", **feedback)
            if self.at == ["practice", 2]:
                time.sleep(self.study_s)
"""


def play(folder, *options, status=0, **arguments):
    policy = ["--policy", write_policy(folder, DIARIST), "--policy-args", json.dumps(arguments)]
    output = simwire("eval", *policy, *options, "--output-dir", folder / "run", cwd=folder, status=status)
    return output, summary_of(folder / "run")


def diaries(folder):
    found = [[json.loads(line) for line in path.read_text().splitlines()] for path in folder.glob("diary-*")]
    return [diary for diary in found if diary]


def endings(summary):
    return [row["end_reason"] for row in summary["episodes"]]


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """A scored run of one task with images and geometry, by two workers."""
    folder = tmp_path_factory.mktemp("scored")
    options = ["--track", "adapt", "--tasks", "push-v3", "--renderer", "raster", "--max-steps", 2, "--workers", 2]
    return folder, *play(folder, *options, "--geometry", "--profile", "diarist")


def test_each_instance_has_a_process_of_its_own_for_its_fifteen_episodes(scored):
    found = diaries(scored[0])
    assert len(found) == 3
    for diary in found:
        assert [entry["hook"] for entry in diary] == ["begin", "act", "act", "end"] * 15
        assert [entry["at"] for entry in diary[::4]] == PHASES
        assert diary[0]["varying"] == ["action_heading"]
        assert diary[3::4] == [{"hook": "end", "success": False, "controls": 2}] * 15


def test_a_policy_sees_two_cameras_and_its_own_body_after_every_control(scored):
    _, first, second, *_ = diaries(scored[0])[0]
    images = {"corner4": [224, 224, 3], "gripperPOV": [128, 128, 3]}
    assert first["shapes"] == {**images, "hand_pos": [3], "gripper_opening": [1], "joint_pos": [7], "joint_vel": [7]}
    assert (first["step"], second["step"], second["language_prompt"]) == (0, 1, "Push the puck to a goal")
    assert first["wrist"] != second["wrist"]


def test_a_subset_of_tasks_is_partial_and_has_no_score(scored):
    _, output, summary = scored
    assert (summary["complete"], summary["partial"], summary["score"]) == (True, True, None)
    assert "(partial)" in output
    assert summary["overall"]["scheduled"] == 15


def test_the_evidence_has_the_hidden_values_and_the_geometry_of_every_state(scored):
    run = scored[0] / "run"
    (reset,) = (event for event in events_of(run, "push-v3-20", "native_end") if event["call"] == "reset")
    assert reset["details"]["hidden"] == shipped_bank().task("push-v3").episodes[20][1].hidden
    lines = (run / "episodes" / "push-v3-20" / "geometry.jsonl").read_text().splitlines()
    for line, frame in zip(map(json.loads, lines), events_of(run, "push-v3-20", "frame"), strict=True):
        (hand,) = (entity for entity in line["entities"] if entity["id"] == "hand")
        assert (line["control"], hand["position"]) == (frame["control"], frame["state"]["hand_pos"])
    assert len(lines) == 3
    assert "Verified: 45 episodes" in simwire("verify", run)


def test_the_score_is_the_mean_of_the_groups_exams_if_every_group_is_valid():
    plan = resolve(Settings(track="adapt"))
    run, draws = plan.new_run(), np.random.default_rng(0).random(720) < np.tile([0.2] * 10 + [0.7] * 5, 48)
    rows = [Row(**vars(slot), success=bool(draw)) for slot, draw in zip(plan.slots, draws, strict=True)]
    assert summarise(run, rows).score == pytest.approx(draws.reshape(48, 15)[:, 10:].mean(axis=1).mean())
    assert summarise(run, [replace(rows[0], success=None), *rows[1:]]).score is None
    smoke = summarise(resolve(Settings(track="adapt", state_only_smoke=True)).new_run(), rows)
    assert (smoke.complete, smoke.partial, smoke.score) == (True, False, None)


def test_an_invalid_action_invalidates_its_group_and_no_other(tmp_path):
    options = [*SMOKE, "--tasks", "reach-v3", "--max-steps", 1]
    expected = ["horizon"] * 3 + ["policy_error"] + ["not_attempted"] * 11 + ["horizon"] * 30
    output, summary = play(tmp_path, *options, status=1, invalid_in=["practice", 3])
    assert endings(summary) == expected and "Groups with no score: reach-v3/0." in output
    output, unchanged = play(tmp_path, *options, status=2, invalid_in=["practice", 3])
    assert unchanged == summary and "--continue" in output
    assert [group["rate"] and group["rate"]["rate"] for group in summary["groups"].values()] == [None, 0, 0]
    row = summary["episodes"][3]
    assert (row["error"]["code"], row["controls"], summary["score"]) == ("invalid_action", 0, None)
    assert "never clips" in simwire("eval", *SMOKE, "--policy", "zero", "--clip-actions", status=2, cwd=tmp_path)


def test_a_policy_that_dies_between_episodes_does_not_spend_every_group(tmp_path):
    source = "import os\nclass Policy:\n  def act(self, *_): pass\n  def end_episode(self, **_): os._exit(9)"
    options = [*SMOKE, "--tasks", "reach-v3,push-v3", "--policy", write_policy(tmp_path, source), "--output-dir", "run"]
    output = simwire("eval", *options, cwd=tmp_path, status=1)
    assert "status 9, outside an episode" in output and "3 errors in a row" in output
    assert endings(summary_of(tmp_path / "run")) == (["stop"] + ["not_attempted"] * 14) * 3 + ["not_attempted"] * 45


@pytest.mark.sweep
def test_an_episode_that_runs_out_of_time_invalidates_the_rest_of_its_group(tmp_path):
    options = [*SMOKE, "--tasks", "reach-v3", "--max-steps", 1, "--episode-seconds", 3, "--policy-timeout", 4]
    _, summary = play(tmp_path, *options, status=1, hang_in=["exam", 1])
    assert endings(summary) == ["horizon"] * 11 + ["policy_error"] + ["not_attempted"] * 3 + ["horizon"] * 30
    assert summary["episodes"][11]["error"]["code"] == "timeout"


@pytest.mark.sweep
def test_a_tasks_clock_runs_between_episodes_and_each_task_has_its_own(tmp_path):
    options = [*SMOKE, "--tasks", "reach-v3,push-v3", "--max-steps", 1, "--task-seconds", 5]
    _, summary = play(tmp_path, *options, status=1, study_s=6.5)
    assert endings(summary) == (["horizon"] * 3 + ["not_attempted"] * 42) * 2


class Eavesdropper(Client):
    """Keeps every reply, refusals too."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.heard = []

    def _exchange(self, parts):
        self.heard.append(super()._exchange(parts))
        return self.heard[-1]


def leaves(value, path=""):
    if isinstance(value, dict | list | np.ndarray):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{path}/{key}")
    else:
        yield path, value


def test_replies_tell_episodes_apart_only_by_what_the_robot_measures(tmp_path):
    """Whatever reveals a hidden value or its stratum has to differ between episodes in which they differ."""
    tasks = [task for task in shipped_bank().tasks if task.domains]
    options = [*SMOKE, "--geometry", "--tasks", ",".join(task.name for task in tasks), "--output-dir", tmp_path]
    with serve(*options) as node, node.evaluator() as evaluator:
        for task in tasks:
            heard = []
            for _ in range(3):
                with Eavesdropper(node.endpoint, evaluator.open()) as actor:
                    actor.reset()
                    actor.describe()
                    actor.step([1, 0.5, 0, 0])
                    for refused in (actor.observe, actor.reset, lambda: actor.step([2, 0, 0, 0]), actor.reset):
                        with pytest.raises(Refusal):
                            refused()
                heard.append(dict(leaves(actor.heard[1:])))
            assert len({instance.episodes[0].stratum for instance in task.instances}) > 1
            assert heard[0].keys() == heard[1].keys() == heard[2].keys()
            differing = {path for path in heard[0] if len({replies[path] for replies in heard}) > 1}
            fields = {path.split("/")[-2 if "/state/" in path else -1] for path in differing}
            assert fields <= {
                "episode",
                "seed",
                "seconds_left",
                "hand_pos",
                "gripper_opening",
                "joint_pos",
                "joint_vel",
            }
            assert not [path for path in heard[0] if "geometry" in path or "oracle" in path]


@pytest.fixture(scope="module")
def over_the_wire(tmp_path_factory):
    """A run of a program that uses none of simwire's code."""
    folder = tmp_path_factory.mktemp("wire")
    (folder / "raw.py").write_text(
        "import json, os, msgpack, zmq\n"
        "socket = zmq.Context().socket(zmq.REQ); socket.connect(os.environ['SIMWIRE_ENDPOINT'])\n"
        "def ask(verb, **fields):\n"
        "    socket.send(msgpack.packb({'v': 1, 'verb': verb, 'key': os.environ['SIMWIRE_ACTOR_KEY'], **fields}))\n"
        "    return msgpack.unpackb(socket.recv_multipart()[0])\n"
        "with open(f'diary-{os.getpid()}', 'w') as diary:\n"
        "    while (started := ask('reset', after=ask('describe')['episode']))['ok']:\n"
        "        ended = ask('step', episode=started['episode'], seq=1, actions=[1, 0, 0, 0])\n"
        "        print(json.dumps([started['phase'], started['episode_index'], ended['feedback']]), file=diary)\n"
    )
    options = [*SMOKE, "--tasks", "push-v3", "--max-steps", 1, "--output-dir", folder / "run"]
    simwire("eval", *options, "--policy", f"exec:{sys.executable} raw.py", cwd=folder)
    return folder


@pytest.mark.sweep
def test_a_policy_in_another_language_gets_the_same_life_cycle(over_the_wire):
    assert diaries(over_the_wire) == [[[*phase, {"success": False, "controls": 1}] for phase in PHASES]] * 3


@pytest.mark.sweep
def test_a_manifest_replays_the_same_episodes_for_any_policy(over_the_wire, tmp_path):
    runs = summary_of(over_the_wire / "run"), play(tmp_path, "--manifest", over_the_wire / "run" / "run.json")[1]
    first, second = ([run["protocol_id"], *(row["final_state_sha256"] for row in run["episodes"])] for run in runs)
    assert first == second
    assert len(set(first)) == 46


GEOMETER = """
    class Policy:
        requires_geometry_truth = True

        def act(self, observation, info):
            known = {entity["id"]: entity for entity in observation["oracle"]["geometry"]["entities"]}
            way = zip(known["point:goal"]["position"], known["point:tcp"]["position"])
            return [min(max(20 * (goal - tcp), -1), 1) for goal, tcp in way] + [0]
"""


def test_geometry_reaches_a_policy_only_in_an_oracle_run(tmp_path, home):
    options = ["--policy", write_policy(tmp_path, GEOMETER), "--tasks", "reach-v3", "--geometry"]
    output = simwire("eval", *options, "--renderer", "raster", "--profile", "geometer", cwd=tmp_path, status=2)
    assert "requires_geometry_truth" in output
    assert not list(home.glob("ledger/**/*.json"))
    simwire("eval", *options, "--state-only-smoke", "--oracle", "--output-dir", tmp_path / "run", cwd=tmp_path)
    summary = summary_of(tmp_path / "run")
    assert ("+oracle" in summary["protocol_id"], summary["scored"], endings(summary)) == (True, False, ["success"])


@pytest.mark.sweep
def test_the_example_does_better_in_its_exams_with_its_memory(tmp_path):
    solved = []
    for wipe in ("false", "true"):
        policy = ["--policy", "examples.adaptive_policy:Policy", "--policy-args", f'{{"wipe_memory": {wipe}}}']
        options = [*SMOKE, "--tasks", "drawer-open-v3", "--max-steps", 110, "--output-dir", tmp_path / wipe]
        simwire("eval", *policy, *options, cwd=REPOSITORY)
        solved.append(summary_of(tmp_path / wipe)["overall"]["successes"])
    assert solved[0] >= solved[1] + 5
