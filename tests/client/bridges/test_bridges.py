"""The bridges against servers in other processes. test_bridges_eval.py runs them under `simwire eval`."""

import json
import os
import pickle
import re
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import cv2
import msgpack
import numpy as np
import pytest
from openpi_client import image_tools
from PIL import Image

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.run import Settings
from simwire_client.bridges import check_sharing, check_url, open_bridge
from simwire_client.bridges._address import parse_address
from simwire_client.bridges._queue import queue_slot
from simwire_node.spec.resolve import resolve
from tests.client.bridges.model_servers import KINDS, STARVLA_METADATA, ModelServer, chunk
from tests.support import wait_until

FAMILIES = ("openpi", "starvla", "vla-eval", "groot-n1.7")
SCHEMES = ("openpi", "starvla", "vla-eval", "groot")
PROMPT = "Push the puck to a goal"
FRAME = np.random.default_rng(0).integers(0, 256, (480, 480, 3), dtype=np.uint8)
STATE = np.array([0.1, 0.6, 0.2, 1.0])
LANGUAGE_KEY = "annotation.human.task_description"


MT50_PLAN = resolve(Settings())
ACTION = MT50_PLAN.action_contract("reach-v3")


def track(name, camera, state, replan_interval=None):
    frame = {"width": 480, "height": 480, "depth": False, "orientation": "rot180"}
    observation = {"cameras": {camera: frame}, "images": "always", "state": state}
    limits = {"replan_interval": replan_interval}
    return {
        "track": name,
        "observation": observation,
        "action": ACTION,
        "bridge_presets": MT50_PLAN.bridge_presets,
        "limits": limits,
    }


MT50 = track("mt50", "corner2", {}, 5)
STARVLA = track("starvla", "corner2", {})
LEROBOT = track("lerobot", "corner4", {"agent_pos": [4]})


def modality(*keys, offsets=(0,)):
    return {"modality_keys": keys, "delta_indices": offsets}


@pytest.fixture(scope="module")
def running():
    servers = {}
    yield servers
    for server in servers.values():
        server.stop()


@pytest.fixture
def serve(running, tmp_path_factory):
    def start(kind, **plan):
        if kind not in running:
            running[kind] = ModelServer(kind, tmp_path_factory.mktemp(kind))
        running[kind].behave(**plan)
        return running[kind]

    return start


@pytest.fixture
def connect():
    bridges = []

    def open_one(url, node=STARVLA, **settings):
        bridges.append(open_bridge(getattr(url, "url", url), settings, node))
        bridges[-1].begin_episode(episode_index=3)
        return bridges[-1]

    yield open_one
    for bridge in bridges:
        bridge.close()


