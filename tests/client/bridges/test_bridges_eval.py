"""Model servers under the real `simwire eval`, with the real simulator."""

import json
import socket

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.client.bridges.model_servers import STARVLA_METADATA, ModelServer, chunk
from tests.support import QUICK, events_of, finish, simwire, start, summary_of, wait_until


def evaluate(url, output, *options, status=0, **settings):
    policy = ["--policy", url, "--policy-args", json.dumps(settings)]
    return simwire("eval", *QUICK, *policy, "--output-dir", output, *options, status=status)


def executed(output, episode=0):
    starts = events_of(output, f"reach-v3-{episode}", "native_start")
    return np.array([event["action"] for event in starts if event["call"] == "control"], np.float32)


def recorded_frame(output, camera, control, episode=0):
    [event] = [event for event in events_of(output, f"reach-v3-{episode}", "frame") if event["control"] == control]
    [path] = output.glob(f"frames/*/{event['images'][camera]['png']}.png")
    return np.asarray(Image.open(path))


def test_starvla_sees_opencvs_image_of_the_recorded_frame_and_its_chunks_end_with_their_episode(tmp_path):
    output, inputs = tmp_path / "out", tmp_path / "inputs"
    metadata = STARVLA_METADATA | {"training_obs_image_size": [96, 128]}
    with ModelServer("starvla", tmp_path, metadata=metadata) as server:
        evaluate(server.url, output, "--track", "starvla", "--episodes", 2, save_inputs=str(inputs))
    [warning] = summary_of(output)["warnings"]
    assert "[96, 128], and is sent [224, 224]" in warning and not summary_of(output)["mixed"]
    sent = [request["examples"][0]["image"][0] for request in server.requests()[1:]]
    for image, (episode, control) in zip(sent, [(0, 0), (0, 8), (1, 0), (1, 8)], strict=True):
        crop = recorded_frame(output, "corner2", control, episode)[80:400, 80:400]
        np.testing.assert_array_equal(image, cv2.resize(crop, (224, 224), interpolation=cv2.INTER_LINEAR))
    for episode, call in enumerate([1, 3]):
        np.testing.assert_array_equal(executed(output, episode), np.vstack([chunk(call)[:8], chunk(call + 1)[:2]]))
    [saved] = inputs.glob("reach-a-goal-position-0-*/step-0000-0.png")
    np.testing.assert_array_equal(Image.open(saved), sent[0])
    for row in summary_of(output)["episodes"]:
        provider = json.loads(row["provider"])
        assert (provider["metadata"], provider["settings"]["crop"]) == (metadata, [80, 400, 80, 400])


@pytest.mark.sweep
def test_workers_spread_over_servers_which_get_the_lerobot_tracks_frame_and_state(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "b").mkdir()
    output = tmp_path / "out"
    with ModelServer("vla-eval", tmp_path / "a") as vla_eval, ModelServer("groot-n1.7", tmp_path / "b") as groot:
        for server in (vla_eval, groot):  # so that neither worker can take both episodes
            pose = {"delta_indices": [0], "modality_keys": ["pose"]}
            server.behave(modalities={"state": pose}, faults={1: {"wait_for": str(tmp_path / "go")}})
        options = ["--track", "lerobot", "--episodes", 2, "--workers", 2, "--output-dir", output]
        process = start("eval", *QUICK, "--policy", f"{vla_eval.url}, {groot.url}", *options)
        wait_until(lambda: len(vla_eval.requests()) == len(groot.requests()) == 2 or process.poll() is not None)
        (tmp_path / "go").touch()
        finish(process)
    first, second = vla_eval.requests()[1], groot.requests()[1]
    seen = {
        vla_eval.url: (first["images"]["corner4"], first["state"]),
        groot.url: (second["video"]["front"][0, 0], second["state"]["pose"][0, 0]),
    }
    for row in summary_of(output)["episodes"]:
        image, state = seen.pop(json.loads(row["provider"])["server"])
        np.testing.assert_array_equal(image, recorded_frame(output, "corner4", 0, row["episode"]))
        np.testing.assert_allclose(state, [0, 0.6, 0.2, 1], atol=0.02)  # the hand's home, and an open gripper
        np.testing.assert_array_equal(executed(output, row["episode"]), chunk(1))
    assert not seen


def test_a_late_reply_is_an_error_that_names_the_server_and_is_never_executed(tmp_path):
    output = tmp_path / "out"
    with ModelServer("openpi", tmp_path) as server:
        server.behave(faults={2: {"sleep": 2.2}})
        evaluate(server.url, output, "--track", "starvla", "--episodes", 2, status=1, timeout=2)
    late, following = summary_of(output)["episodes"]
    assert (late["success"], late["error"]["source"], following["success"]) == (None, "policy", False)
    assert f"{server.url} did not answer" in late["error"]["message"]
    assert 'raise "timeout" in --policy-args' in late["error"]["message"]
    np.testing.assert_array_equal(executed(output, 0), chunk(1)[:5])
    np.testing.assert_array_equal(executed(output, 1), np.vstack([chunk(3)[:5], chunk(4)[:5]]))


@pytest.mark.sweep
def test_no_attempt_is_spent_on_an_absent_server_or_on_a_setting_that_does_not_fit(tmp_path):
    scored = ["--profile", "checkpoint"]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"groot://127.0.0.1:{deaf.getsockname()[1]}"
        assert f"{url} accepted no connection" in evaluate(url, tmp_path / "a", *scored, status=1, connect_timeout=0.1)
        assert "episodes of 2 workers" in evaluate(url, tmp_path / "a", *scored, "--workers", 2, status=2)
    with ModelServer("starvla", tmp_path, width=7) as server:
        assert "actions of 7 values" in evaluate(server.url, tmp_path / "wide", *scored, status=2)
    with ModelServer("openpi", tmp_path) as server:
        assert "--track lerobot" in evaluate(server.url, tmp_path / "b", *scored, status=2, state_key="state")
        evaluate(server.url, tmp_path / "c", *scored)
    [row] = summary_of(tmp_path / "c")["episodes"]
    assert (row["success"], row["attempts"], row["retained"], row["controls"]) == (False, 1, False, 10)


@pytest.mark.sweep
def test_a_first_inference_of_a_minute_survives_within_an_episode(tmp_path):
    with ModelServer("openpi", tmp_path) as server:
        server.behave(faults={0: {"sleep": 65}})
        evaluate(server.url, tmp_path / "out", warm_up=False)
    np.testing.assert_array_equal(executed(tmp_path / "out"), np.vstack([chunk(0)[:5], chunk(1)[:5]]))
