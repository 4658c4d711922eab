"""The perturbations of looks, and other cameras, on the real simulators and under both renderers."""

from contextlib import closing
from functools import cache

import numpy as np
import pytest

from simwire_bus.stored.conditions import LEVELS, LOOKS
from simwire_bus.stored.run import Settings
from simwire_bus.wire.messages import Step
from simwire_node.episode.offline import Player
from simwire_node.spec.looks import Sensor
from simwire_node.spec.resolve import resolve
from simwire_node.spec.sensor_noise import with_noise

SMALL = {"tasks": "push-v3", "renderer": "raster", "cameras": "corner4:128:depth"}


@cache
def played(**settings):
    """The observation after a step, the state's hash, and where the puck is."""
    with closing(Player(resolve(Settings(**SMALL | settings)), pixels=True)) as player:
        player.begin()
        seen = player.call(Step(episode="", seq=1, actions=[[1, 0, 1, 1]] * 2)).observation
        return seen, player.simulator.state_sha256(), player.simulator.data.body("obj").xpos.copy()


def image(**settings):
    return played(**settings)[0]["images"]["corner4"].astype(float)


def apart(first, second):
    return np.abs(first - second).mean()


@pytest.mark.parametrize("kind", LOOKS)
def test_a_higher_level_changes_more_of_the_image_and_none_of_the_physics(kind):
    options = [{"perturb": f"{kind}:{level}"} for level in (1, 3)]
    least, most = (apart(image(**each), image()) for each in options)
    assert 2 < least < most
    for seen, state, _ in (played(**each) for each in options):
        assert state == played()[1]
        assert np.array_equal(seen["depth"]["corner4"], played()[0]["depth"]["corner4"]) == (kind != "camera")


def test_both_renderers_draw_the_same_perturbed_scene():
    perturb = "camera:3,light:3,texture:3"
    assert apart(image(perturb=perturb, renderer="native"), image(perturb=perturb)) < 1.5
    assert apart(image(perturb=perturb), image()) > 20


@pytest.mark.parametrize("settings", [{}, {"perturb": "camera:3"}, {"perturb": "texture:3"}])
def test_colour_depth_and_calibration_agree_in_a_turned_image_and_an_object_keeps_its_colour(settings):
    seen, _, puck = played(**settings)
    calibration = seen["calibration"]["corner4"]
    local = (np.linalg.inv(calibration["camera_to_world"]) @ [*puck, 1])[:3]
    column, row, _ = np.rint(calibration["intrinsics"] @ local / local[2]).astype(int)
    red, green, blue = image(**settings)[row, column]
    assert red > 3 * max(green, blue) and 0.01 < local[2] - seen["depth"]["corner4"][row, column] < 0.035


@pytest.mark.parametrize("level", LEVELS)
def test_noise_has_its_stated_strength_and_is_new_for_each_control_and_camera(level):
    grey, sensor = np.full((64, 66, 3), 128, np.uint8), Sensor(7 * level, level, 5)
    noisy = with_noise(grey, sensor, "head", 0)
    assert (noisy.mean(), noisy.std()) == pytest.approx((128, sensor.sigma), abs=0.5)
    assert np.array_equal(noisy, with_noise(grey, sensor, "head", 0))
    assert all(apart(1.0 * noisy, with_noise(grey, sensor, *other)) > 5 for other in (("head", 1), ("wrist", 0)))


def test_the_blur_is_binomial():
    dot = np.zeros((5, 5, 3), np.uint8)
    dot[2, 2] = 160
    assert with_noise(dot, Sensor(1e-9, 1, 0), "", 0)[1:4, 1:4, 0].tolist() == [
        [10, 20, 10],
        [20, 40, 20],
        [10, 20, 10],
    ]