@pytest.fixture
def deaf_port():
    """A port of ours that refuses connections until the test listens on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def act(bridge, step=0, frame=FRAME):
    observation = {"images": {"corner2": frame, "corner4": frame}, "state": {"agent_pos": STATE + step}}
    return bridge.act(observation, {"language_prompt": PROMPT, "step": step})


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("kind", KINDS)
def test_the_servers_actions_are_returned_and_the_warm_ups_are_not(serve, connect, kind):
    bridge = connect(serve(kind))
    rows = {"openpi": 5, "starvla": 8}.get(kind, 10)
    assert_same(act(bridge), chunk(1)[:rows])
    assert_same(act(bridge, rows), chunk(2)[:rows])


def test_starvla_gets_opencvs_image_and_its_evaluators_options(serve, connect):
    server = serve("starvla")
    act(connect(server, LEROBOT, warm_up=False))
    [request] = server.requests()
    [image] = request["examples"][0].pop("image")
    assert_same(image, cv2.resize(FRAME[80:400, 80:400], (224, 224), interpolation=cv2.INTER_LINEAR))
    options = {"unnorm_key": None, "do_sample": False, "use_ddim": True, "num_ddim_steps": 10}
    assert request == {"examples": [{"lang": PROMPT}], **options}


@pytest.mark.parametrize(
    ("settings", "source", "size"),
    [
        ({}, FRAME, (224, 224)),
        ({"crop": [0, 301, 20, 480], "size": [200, 256]}, FRAME[:301, 20:], (200, 256)),
        ({"crop": [0, 480, 0, 333], "flip": "vertical"}, FRAME[::-1, :333], (224, 224)),
        ({"size": None, "flip": "horizontal"}, FRAME[:, ::-1], (480, 480)),
        ({"size": None, "flip": "both"}, FRAME[::-1, ::-1], (480, 480)),
    ],
)
def test_openpi_gets_the_image_that_its_own_client_would_send(serve, connect, settings, source, size):
    server = serve("openpi")
    act(connect(server, **settings))
    request = server.requests()[-1]
    assert_same(request.pop("observation/image"), image_tools.resize_with_pad(source, *size))
    assert request == {"prompt": PROMPT}


def test_openpi_keys_are_settings_and_missing_inputs_can_be_zeros(serve, connect):
    server = serve("openpi", image_key="rgb")
    act(connect(server, LEROBOT, image_key="rgb", prompt_key="task", zeros={"wrist": [8, 6, 3], "joints": 7}))
    request = server.requests()[-1]
    assert request.keys() == {"rgb", "task", "observation/state", "wrist", "joints"}
    assert_same(request["observation/state"], STATE.astype(np.float32))
    assert_same(request["wrist"], np.zeros((8, 6, 3), np.uint8))
    assert_same(request["joints"], np.zeros(7, np.float32))


def test_another_family_gets_none_of_meta_worlds_presets(serve, connect, toy_family):
    plan, server = resolve(Settings(track="toy")), serve("starvla", width=2)
    contracts = {"observation": plan.observation_of("nudge"), "action": plan.action_contract("nudge")}
    bridge = connect(server, STARVLA | contracts | {"bridge_presets": plan.bridge_presets})
    assert json.loads(bridge.provider)["settings"]["crop"] is None
    assert server.requests()[0]["examples"][0]["lang"] == "Drive the puck to the mark"


def test_state_can_be_withheld(serve, connect):
    server = serve("openpi")
    act(connect(server, LEROBOT, state=[]))
    assert server.requests()[-1].keys() == {"observation/image", "prompt"}


def test_vla_eval_gets_the_whole_frame_the_state_and_the_episodes_bounds(serve, connect):
    server = serve("vla-eval")
    bridge = connect(server, LEROBOT, warm_up=False)
    act(bridge)
    bridge.end_episode(success=True)
    [request] = server.requests()
    assert_same(request["images"]["corner4"], FRAME)
    assert_same(request["state"], STATE.astype(np.float32))
    assert request["task_description"] == PROMPT
    start = {"start": {"task": {"name": PROMPT, "episode_idx": 3}}}
    deadline = time.monotonic() + 30
    while server.events()[-2:] != [start, {"end": {"metrics": {"success": True}}}]:
        assert time.monotonic() < deadline, server.events()
        time.sleep(0.01)


def test_actions_that_vla_eval_has_queued_do_not_reach_the_next_episode(serve, connect):
    bridge = connect(serve("vla-eval", chunk_size=10))
    assert_same(np.vstack([act(bridge, 0), act(bridge, 1)]), chunk(1)[:2])
    bridge.begin_episode(episode_index=4)  # as after an error, with no end_episode
    assert_same(act(bridge), chunk(2)[:1])


def test_a_vla_eval_reply_to_an_earlier_request_is_skipped(serve, connect):
    bridge = connect(serve("vla-eval", answers_twice=True))
    act(bridge)
    assert_same(act(bridge, 10), chunk(2))


def test_a_failed_vla_eval_episode_start_is_reported(serve, connect):
    server = serve("vla-eval", start_fails="no such task")
    with pytest.raises(SimwireError, match=r"episode_start_failed.*no such task"):
        act(connect(server, warm_up=False))


@pytest.mark.parametrize("version", ["n1.6", "n1.7"])
def test_groot_gets_nested_batches_and_a_reset_for_each_episode(serve, connect, version):
    server = serve(f"groot-{version}", modalities={"state": modality("pose")})
    bridge = connect(server, LEROBOT, warm_up=False)
    act(bridge)
    [request] = server.requests()
    assert_same(request["video"]["front"], FRAME[None, None])
    assert_same(request["state"]["pose"], STATE.astype(np.float32)[None, None])
    assert request["language"] == {LANGUAGE_KEY: [[PROMPT]]}
    assert server.events()[-2:] == ["reset", "get_action"]
    assert json.loads(bridge.provider)["settings"]["version"] == version


@pytest.mark.parametrize(("version", "settings"), [("n1.5", {}), ("n1.6", {"flat_keys": True})])
def test_groot_gets_flat_keys_with_the_state_in_slices(serve, connect, version, settings):
    modalities = {"state": modality("hand", "grip", "base"), "video": modality("front", "wrist")}
    server = serve(f"groot-{version}", wrapper=True, modalities=modalities)
    slices, zeros = {"state.hand": [0, 3], "state.grip": [3, 4]}, {"state.base": 2, "video.wrist": [4, 4, 3]}
    assert_same(act(connect(server, LEROBOT, state_slices=slices, zeros=zeros, **settings)), chunk(1))
    request = server.requests()[-1]
    assert_same(np.dstack([request["state.hand"], request["state.grip"]]), STATE.astype(np.float32)[None, None])
    assert_same(request["state.base"], np.zeros((1, 1, 2), np.float32))
    assert_same(request["video.wrist"], np.zeros((1, 1, 4, 4, 3), np.uint8))
    assert request[LANGUAGE_KEY] == [PROMPT]


def advised(text, name):
    """The setting `name`, as the first example of it in a message gives it."""
    return {name: json.JSONDecoder().raw_decode(text, text.index(f'"{name}": ') + len(name) + 4)[0]}


def test_starvlas_groot_server_gets_the_state_in_its_order_and_none_where_the_track_has_none(serve, connect, capsys):
    server = serve("groot-starvla", reads_state=True)
    with pytest.raises(SimwireError, match=r"(?s)missing 'hand'.*--track lerobot.*--no_state"):
        connect(server)
    warning = capsys.readouterr().err
    bridge = connect(server, LEROBOT, **advised(warning, "crop"), **advised(warning, "size"))
    assert_same(act(bridge), chunk(1))
    request = server.requests()[-1]
    assert_same(np.dstack([request["state"]["hand"], request["state"]["gripper"]]), np.float32([[STATE]]))
    assert_same(request["video"]["image"][0, 0], cv2.resize(FRAME[80:400, 80:400], (224, 224)))
    assert request["language"] == {LANGUAGE_KEY: [[PROMPT]]}
    assert json.loads(bridge.provider)["metadata"]["unnorm_key"] == "metaworld" and not capsys.readouterr().err


def test_starvla_warns_on_connecting_of_another_image_size(serve, connect, capsys):
    server = serve("starvla", metadata=STARVLA_METADATA | {"training_obs_image_size": [96, 128]})
    [warning] = json.loads(connect(server).provider)["warnings"]
    assert "[96, 128], and is sent [224, 224]" in warning and warning in capsys.readouterr().err
    bridge = connect(server, **advised(warning, "size"))
    assert server.requests()[-1]["examples"][0]["image"][0].shape == (96, 128, 3)
    assert not capsys.readouterr().err and not json.loads(bridge.provider)["warnings"]


@pytest.mark.parametrize(
    ("plan", "setting", "keys"),
    [
        ({"observation_spec": {"image": "IMAGE_RGB", "wrist_image": "IMAGE_RGB"}}, "zeros", ["corner2", "wrist_image"]),
        ({"observation_params": {"send_wrist_image": True}}, "zeros", ["corner2", "wrist"]),
        ({"observation_spec": {"head": "IMAGE_RGB", "language": "LANGUAGE"}}, "image_key", ["head"]),
        ({"observation_spec": {"image": "IMAGE_RGB", "state": "RAW"}}, "state", ["corner2"]),
        ({"observation_params": {"send_state": True}}, "state", ["corner2"]),
    ],
)
def test_vla_eval_is_refused_an_input_that_it_declares_and_is_not_sent(serve, connect, plan, setting, keys):
    server = serve("vla-eval", **plan)
    with pytest.raises(UsageError) as refusal:
        connect(server)
    assert not server.requests()
    bridge = connect(server, **advised(str(refusal.value), setting))
    assert list(server.requests()[0]["images"]) == keys and not json.loads(bridge.provider)["warnings"]


def test_vla_eval_gets_a_state_only_of_the_length_that_it_declares(serve, connect):
    server = serve("vla-eval", observation_spec={"state": "STATE_EEF_POS_AA_GRIP"})
    with pytest.raises(UsageError, match=r"a state of 8 values.*is sent 4"):
        connect(server, LEROBOT)
    connect(server, zeros={"state": 8})
    assert_same(server.requests()[0]["state"], np.zeros(8, np.float32))
    server.behave(observation_spec={"state": "RAW"}, observation_params={"send_video_history": True})
    assert "asks for send_video_history" in json.loads(connect(server, LEROBOT).provider)["warnings"][0]


@pytest.mark.parametrize(
    ("declared", "converted"),
    [
        ("GRIPPER_01", lambda g: 2 * g - 1),
        ("GRIPPER_CLOSE_01", lambda g: 2 * g - 1),
        ("GRIPPER_CLOSE_NEG", np.negative),
    ],
)
def test_another_gripper_than_the_tracks_is_refused_until_a_setting_converts_it(serve, connect, declared, converted):
    server = serve("vla-eval", action_spec={"position": "POSITION_DELTA", "gripper": declared})
    with pytest.raises(UsageError, match="opens at -1 and closes at 1") as refusal:
        connect(server)
    actions = act(connect(server, **advised(str(refusal.value), "gripper")))
    np.testing.assert_allclose(actions, np.c_[chunk(1)[:, :3], converted(chunk(1)[:, 3])], atol=1e-6)
    for same in ("GRIPPER_CLOSE_POS", "GRIPPER_RAW"):
        assert_same(act(connect(serve("vla-eval", action_spec={"gripper": same}))), chunk(1))


def test_groots_gripper_must_lie_in_the_tracks_column(serve, connect):
    server = serve("groot-n1.7", modalities={"action": modality("gripper", "hand", offsets=list(range(10)))})
    with pytest.raises(UsageError, match=r"\['gripper', 'hand', 'hand', 'hand'\].*action_columns"):
        connect(server)
    assert_same(act(connect(server, action_columns=[1, 2, 3, 0])), chunk(2))


def test_a_groot_server_with_a_reset_plays_one_episode_at_a_time_unless_it_is_stateless(serve, connect):
    server = serve("groot-n1.7")
    with pytest.raises(UsageError, match="episodes of a batch") as refusal:
        connect(server).set_batch_size(2)
    with pytest.raises(UsageError, match="episodes of 2 workers"):
        check_sharing({server.url: {}, "groot://127.0.0.1:1": {}}, 3)
    check_sharing({server.url: {}, "groot://127.0.0.1:1": {}}, 2)
    check_sharing({server.url: advised(str(refusal.value), "stateless"), "openpi://127.0.0.1:1": {}}, 8)
    connect(serve("groot-n1.5")).set_batch_size(2)


def test_a_groot_server_that_died_in_mid_episode_is_not_asked_again(tmp_path, connect):
    with ModelServer("groot-n1.7", tmp_path, faults={2: {"die": True}}) as server:
        act(bridge := connect(server))
        with pytest.raises(SimwireError, match="remembered of the episode is lost"):
            act(bridge, 10)


@pytest.mark.parametrize(
    ("kind", "modalities", "settings"),
    [
        ("openpi", {}, {"state_key": "state"}),
        ("groot-n1.7", {"state": modality("a", "b")}, {}),
        ("groot-n1.7", {"video": modality("front", "b", "c")}, {}),
    ],
)
def test_the_zeros_that_a_refusal_advises_are_accepted(serve, connect, kind, modalities, settings):
    server = serve(kind, modalities=modalities)
    with pytest.raises(UsageError) as refusal:
        connect(server, **settings)
    assert_same(act(connect(server, **advised(str(refusal.value), "zeros")))[0], chunk(1)[0])


@pytest.mark.parametrize(
    ("policy_timeout", "advice"),
    [
        (0.2, "raise --policy-timeout, with no"),
        (300, 'raise "timeout" in --policy-args'),
        (None, "raise the setting"),
    ],
)
def test_a_timeout_names_the_limit_that_ran_out(connect, deaf_port, monkeypatch, policy_timeout, advice):
    monkeypatch.setattr("simwire_client.timeouts.policy_timeout", policy_timeout)
    for symptom in ("accepted no connection", "did not answer"):
        with pytest.raises(SimwireError, match=f"{symptom}.*{re.escape(advice)}"):
            connect(f"openpi://127.0.0.1:{deaf_port.getsockname()[1]}", timeout=0.9 * 0.2)
        deaf_port.listen()


def test_groots_history_holds_the_steps_it_asks_for_and_only_this_episodes(serve, connect):
    server = serve("groot-n1.7", modalities={"video": modality("front", offsets=(-10, 0))})
    bridge = connect(server, MT50, warm_up=False, size=4)
    for step in (0, 5, 10, 15):
        act(bridge, step, np.full_like(FRAME, 100 + step))
    bridge.begin_episode(episode_index=4)
    act(bridge, 0, np.full_like(FRAME, 7))
    seen = [request["video"]["front"][0, :, 0, 0, 0].tolist() for request in server.requests()]
    assert seen == [[100, 100], [100, 105], [100, 110], [105, 115], [7, 7]]


def test_groots_history_of_a_continued_episode_begins_where_it_is_taken_up(serve, connect):
    server = serve("groot-n1.7", modalities={"video": modality("front", offsets=(-10, 0))})
    bridge = connect(server, size=4)
    for step in (10, 20):
        act(bridge, step, np.full_like(FRAME, step))
    assert [request["video"]["front"][0, :, 0, 0, 0].tolist() for request in server.requests()[1:]] == [
        [10, 10],
        [10, 20],
    ]


def act_batch(bridge, steps):
    """`steps` has the step of each env that asks. An env's frame is filled with 100 times its number, plus its step."""
    observations = [{"images": {"corner2": np.full_like(FRAME, 100 * env + step)}} for env, step in steps.items()]
    infos = [{"language_prompt": f"task {env}", "step": step, "env": env} for env, step in steps.items()]
    for env in (env for env, step in steps.items() if step == 0):
        bridge.begin_episode(episode_index=env, env=env)
    return bridge.act_batch(observations, infos)


