"""The mailbox, with the test as its actor."""

import json
import os

import numpy as np
import pytest
from PIL import Image

from simwire_client import SimwireError
from simwire_client.mailbox._answer import InvalidAnswer, read_answer
from simwire_client.mailbox._folder import MailboxFolder
from tests.support import events_of, finish, start, summary_of, wait_until

ALLOWED = ["actions", "stop"]
GOOD = '{\n"id": "ab-1",\n"actions": [[0, 0.5, 0, 1]]\n}'


class Actor:
    def __init__(self, folder):
        self.folder, self.answered = folder, None

    def read(self):
        path = self.folder / "observation.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def next(self, having="id"):
        return wait_until(lambda: (seen := self.read()).get("id") != self.answered and having in seen and seen)

    def put(self, answer):
        (self.folder / "answer.tmp").write_text(json.dumps(answer))
        (self.folder / "answer.tmp").rename(self.folder / "answer.json")

    def answer(self, **fields):
        self.answered = self.next()["id"]
        self.put({"id": self.answered, **fields})


def launch(tmp_path, *options, **arguments):
    policy = ["--policy", "mailbox", "--policy-args", json.dumps({"directory": str(tmp_path / "box"), **arguments})]
    process = start("eval", *policy, "--renderer", "raster", "--output-dir", tmp_path / "run", *options)
    return process, Actor(tmp_path / "box")


def test_an_actor_plays_through_files_in_a_folder_that_an_earlier_run_left(tmp_path):
    earlier = MailboxFolder(tmp_path / "box")
    earlier.write("frames/abcdef-7-corner2.png", b"old"), earlier.write("answer.json", b'{"id": "x", "stop": true}')
    earlier._lock.close()
    process, actor = launch(tmp_path, "--tasks", "reach-v3,push-v3", "--oracle")
    seen = actor.next()
    assert (seen["instruction"], seen["answers"], seen["episode"]) == ("Reach a goal position", ALLOWED, 1)
    files = {str(path.relative_to(actor.folder)) for path in actor.folder.rglob("[!.]*") if path.is_file()}
    assert files == {"README.md", "observation.json", seen["images"]["corner2"]}
    told = {"id", "deadline", "episode", "phase", "step", "instruction", "images", "answers", "action", "limits"}
    assert set(seen) == {"format_version", "status", "varying", *told}
    assert "by 1 cm" in seen["action"]["description"] and seen["action"]["absolute"] == ["gripper"]
    assert np.array(Image.open(actor.folder / seen["images"]["corner2"])).shape == (480, 480, 3)

    actor.put({"id": "x", "stop": True})
    assert "stale" in actor.next("rejected")["rejected"]
    actor.answer(actions=[[0, 1, 0, 1]] * 2, usage={"tokens": 5}, provider="a model")
    assert actor.next()["step"] == 2
    actor.answer(stop=True, usage={"tokens": 2})
    assert set(actor.next()) == set(seen)
    actor.answer(actions=[2, 0, 0, 0])
    finish(process, 1)
    first, second = summary_of(tmp_path / "run")["episodes"]
    assert (first["end_reason"], first["controls"], first["policy_calls"]) == ("stop", 2, 2)
    assert (first["usage"], first["provider"], second["end_reason"]) == ({"tokens": 7}, "a model", "policy_error")
    assert actor.read()["status"] == "closed" and not any((actor.folder / "frames").iterdir())


def test_an_interrupted_run_closes_its_mailbox(tmp_path):
    process, actor = launch(tmp_path, "--tasks", "reach-v3", "--state-only-smoke")
    actor.next()
    process.terminate()
    finish(process, status=1)
    assert actor.read()["status"] == "closed"
    assert summary_of(tmp_path / "run")["episodes"][0]["end_reason"] == "infrastructure_error"


