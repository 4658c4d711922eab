"""Each bridge on LIBERO with no settings, against what that server's own LIBERO client sends and runs.

vla-eval's client is the real one, over a made-up observation. The others are restated from their sources.
"""

import json
import os
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from openpi_client import image_tools
from PIL import Image

from simwire_bus.errors import UsageError
from simwire_bus.stored.run import Settings
from simwire_client.bridges import open_bridge
from simwire_harness.results.server_warnings import server_warnings
from simwire_node.spec.resolve import resolve
from tests.client.bridges.model_servers import ModelServer
from tests.node.families.libero.conftest import installed, libero_home  # noqa: F401 - fixtures
from tests.support import events_of, simwire, summary_of

PROMPT = "turn on the stove"
RAW = {
    "agentview_image": np.random.default_rng(0).integers(0, 256, (256, 256, 3), dtype=np.uint8),
    "robot0_eye_in_hand_image": np.random.default_rng(1).integers(0, 256, (256, 256, 3), dtype=np.uint8),
    "robot0_eef_pos": np.array([-0.21, 0.013, 1.17]),
    "robot0_eef_quat": np.array([0.8, 0.36, 0.384, -0.288]),  # a turn of over pi, as about half of LIBERO's are
    "robot0_gripper_qpos": np.array([0.0387, -0.0386]),
}
SCENE, WRIST = (RAW[key][::-1, ::-1].copy() for key in ("agentview_image", "robot0_eye_in_hand_image"))
TURN = RAW["robot0_eef_quat"][:3] * 2 * np.arccos(-0.288) / np.sqrt(1 - 0.288**2)
STATE = np.concatenate([RAW["robot0_eef_pos"], TURN, RAW["robot0_gripper_qpos"]])
REPLY = np.column_stack([np.arange(60).reshape(10, 6) / 64, [0, 1, 0.5, 0.51, 0.49, -0.01, -1, 0, 1, 1]]).astype("f4")
AXES = ["x", "y", "z", "roll", "pitch", "yaw", "gripper"]
LANGUAGE = "annotation.human.action.task_description"


def node(track="libero"):
    plan = resolve(Settings(track=track))
    contracts = {"observation": plan.observation_contract, "action": plan.action_contract(plan.tasks[0])}
    return {"track": track, **contracts, "bridge_presets": plan.bridge_presets, "limits": plan.limits_of(plan.tasks[0])}


def exchange(server, **settings):
    """The request that the server got, the actions that would run, and the provider text."""
    bridge = open_bridge(server.url, settings, node())
    try:
        bridge.begin_episode(episode_index=0)
        observation = {"images": {"agentview": SCENE, "wrist": WRIST}, "state": {"agent_pos": STATE}}
        actions = bridge.act(observation, {"language_prompt": PROMPT, "step": 0})
    finally:
        bridge.close()
    return server.requests()[-1], actions, bridge.provider


def assert_same(ours, theirs):
    """With the same keys, and arrays of the same shapes and dtypes."""
    if isinstance(theirs, (dict, list)):
        assert len(ours) == len(theirs)
        for key in theirs if isinstance(theirs, dict) else range(len(theirs)):
            assert_same(ours[key], theirs[key])
    else:
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_openpi(tmp_path):
    with ModelServer("openpi", tmp_path, reply=REPLY.tolist()) as server:
        request, actions, _ = exchange(server)
    scene, wrist = (image_tools.resize_with_pad(image, 224, 224) for image in (SCENE, WRIST))
    images = {"observation/image": scene, "observation/wrist_image": wrist}
    assert_same(request, {**images, "observation/state": STATE, "prompt": PROMPT})
    assert actions.tolist() == REPLY[:5].tolist()


def test_starvla(tmp_path):
    with ModelServer("starvla", tmp_path, reply=REPLY.tolist()) as server:
        request, actions, _ = exchange(server)
    images = [np.asarray(Image.fromarray(image).resize((224, 224), Image.BILINEAR)) for image in (SCENE, WRIST)]
    options = {"unnorm_key": None, "do_sample": False, "use_ddim": True, "num_ddim_steps": 10}
    assert_same(request, {"examples": [{"image": images, "lang": PROMPT}], **options})
    assert actions.tolist() == [[*row[:6], -1 if row[6] > 0.5 else 1] for row in REPLY[:8].tolist()]