@pytest.mark.parametrize("kind", ["starvla", "groot-n1.5", "groot-n1.7"])
def test_a_batch_is_one_request_and_a_model_that_takes_none_is_found_at_load(serve, connect, tmp_path, kind):
    server = serve(kind)
    bridge = connect(server, size=4, actions_per_call=8, stateless=True, save_inputs=str(tmp_path))
    bridge.set_batch_size(2)
    first, second = act_batch(bridge, {0: 0, 1: 0})
    assert_same(first, chunk(2)[:8])
    assert_same(second, chunk(2)[:8] + np.float32(0.0001))
    assert re.findall(r"task \d", str(server.requests()[2])) == ["task 0", "task 1"]
    assert sorted(path.parent.name[:8] for path in tmp_path.glob("*/*.json")) == ["task-0-0", "task-1-1"]
    server.behave(largest_batch=1)
    with pytest.raises(SimwireError, match=r"for 2 observations.*use --workers"):
        connect(server, stateless=True).set_batch_size(2)


def test_groots_history_is_each_envs_own(serve, connect):
    server = serve("groot-n1.7", modalities={"video": modality("front", offsets=(-10, 0))})
    bridge = connect(server, warm_up=False, size=4)
    for steps in ({1: 0}, {0: 0, 1: 10}, {0: 10, 1: 0}):
        act_batch(bridge, steps)
    seen = [request["video"]["front"][:, :, 0, 0, 0].tolist() for request in server.requests()]
    assert seen == [[[100, 100]], [[0, 0], [100, 110]], [[0, 10], [100, 100]]]


