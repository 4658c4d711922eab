"""What is shown before the first control is where things are, although Meta-World's reset leaves old poses."""

import copy
from contextlib import closing

import mujoco
import numpy as np
import pytest

from simwire_bus.errors import UsageError
from simwire_bus.stored.run import Settings
from simwire_bus.wire.messages import Observe, Restart, Step
from simwire_node.episode.offline import Player
from simwire_node.spec.resolve import resolve

STILL = Step(episode="", seq=0, actions=[[0.0] * 4])
LOOK = Observe(episode="", seq=0)


def player_of(track, task):
    return closing(Player(resolve(Settings(track=track, tasks=task, renderer="raster")), pixels=True))


def moved_pixels(before, after):
    """Whose depth changed in a whole 3 by 3 patch. The arm sways by a pixel in any control."""
    changed = np.array([np.abs(depth - after["depth"][name]) > 0.02 for name, depth in before["depth"].items()])
    return int(np.lib.stride_tricks.sliding_window_view(changed, (3, 3), (1, 2)).all(axis=(3, 4)).sum())


@pytest.mark.parametrize("task", ["window-close-v3", "assembly-v3"])
def test_nothing_jumps_after_the_first_frame_and_the_physics_is_that_of_version_1(task):
    moved, states = {}, {}
    for track in ("plus", "plus@1"):
        with player_of(track, task) as player:
            first = player.begin()
            moved[track] = moved_pixels(first, player.call(STILL).observation)
            states[track] = player.simulator.state_sha256()
    assert moved["plus"] == 0 and moved["plus@1"] > 100
    assert states["plus"] == states["plus@1"]


def test_the_privileged_state_and_pictures_are_up_to_date_after_a_restart_too():
    with player_of("plus-privileged", "window-close-v3") as player:
        for first in (player.begin(), player.call(Restart(episode="", seq=0)).observation):
            player.call(Restart(episode="", seq=0))
            seen, second = player.call(LOOK).observation, player.call(STILL).observation["state"]["native"]
            assert moved_pixels(seen, player.call(LOOK).observation) == 0
            for handle in (first["state"]["native"][4:7], first["state"]["native"][22:25], second[22:25]):
                assert handle == pytest.approx(second[4:7], abs=1e-3)


@pytest.mark.parametrize(
    ("track", "tasks"),
    [
        ("plus", "reach-v3,dial-turn-v3"),
        *(pytest.param(track, "all", marks=pytest.mark.sweep) for track in ("plus", "mt50", "adapt", "piper")),
    ],
)
def test_every_shape_and_marker_is_drawn_where_it_is(track, tasks):
    plan = resolve(Settings(track=track, tasks=tasks))
    for slot in (slot for slot in plan.slots if slot.episode == 0):
        with closing(plan.build(slot, plan.seed)) as simulator:
            simulator.reset()
            for _ in range(plan.track.clock.setup_controls):
                simulator.settle()
            model, drawn = simulator.snapshot(())
            mujoco.mj_forward(model, true := copy.copy(simulator.data))
            for name in ("geom_xpos", "site_xpos"):
                assert np.abs(getattr(drawn, name) - getattr(true, name)).max() < 1e-3, (slot.task, name)


def test_a_version_that_a_track_never_had_is_refused():
    with pytest.raises(UsageError, match="no earlier version '2': choose one of plus, plus@1"):
        resolve(Settings(track="plus@2"))
