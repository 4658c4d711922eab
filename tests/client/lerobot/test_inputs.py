"""What `--policy lerobot:` decides without LeRobot: the checkpoint's place, and the names of its inputs."""

import sys

import numpy as np
import pytest

from simwire_bus.errors import UsageError
from simwire_bus.stored.policy_names import changes
from simwire_bus.stored.run import Settings
from simwire_client.lerobot.inputs import CheckpointInputs, Wanted
from simwire_harness.policy.spec import parse_policy
from simwire_node.spec.resolve import resolve

IMAGE, STATE = "observation.image", "observation.state"
FIRST, SECOND = "observation.images.image", "observation.images.image2"
SLOTS = [f"observation.images.camera{n}" for n in (1, 2, 3)]


def inputs(track, cameras, state=None, renames=None, **settings):
    plan = resolve(Settings(track=track, **settings))
    node = {"track": track, "observation": plan.observation_contract, "bridge_presets": plan.bridge_presets}
    return CheckpointInputs(node, Wanted(cameras, {STATE: state} if state else {}), renames or {})


def test_libero_has_lerobots_names_and_those_of_the_export():
    assert inputs("libero", [FIRST, SECOND], 8).sources == {FIRST: "agentview", SECOND: "wrist", STATE: "agent_pos"}
    exported = ["observation.images.agentview", "observation.images.wrist"]
    assert list(inputs("libero", exported, 8).sources.items())[:2] == [
        (exported[0], "agentview"),
        (exported[1], "wrist"),
    ]


def test_a_batch_has_each_envs_image_and_its_state_as_float32():
    named = inputs("lerobot", [IMAGE], 4)
    seen = [named.blank_observation() for _ in range(2)]
    seen[1]["images"]["corner4"][0, 0], seen[1]["state"]["agent_pos"][:] = 9, 0.1
    batch = named.batch(seen)
    assert batch[IMAGE].shape == (2, 480, 480, 3) and batch[IMAGE][:, 0, 0, 0].tolist() == [0, 9]
    assert batch[STATE].tobytes() == np.array([[0] * 4, [0.1] * 4], np.float32).tobytes()


@pytest.mark.parametrize(("length", "fields"), [(2, "agent_pos"), (5, "goal+agent_pos")])
def test_an_envs_state_is_its_agent_pos_or_all_that_the_export_joins(length, fields):
    shown = {"cameras": {}, "images": "always", "state": {"goal": [3], "agent_pos": [2]}}
    node = {"track": "gym", "observation": shown, "bridge_presets": {"settings": {}}}
    assert CheckpointInputs(node, Wanted([], {STATE: length}), {}).sources[STATE] == fields


def test_a_camera_may_be_absent_only_if_none_goes_unread():
    assert inputs("libero", SLOTS, 8, {FIRST: SLOTS[0], SECOND: SLOTS[1]}).absent_cameras == SLOTS[2:]
    with pytest.raises(UsageError, match=f'"rename_map": {{"{FIRST}": "{SLOTS[0]}", "{SECOND}": "{SLOTS[1]}"}}'):
        inputs("libero", SLOTS, 8, {FIRST: SLOTS[0]})
    withheld = inputs("libero", SLOTS, 8, {FIRST: SLOTS[0], SECOND: None})
    assert (withheld.keys, withheld.absent_cameras) == ([FIRST, STATE], SLOTS[1:])


@pytest.mark.parametrize(
    ("track", "state", "message"),
    [("mt50", 4, "gives no state"), ("lerobot", 8, "reads 8 values"), ("metaworld", None, "shows no image")],
)
def test_a_checkpoint_of_another_track_is_refused(track, state, message):
    with pytest.raises(UsageError, match=message):
        inputs(track, [IMAGE], state)


def test_the_spec_finds_a_training_runs_checkpoint_and_notices_other_weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "my run/checkpoints/last/pretrained_model").mkdir(parents=True)
    for spec, message in [
        ("lerobot:", "is no folder"),
        ("lerobot:./gone", "is no folder"),
        ("lerobot:my run", "config"),
    ]:
        with pytest.raises(UsageError, match=message):
            parse_policy(spec)
    (folder / "config.json").touch()
    with pytest.raises(UsageError, match="--policy-python"):
        parse_policy("lerobot:my run", python=sys.executable)

    (tmp_path / "lerobot/policies").mkdir(parents=True)
    (tmp_path / "lerobot/policies/__init__.py").touch()
    (folder / "model.safetensors").write_text("early")
    before = parse_policy(" LeRobot: my run", '{"n_action_steps": 1}')
    assert before.identity.spec == "lerobot:my run" and str(folder.relative_to(tmp_path)) in before.calls[0][1]
    (folder / "model.safetensors").write_text("later")
    [change] = changes(before.identity, parse_policy("lerobot:my run", '{"n_action_steps": 1}').identity)
    assert change.endswith("model.safetensors has changed")
    assert '"checkpoint": "lerobot/smolvla_libero"' in parse_policy("lerobot:lerobot/smolvla_libero").calls[0][1]