def test_groots_token_comes_from_the_environment_and_is_not_recorded(serve, connect, monkeypatch, tmp_path):
    server = serve("groot-n1.7", token="hunter2")
    monkeypatch.delenv("SIMWIRE_GROOT_API_TOKEN", raising=False)
    with pytest.raises(UsageError, match="SIMWIRE_GROOT_API_TOKEN"):
        connect(server)
    monkeypatch.setenv("SIMWIRE_GROOT_API_TOKEN", "hunter2\n")
    bridge = connect(server, save_inputs=str(tmp_path))
    act(bridge)
    [saved] = tmp_path.glob("*/*.json")
    assert "hunter2" not in bridge.provider + saved.read_text()


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("listening", [False, True])
def test_an_absent_or_mute_server_fails_by_its_address(connect, deaf_port, scheme, listening):
    if listening:
        deaf_port.listen()
    url = f"{scheme}://127.0.0.1:{deaf_port.getsockname()[1]}"
    symptom = "did not answer" if listening and scheme != "groot" else "accepted no connection"
    with pytest.raises(SimwireError, match=f"{url} {symptom} in 0.2 s") as caught:
        connect(url, timeout=0.2)
    assert not isinstance(caught.value, UsageError)


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_late_reply_is_never_returned(serve, connect, kind):
    server = serve(kind, faults={0: {"sleep": 1.5}})
    bridge = connect(server, warm_up=False, timeout=1.2, actions_per_call=2)
    with pytest.raises(SimwireError, match=f"{server.url} did not answer in 1.2 s"):
        act(bridge)
    bridge.begin_episode(episode_index=4)
    assert_same(act(bridge), chunk(1)[:2])


