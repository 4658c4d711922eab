"""Bounds for each column, a rate that is not whole, and absolute commands, from the wire to a dataset."""

import json
from contextlib import closing
from dataclasses import replace
from fractions import Fraction

import av
import gymnasium
import numpy as np
import pytest

from simwire_bus.errors import Refusal, UsageError
from simwire_bus.stored.events import NativeStart
from simwire_bus.stored.run import Settings
from simwire_bus.wire.messages import Step
from simwire_harness.check.conformance.checks import node_at
from simwire_harness.report.clip import write_clip
from simwire_harness.windows._keymap import Commands
from simwire_node.episode.offline import Player
from simwire_node.spec.family import all_tracks
from simwire_node.spec.resolve import resolve
from simwire_node.spec.tasks import Catalog
from tests.node.families.toy.servo import ACTIONS, TASKS
from tests.node.families.toy.test_toy import TOYS
from tests.support import TOKEN, events_of, serve, simwire, summary_of

MODULE = "tests.node.families.toy.servo"
SERVO = TOYS | {"SIMWIRE_FAMILIES": MODULE}


@pytest.fixture
def plan(monkeypatch):
    monkeypatch.setenv("SIMWIRE_FAMILIES", MODULE)
    all_tracks.cache_clear()
    yield lambda **settings: resolve(Settings(track="servo-strict", tasks="placepuck-V0", **settings))
    all_tracks.cache_clear()


def play(plan, *actions):
    """All that the simulator ran, with its setup control."""
    events = []
    with closing(Player(plan, pixels=False)) as player:
        player.begin(on_event=events.append)
        for action in actions:
            player.call(Step(episode="", seq=0, actions=action))
    return [event.action for event in events if isinstance(event, NativeStart) and event.action]


def test_under_a_delay_absolute_columns_stay_where_they_began_and_then_where_they_were_sent(plan):
    start, first, second = [0.5, 0.75, 0, 0.25], [-0.5, 0.25, 1, 0.125], [0, 0.5, -1, 0]
    held = [-0.5, 0.25, 0, 0.125]
    assert play(plan(delay="60ms"), first, second) == [start, start, start, first, held, held, second]


def test_each_column_has_its_own_bounds_and_takes_them_in_either_precision(plan):
    edges = [ACTIONS.low, ACTIONS.high, np.float32(ACTIONS.low), np.float32(ACTIONS.high)]
    assert play(plan(), *edges)[1:] == np.float32(edges).tolist()
    with pytest.raises(Refusal, match=r"value 1 of action 0 is 0.0, outside \[0.1, 0.9\]"):
        play(plan(), [0, 0, 0, 0])


def test_keys_move_an_absolute_column_on_from_its_last_command(plan):
    commands = Commands(plan().action_contract("PlacePuck-v0"))
    assert commands.next(np.array([1, 0, -0.5, 0]), {3: False}) == pytest.approx([0.028, 0.4, -1, 0.25])
    assert commands.next(np.array([0, 99, 0, 0]), {3: True}) == pytest.approx([0.028, 0.9, 0, 0])


def test_a_run_is_clipped_filmed_replayed_and_exported_at_its_own_bounds_and_rate(tmp_path):
    run, options = tmp_path / "run", ["--track", "servo", "--seed", 2000, "--delay", "30ms", "--renderer", "raster"]
    simwire("eval", *options, "--policy", f"{MODULE}.simulator:Wild", "--output-dir", run, env=SERVO)
    ran = [event["action"] for event in events_of(run, "PlacePuck-v0-0", "native_start") if event["call"] == "control"]
    assert ran[1:3] == np.float32([[0.7, 0.1, -1.5, 0.3], [0.7, 0.1, 0, 0.3]]).tolist()
    assert summary_of(run)["totals"]["clipped_actions"] == 6
    assert ACTIONS.description in (run / "report/episodes/0.js").read_text()
    assert "Verified: 1 episode" in simwire("verify", run)
    assert "Confirmed: 1 outcome" in simwire("replay", run, "--workers", 1, env=SERVO)
    assert write_clip(run, "placepuck-v0-0", tmp_path / "clip.mp4", None, 1).seconds == pytest.approx(13 * 0.03 + 1)
    simwire("export", run, env=SERVO)
    assert json.loads((tmp_path / "run-lerobot/meta/info.json").read_text())["fps"] == ACTIONS.hz
    for path in (run / "episodes/PlacePuck-v0-0/above.mp4", next(tmp_path.glob("run-lerobot/**/*.mp4"))):
        with av.open(str(path)) as video:
            assert video.streams.video[0].average_rate == Fraction(100, 3)


@pytest.mark.parametrize("policy", ["zero", pytest.param("random", marks=pytest.mark.sweep)])
def test_the_built_in_policies_stay_in_bounds(tmp_path, policy):
    simwire(
        "eval", "--track", "servo-strict", "--policy", policy, "--state-only-smoke", "--output-dir", tmp_path, env=SERVO
    )
    assert summary_of(tmp_path)["episodes"][0]["controls"] == 12


def test_a_development_node_conforms_and_its_gymnasium_env_has_the_bounds():
    with serve("--dev", "--track", "servo", "--renderer", "raster", env=SERVO) as node:
        assert node_at(node.endpoint, node.key, 60, play=False) == 0
        with gymnasium.make("simwire_client.gym:simwire/Node-v0", endpoint=node.endpoint, key=TOKEN) as env:
            assert env.action_space == gymnasium.spaces.Box(np.float32(ACTIONS.low), np.float32(ACTIONS.high))
            env.reset()
            assert env.step(np.float32([9, -9, 0, 0]))[0]["state"]["puck"] == pytest.approx([0.7, 0.1])


@pytest.mark.parametrize(
    "wrong", [{"hz": 0}, {"low": (0.0,)}, {"hold": (0.0,) * 4}, {"high": float("inf")}, {"absolute": ("z",)}]
)
def test_an_action_space_that_contradicts_itself_is_refused(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong)).replace("high", "finite")):
        replace(ACTIONS, **wrong)


@pytest.mark.parametrize("name", ["placepuck-v0", "Near", "all", "ALE/Pong-v5", "two words"])
def test_a_task_that_could_not_be_selected_is_refused(name):
    with pytest.raises(UsageError, match="a task cannot be named"):
        Catalog(TASKS | {name: replace(TASKS["PlacePuck-v0"], name=name)}, ("near",))