@pytest.mark.sweep
def test_each_worker_has_a_folder_and_silence_is_named(tmp_path):
    process, actor = launch(tmp_path, "--tasks", "reach-v3,push-v3", "--workers", "2", timeout=15)
    second = Actor(actor.folder / "worker-2")
    assert actor.next()["instruction"] != second.next()["instruction"]
    actor.answer(stop=True)
    second.answer(observe=True)
    finish(process, 1)
    episodes = summary_of(tmp_path / "run")["episodes"]
    assert sorted(episode["end_reason"] for episode in episodes) == ["policy_error", "stop"]
    assert "no valid answer came" in json.dumps(episodes) and "exactly one of actions, stop" in json.dumps(episodes)
    assert any(
        'raise "timeout" in --policy-args' in episode["error"]["message"] for episode in episodes if episode["error"]
    )


@pytest.mark.sweep
def test_plus_gets_cameras_depth_calibration_and_state_and_is_graded_when_time_is_up(tmp_path):
    process, actor = launch(tmp_path, "--track", "plus", "--tasks", "reach-v3", "--episode-seconds", "5")
    seen = actor.next()
    depth = np.load(actor.folder / seen["depth"]["front"])
    assert len(seen["images"]) == 4 and (depth.dtype, depth.shape) == (np.float32, (240, 320))
    actor.answer(observe=True)
    assert actor.next()["step"] == 0
    finish(process)
    (episode,) = summary_of(tmp_path / "run")["episodes"]
    assert (episode["end_reason"], episode["policy_calls"]) == ("wall_clock", 1)
    assert np.shape(seen["calibration"]["left"]["camera_to_world"]) == (4, 4) and len(seen["state"]["hand_pos"]) == 3


@pytest.mark.sweep
def test_plus_privileged_may_restart(tmp_path):
    process, actor = launch(tmp_path, "--track", "plus-privileged", "--tasks", "reach-v3")
    first = actor.next()
    actor.answer(actions=[1, 0, 0, 0])
    assert actor.next()["state"] != first["state"]
    actor.answer(restart=True)
    assert actor.next()["state"] == first["state"]
    actor.answer(stop=True)
    finish(process)
    assert [event["verb"] for event in events_of(tmp_path / "run", kind="decision")] == ["step", "restart", "stop"]


@pytest.mark.parametrize(
    "data",
    [
        GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        GOOD.replace('"id": "ab-1"', '" ID ": " AB-1 ", "stop": false, "usage": null').encode(),
    ],
)
def test_an_answer_as_people_save_it_is_read(tmp_path, data):
    (tmp_path / "a").write_bytes(data)
    assert read_answer(tmp_path / "a", "ab-1", ALLOWED).actions == [[0, 0.5, 0, 1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GOOD[:-1], "not JSON"),
        ("[" * 100_000, "not JSON"),
        (GOOD + " " * 2**18, "oversized"),
        (GOOD.replace("ab-1", "ab-0"), "stale"),
        (GOOD.replace("actions", "action"), "unknown field `action`"),
        ('{"id": "ab-1", "actions": "observe"}', "actions"),
        ('{"id": "ab-1", "actions": null}', "has none"),
        ('{"id": "ab-1", "actions": [], "stop": true}', "has actions and stop"),
        ('{"id": "ab-1", "stop": true, "Stop": false}', "twice"),
        ('{"id": "ab-1", "stop": true, "usage": {"tokens": NaN}}', "usage"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_answer_is_named(tmp_path, text, cause):
    (tmp_path / "a").write_text(text)
    with pytest.raises(InvalidAnswer, match=cause):
        read_answer(tmp_path / "a", "ab-1", ALLOWED)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to(__file__)])
def test_an_answer_must_be_a_plain_file(tmp_path, make):
    make(tmp_path / "a")
    with pytest.raises(InvalidAnswer, match="plain file"):
        read_answer(tmp_path / "a", "ab-1", ALLOWED)


def test_a_folder_with_a_users_files_or_with_results_is_refused(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(SimwireError, match="holds other files"):
        MailboxFolder(tmp_path)
    MailboxFolder(tmp_path / "box")._lock.close()
    (tmp_path / "box" / "frames" / "run.json").write_text('{"protocol_id": "p", "seed": 1}')
    with pytest.raises(SimwireError, match="could read the results"):
        MailboxFolder(tmp_path / "box")