def test_a_server_that_greets_and_never_infers_is_found_out_on_connecting(tmp_path, connect):
    with ModelServer("openpi", tmp_path) as server:
        server.behave(faults={0: {"sleep": 600}})
        with pytest.raises(SimwireError, match=f"{server.url} did not answer"):
            connect(server, timeout=0.5)


def test_a_server_that_stops_reading_cannot_block_a_request_for_ever(tmp_path, connect):
    with ModelServer("openpi", tmp_path) as server:
        bridge = connect(server, warm_up=False, timeout=1, size=2048, resize="opencv-linear")
        act(bridge)
        server.process.send_signal(signal.SIGSTOP)
        with pytest.raises(SimwireError, match=f"{server.url} did not answer"):
            act(bridge, 5)


@pytest.mark.parametrize("seconds", [1, pytest.param(65, marks=pytest.mark.sweep)])
def test_a_slow_first_inference_survives_as_does_a_worker_that_connects_during_it(serve, connect, seconds):
    servers = [serve(kind, faults={0: {"sleep": seconds}}) for kind in FAMILIES]

    def two_workers(server):
        first = pool.submit(connect, server, connect_timeout=seconds / 2)
        while not server.requests() and not first.done():
            time.sleep(0.01)
        second = connect(server, connect_timeout=seconds / 2)
        return act(first.result())[0], act(second)[0]

    with ThreadPoolExecutor(2 * len(servers)) as pool:
        for actions in pool.map(two_workers, servers):
            assert_same(actions, (chunk(2)[0], chunk(3)[0]))


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_servers_error_is_quoted_and_the_next_episode_goes_on(serve, connect, kind):
    server = serve(kind, faults={1: {"raise": "CUDA out of memory"}})
    bridge = connect(server, actions_per_call=2)
    with pytest.raises(SimwireError, match=rf"(?s){server.url} reported an error.*CUDA out of memory"):
        act(bridge)
    bridge.begin_episode(episode_index=4)
    assert_same(act(bridge), chunk(2)[:2])


@pytest.mark.parametrize("kind", ["starvla", "groot-n1.7"])
def test_an_observation_is_sent_again_to_a_server_that_died_over_it_and_came_back(tmp_path, connect, capsys, kind):
    with ThreadPoolExecutor() as pool:
        with ModelServer(kind, tmp_path, faults={1: {"die": True}}) as server:
            waiting = pool.submit(act, connect(server, actions_per_call=2, timeout=60))
            wait_until(lambda: f"s for the model server at {server.url}" in capsys.readouterr().err)
            lost = server.requests()[-1]
        with ModelServer(kind, tmp_path, server.port):
            assert_same(waiting.result(), chunk(0)[:2])
            np.testing.assert_equal(server.requests(), [lost])


@pytest.mark.parametrize(
    ("kind", "other"),
    [("openpi", {"metadata": {"checkpoint": "b"}}), ("groot-n1.7", {"modalities": {"video": modality("top")}})],
)
def test_a_server_that_comes_back_with_another_model_is_asked_nothing(tmp_path, connect, kind, other):
    with ModelServer(kind, tmp_path) as server:
        playing, between_episodes = connect(server), connect(server)
    with ModelServer(kind, tmp_path, server.port, **other):
        for call in (partial(act, playing), playing.before_claim, between_episodes.before_claim):
            with pytest.raises(SimwireError, match=r"and now gives.*One score is one model's"):
                call()
        assert not server.requests()


