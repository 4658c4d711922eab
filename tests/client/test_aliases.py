"""Cameras under two names."""

import importlib

import pytest

from simwire_client._aliases import add_aliases

ALIASES = {"robot0_head_camera": "head", "robot0_wrist_left": "wrist_left"}


def observed():
    observation = {"images": {"head": 1, "wrist_right": 2}, "depth": {"head": 3}}
    add_aliases(observation, ALIASES)
    return observation


def test_an_alias_reads_writes_and_removes_its_cameras_entry():
    images, depth = observed().values()
    images["robot0_head_camera"] += 10
    assert images == {"head": 11, "wrist_right": 2} and depth.pop("robot0_head_camera") == 3 and not depth
    assert "robot0_wrist_left" not in images and images.get("robot0_wrist_left", 0) == 0
    with pytest.raises(KeyError):
        images["robot0_wrist_left"]


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["jax.tree_util", "torch.utils._pytree"])
def test_tree_map_reaches_each_image_and_keeps_the_aliases(name):
    pytest.importorskip(name.partition(".")[0])
    doubled = importlib.import_module(name).tree_map(lambda image: 2 * image, observed())
    assert doubled["images"] == {"head": 2, "wrist_right": 4} and doubled["depth"]["robot0_head_camera"] == 6