@pytest.mark.parametrize(("version", "run"), [("n1.5", 1), ("n1.6", 8), ("n1.7", 8)])
def test_groot(tmp_path, version, run):
    keys = {"video": ["image", "wrist_image"], "state": AXES, "action": AXES, "language": [LANGUAGE]}
    modalities = {name: {"modality_keys": own, "delta_indices": [0]} for name, own in keys.items()}
    modalities["action"]["delta_indices"] = list(range(10))
    with ModelServer(f"groot-{version}", tmp_path, reply=REPLY.tolist(), wrapper=True, modalities=modalities) as server:
        request, actions, _ = exchange(server)
    parts = dict(zip(AXES, np.split(STATE.astype(np.float32), range(1, 7)), strict=True))
    arrays = {"video.image": SCENE, "video.wrist_image": WRIST} | {f"state.{key}": parts[key] for key in AXES}
    assert_same(request, {**{key: array[None, None] for key, array in arrays.items()}, LANGUAGE: [PROMPT]})
    assert actions[:, :6].tolist() == REPLY[:run, :6].tolist()
    assert np.sign(actions[:, 6]).tolist() == (-np.sign(2 * REPLY[:run, 6] - 1)).tolist()


@pytest.fixture(scope="module")
def vla_eval(tmp_path_factory):
    with ModelServer("vla-eval", tmp_path_factory.mktemp("vla-eval")) as server:
        yield server


def their_client(**parameters):
    with patch.dict(os.environ):  # which its import would change
        from vla_eval.benchmarks.libero.benchmark import LIBEROBenchmark
    client = LIBEROBenchmark(**parameters)
    controller = SimpleNamespace(ee_pos=np.zeros(3), ee_ori_mat=np.eye(3))
    client._env = SimpleNamespace(robots=[SimpleNamespace(controller=controller)])
    return client


@pytest.mark.parametrize(
    ("asked", "declared"),
    [
        ({}, {"image": "IMAGE_RGB", "state": "RAW"}),
        ({"send_wrist_image": True, "send_state": True}, {"image": "IMAGE_RGB", "state": "RAW"}),
        (
            {"send_wrist_image": True, "send_state": True, "quat_no_antipodal": True, "env_seed": 0},
            {"image": "IMAGE_RGB", "wrist_image": "IMAGE_RGB", "state": "STATE_EEF_POS_AA_GRIP"},
        ),
    ],
    ids=["starvla", "pi0", "oft"],
)
def test_vla_eval(vla_eval, asked, declared):
    vla_eval.behave(reply=REPLY.tolist(), observation_params=asked, observation_spec=declared)
    request, actions, provider = exchange(vla_eval)
    theirs = their_client(**asked).make_obs(RAW, {"name": PROMPT})
    theirs.pop("controller_states", None)
    assert_same(request, theirs)
    assert list(request["images"]) == list(theirs["images"]) and json.loads(provider)["warnings"] == []
    assert actions.tolist() == [[*row[:6], -1 if row[6] < 0 else 1] for row in REPLY.tolist()]
    for seed in (0, 7):
        warnings = server_warnings([SimpleNamespace(provider=provider)], seed)
        assert ["asks for the seed 0" in warning for warning in warnings] == [True] * (
            asked.get("env_seed", seed) != seed
        )


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"observation_params": {"absolute_action": True}}, "absolute positions"),
        ({"action_spec": {"gripper": "GRIPPER_01"}}, "declares its gripper"),
    ],
)
def test_vla_eval_refuses_actions_of_another_meaning(vla_eval, plan, message):
    vla_eval.behave(reply=REPLY.tolist(), **plan)
    with pytest.raises(UsageError, match=message):
        exchange(vla_eval)


def test_a_binary_gripper_leaves_what_is_no_number_for_the_node_to_refuse(vla_eval):
    vla_eval.behave(reply=[[0] * 6 + [float("nan")]])
    assert np.isnan(exchange(vla_eval)[1][0, 6])


def test_a_setting_replaces_the_presets(vla_eval):
    vla_eval.behave(reply=REPLY.tolist())
    request, actions, _ = exchange(vla_eval, on_request=False, binary_gripper=False)
    assert (list(request["images"]), "states" in request) == (["agentview", "wrist"], True)
    assert actions.tolist() == REPLY.tolist()


@pytest.mark.sweep
@pytest.mark.usefixtures("installed")
def test_a_run_on_the_real_simulator_needs_no_settings_and_warns_of_another_seed(vla_eval, tmp_path):
    asked = {"send_wrist_image": True, "send_state": True, "quat_no_antipodal": True, "env_seed": 0}
    vla_eval.behave(reply=REPLY[:2].tolist(), observation_params=asked)
    options = ["--track", "libero", "--tasks", "libero_object/0", "--episodes", 1, "--max-steps", 2]
    assert "--seed 0" in simwire("eval", *options, "--policy", vla_eval.url, "--output-dir", tmp_path)
    [folder] = (tmp_path / "episodes").iterdir()
    frame, request = events_of(tmp_path, folder.name, "frame")[0], vla_eval.requests()[-1]
    for camera, image in frame["images"].items():
        [path] = tmp_path.glob(f"frames/*/{image['png']}.png")
        assert_same(request["images"][camera], np.asarray(Image.open(path)))
    np.testing.assert_allclose(request["states"], frame["state"]["agent_pos"], rtol=1e-7)
    assert ["asks for the seed 0" in warning for warning in summary_of(tmp_path)["warnings"]] == [True]