def cut(bridge):
    """As a tunnel or a firewall may."""
    bridge._connection._socket.shutdown(socket.SHUT_RDWR)


def test_vla_eval_is_asked_again_only_where_it_has_nothing_of_the_episode_to_forget(serve, connect):
    server = serve("vla-eval")
    cut(bridge := connect(server, warm_up=False))
    assert_same(act(bridge), chunk(0))
    cut(bridge)
    with pytest.raises(SimwireError, match="remembered of the episode is lost") as caught:
        act(bridge, 10)
    act(bridge := connect(server, warm_up=False, **advised(str(caught.value), "stateless")))
    cut(bridge)
    assert_same(act(bridge, 10), chunk(2))
    assert sum("start" in event for event in server.events()) == 3


def test_one_connection_serves_every_episode_and_is_made_anew_before_a_claim_if_it_was_lost(serve, connect):
    bridge = connect(server := serve("openpi"))
    for index in range(3):
        bridge.before_claim()
        bridge.begin_episode(episode_index=index)
        act(bridge)
        bridge.end_episode(success=False)
    assert server.events() == ["connected"]
    cut(bridge)
    bridge.before_claim()
    assert server.events() == ["connected"] * 2


@pytest.mark.parametrize("kind", ["openpi", "vla-eval", "groot-n1.7"])
def test_nothing_is_claimed_while_a_server_is_frozen(serve, connect, kind):
    bridge = connect(server := serve(kind), timeout=1, warm_up=False)
    bridge.before_claim()
    server.process.send_signal(signal.SIGSTOP)
    try:
        os.waitpid(server.process.pid, os.WUNTRACED)
        with pytest.raises(SimwireError, match=f"{server.url} did not answer"):
            bridge.before_claim()
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_a_handshake_that_the_server_drops_is_tried_again(tmp_path, connect, deaf_port):
    deaf_port.listen()
    port = deaf_port.getsockname()[1]
    with ThreadPoolExecutor() as pool:
        opening = pool.submit(connect, f"starvla://127.0.0.1:{port}", timeout=60)
        with deaf_port, deaf_port.accept()[0] as accepted:
            accepted.recv(4096)
            accepted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # frees the port at once
        with ModelServer("starvla", tmp_path, port):
            assert_same(act(opening.result()), chunk(1)[:8])


def test_a_blocking_server_gets_one_request_at_a_time_unless_more_are_allowed(serve, connect):
    server = serve("starvla")
    one, two = connect(server, warm_up=False), connect(server, warm_up=False, in_flight=2)
    with ThreadPoolExecutor() as pool:
        with queue_slot(parse_address(server.url), 1, 60):
            act(two)
        with queue_slot(parse_address(server.url), 1, 60):
            waiting = pool.submit(act, one)
            assert wait([waiting], 0.3).not_done and len(server.requests()) == 1
        assert_same(waiting.result(), chunk(1)[:8])


def test_turns_come_in_order_and_a_suspended_bridge_holds_up_nobody_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    address, order = parse_address("openpi://gpu-3"), []

    def take(number, seconds=60):
        with queue_slot(address, 1, seconds):
            order.append(number)

    with ThreadPoolExecutor(5) as pool, queue_slot(address, 1, 60):
        for number in range(2, 7):
            pool.submit(take, number)
            wait_until(lambda: list(tmp_path.glob(f"*/*.{number}")))  # noqa: B023
        take("impatient", 0.05)
    assert order == ["impatient", 2, 3, 4, 5, 6] and len(list(tmp_path.glob("*/*"))) == 1


def test_a_server_that_blocks_for_longer_than_its_own_limits_loses_no_request(tmp_path, connect):
    limits = {"open_timeout": 0.1, "ping_interval": 0.05, "ping_timeout": 0.1}

    def worker(_):
        bridge = connect(server, warm_up=False, size=4)
        return [act(bridge, step)[0, 0] for step in (0, 5)]

    with ModelServer("openpi", tmp_path, limits=limits, seconds=0.15) as server, ThreadPoolExecutor(4) as pool:
        assert len({answer for answers in pool.map(worker, range(4)) for answer in answers}) == 8


def test_a_wrong_key_is_refused_on_connecting_with_what_was_sent(serve, connect):
    with pytest.raises(SimwireError, match=r"(?s)KeyError: 'rgb'.*observation/image.*uint8\[224, 224, 3\].*image_key"):
        connect(serve("openpi", image_key="rgb"))


@pytest.mark.parametrize(
    ("kind", "scheme", "message"),
    [
        ("openpi", "starvla", "not StarVLA's server"),
        ("openpi", "vla-eval", "kind of server that vla-eval:// names"),
        ("vla-eval", "openpi", "kind of server that openpi:// names"),
        ("groot-n1.7", "openpi", "kind of server that openpi:// names"),
        ("openpi", "groot", "no ZeroMQ socket"),
    ],
)
def test_the_wrong_scheme_is_refused(serve, connect, kind, scheme, message):
    with pytest.raises(SimwireError, match=message):
        connect(f"{scheme}://127.0.0.1:{serve(kind).port}", timeout=0.5)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"action": [0, 0, 0, 0]}, r"only \['action'\] where 'actions' was expected"),
        ({"actions": [[0, 0, 0, 0], [0]]}, "unequal lengths|not numbers"),
        ({"actions": [True] * 4}, "not numbers"),
        ({"actions": []}, r"shape \(0,\)"),
        ({"actions": [[[0] * 4]] * 2}, r"shape \(2, 1, 4\)"),
        ({"actions": {b"__ndarray__": True, b"dtype": "<f4", b"shape": [4], b"data": b"x"}}, "cannot be decoded"),
        ({"actions": {b"nd": True, b"kind": b"O", b"type": "|O", b"data": pickle.dumps([0] * 4)}}, "not numbers"),
    ],
)
def test_a_malformed_reply_is_an_error(serve, connect, reply, message):
    with pytest.raises(SimwireError, match=message):
        connect(serve("openpi", raw=msgpack.packb(reply).hex()))


@pytest.mark.parametrize("kind", FAMILIES)
def test_columns_of_a_wider_action_are_never_guessed(serve, connect, kind):
    server = serve(kind, width=7)
    with pytest.raises(UsageError, match=r"actions of 7 values.*dx, dy, dz, gripper") as refusal:
        connect(server)
    with pytest.raises(UsageError, match="actions of 7 values"):
        act(connect(server, warm_up=False))
    bridge = connect(server, actions_per_call=5, **advised(str(refusal.value), "action_columns"))
    assert_same(act(bridge), chunk(3, 7)[:5, [0, 1, 2, 6]])


TWO_DATASETS = STARVLA_METADATA | {"available_unnorm_keys": ["a", "b"], "default_unnorm_key": None}


@pytest.mark.parametrize(
    ("kind", "plan", "node", "settings", "message"),
    [
        ("openpi", {}, MT50, {"imgae_key": "x"}, "no setting imgae_key.* image_key, "),
        ("openpi", {}, MT50, {"resize": "cubic"}, "one of opencv-linear, opencv-area, pillow-bilinear-pad"),
        ("openpi", {}, MT50, {"actions_per_call": 0}, "actions_per_call"),
        ("openpi", {}, MT50, {"size": 10**6}, "size"),
        ("openpi", {}, MT50, {"zeros": {"wrist": [3, 8, 8]}}, "height, width, 3"),
        ("openpi", {}, MT50, {"camera": "corner4"}, "no camera 'corner4'; it has corner2"),
        ("openpi", {}, MT50, {"crop": [80, 500, 0, 480]}, "480 rows"),
        ("openpi", {}, MT50, {"state_key": "state"}, "state_key needs state.* mt50 track"),
        ("openpi", {}, MT50, {"action_columns": [0, 1]}, "must name 4 columns"),
        ("openpi", {}, MT50, {"save_inputs": __file__}, "save_inputs must be a folder"),
        ("openpi", {}, LEROBOT, {"zeros": {"observation/state": 4}}, "two inputs have the key"),
        ("openpi", {}, LEROBOT, {"state_key": "state", "state": []}, "withholds it: leave that out"),
        ("openpi", {}, MT50 | {"observation": MT50["observation"] | {"cameras": {}}}, {}, "no --state-only-smoke"),
        ("vla-eval", {}, MT50, {"state": ["agent_pos"]}, "no state field 'agent_pos'; it has none"),
        ("openpi", {}, MT50, {"action_columns": [0, 1, 2, 2]}, "each once"),
        ("openpi", {}, MT50, {"gripper": [1, 1]}, "two different numbers"),
        ("vla-eval", {"action_spec": {"position": "POSITION_ABSOLUTE"}}, MT50, {}, "absolute positions"),
        ("starvla", {}, MT50, {"unnorm_key": "libero"}, r"one of \['metaworld'\].*not 'libero'"),
        ("starvla", {"metadata": TWO_DATASETS}, MT50, {}, r"set unnorm_key to one of \['a', 'b'\]"),
        ("groot-n1.7", {}, MT50, {"api_token": "x"}, "SIMWIRE_GROOT_API_TOKEN"),
        ("groot-n1.7", {}, MT50, {"zeros": {"wrist": 3}}, r"only \['video.front'\]"),
        ("groot-n1.7", {"modalities": {"state": modality("pose")}}, MT50, {}, "needs state.*--track lerobot"),
        ("groot-n1.7", {"modalities": {"state": modality("a", "b")}}, LEROBOT, {}, "state_slices"),
        ("groot-n1.7", {"modalities": {"video": modality("a", "b")}}, MT50, {}, "more_images.*zeros"),
        ("groot-n1.7", {"modalities": {"video": modality("a", offsets=(-2, 0))}}, MT50, {}, "every 5 steps"),
    ],
)
def test_settings_that_do_not_fit_are_refused_before_any_inference(serve, connect, kind, plan, node, settings, message):
    server = serve(kind, **plan)
    with pytest.raises(UsageError, match=message):
        connect(server, node, **settings)
    assert not server.requests()


def test_the_provider_holds_the_metadata_and_the_resolved_settings(serve, connect):
    server = serve("starvla")
    provider = json.loads(connect(server).provider)
    assert (provider["server"], provider["metadata"]) == (server.url, STARVLA_METADATA)
    used = {"camera": "corner2", "crop": [80, 400, 80, 400], "size": 224, "actions_per_call": 8}
    assert used.items() <= provider["settings"].items()


def test_the_provider_stays_json_within_the_limit(serve, connect):
    server = serve("openpi")
    bridge = connect(server)
    assert json.loads(bridge.provider)["metadata"] == {"checkpoint": "trivial", "home": [0, 0]}
    server.behave(metadata={"statistics": "é" * 9000, "checkpoint": "other", "loss": float("nan")})
    bridge = connect(server)
    provider = json.loads(bridge.provider)
    assert len(bridge.provider.encode()) <= 16 * 1024
    assert provider["metadata"] == {"checkpoint": "other", "loss": "nan"}
    assert len(provider["metadata_sha256"]) == 64


def test_an_introduction_prints_the_provider_and_asks_the_model_nothing(serve, connect, tmp_path):
    def introduce(**settings):
        program = "from simwire_client.bridges import print_provider; raise SystemExit(print_provider())"
        arguments = [server.url, json.dumps(settings), json.dumps(STARVLA)]
        done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
        return done.returncode, done.stdout.strip(), done.stderr

    server = serve("starvla", metadata=STARVLA_METADATA | {"training_obs_image_size": [96, 128]})
    provider = connect(server).provider
    asked = len(server.requests())
    assert introduce(save_inputs=str(tmp_path / "new")) == (0, provider, "")
    assert len(server.requests()) == asked and not (tmp_path / "new").exists()
    status, text, complaint = introduce(unnorm_key="libero")
    assert (status, text) == (1, "") and complaint.startswith("set unnorm_key")


def load_saved(value, folder):
    if isinstance(value, list):
        return [load_saved(item, folder) for item in value]
    if not isinstance(value, dict):
        return value
    if "dtype" in value:
        data = value.get("values") or [np.asarray(Image.open(folder / name)) for name in value["files"]]
        return np.array(data, value["dtype"]).reshape(value["shape"])
    return {key: load_saved(item, folder) for key, item in value.items()}


@pytest.mark.parametrize("kind", FAMILIES)
def test_saved_inputs_equal_what_the_server_received(serve, connect, tmp_path, kind):
    server = serve(kind, modalities={"state": modality("pose"), "video": modality("front", offsets=(-10, 0))})
    bridge = connect(server, LEROBOT, save_inputs=str(tmp_path), save_calls=None, size=32)
    act(bridge)
    act(bridge, 10, 255 - FRAME)
    saved = [
        load_saved(json.loads(path.read_text())["request"], path.parent) for path in sorted(tmp_path.glob("*/*.json"))
    ]
    np.testing.assert_equal(saved, server.requests()[1:])


def test_workers_share_a_folder_and_save_each_episodes_first_call(serve, connect, tmp_path):
    server = serve("starvla")
    for bridge in [connect(server, save_inputs=str(tmp_path / "new")) for _ in range(2)]:
        act(bridge)
        act(bridge, 8)
    saved = sorted(path.name for path in tmp_path.glob("new/push-the-puck-to-a-goal-3-*/*"))
    assert saved == ["step-0000-0.png", "step-0000-0.png", "step-0000.json", "step-0000.json"]


def test_an_address_may_be_typed_untidily_and_no_proxy_is_used(serve, connect, monkeypatch, deaf_port):
    for name in ("ws_proxy", "http_proxy", "https_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "" if "no" in name.lower() else f"http://127.0.0.1:{deaf_port.getsockname()[1]}")
    server = serve("starvla")
    assert json.loads(connect(f" StarVLA://127.0.0.1:{server.port}/\n").provider)["server"] == server.url


@pytest.mark.parametrize("url", ["openpi://gpu-3", "groot://[::1]:1", "vla-eval://a.example:65535"])
def test_well_formed_urls_pass_the_check(url):
    assert check_url(url) is None


@pytest.mark.parametrize(
    "address", ["", ":80", "h:0", "h:65536", "h:port", "h:1/v1", "h:1?token=hunter2", "me:hunter2@h:1", "a..b", "h h"]
)
def test_a_malformed_address_is_refused_without_repeating_it(address):
    with pytest.raises(UsageError, match="groot://HOST:PORT") as caught:
        check_url(f"groot://{address}")
    assert "hunter2" not in str(caught.value)


def test_an_unknown_scheme_lists_the_known_ones():
    with pytest.raises(UsageError, match="openpi://, starvla://, groot://, vla-eval://, not ws://"):
        check_url("ws://h:1")


def test_without_the_extra_urls_are_still_checked_and_connecting_names_the_install_command(deaf_port):
    url = f"openpi://127.0.0.1:{deaf_port.getsockname()[1]}"
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["websockets", "cv2", "PIL", "msgspec"]))
from simwire_client import bridges
bridges.check_url({url!r})
bridges.open_bridge({url!r}, {{}}, {MT50!r})
"""
    last_line = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "UsageError" in last_line
    assert " '.[bridges]'" in last_line
