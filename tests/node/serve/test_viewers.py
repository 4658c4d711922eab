"""What a viewer asks of a node, through real sockets and with no window."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from simwire_bus.errors import Refusal
from simwire_bus.wire.codec import decode
from simwire_bus.wire.sockets import receive, subscribe
from simwire_bus.wire.viewing import OUTSIDE_TOPIC, PAUSE_TOPIC, abort_topic
from simwire_node.serve import _viewers
from tests.node.episode.test_state_machine import Rig
from tests.node.families.toy.test_toy import TOYS
from tests.support import TOKEN, events_of, serve, simwire, summary_of

GAMES = ["--track", "games", "--tasks", "nudge", "--renderer", "raster"]


def heard(viewer):
    assert viewer.poll(120_000)
    return decode(receive(viewer)[1:])


@contextmanager
def paused_viewer(node):
    """A viewer whose pause the node knows of, since it has answered the subscription that came after."""
    with subscribe(node.events_endpoint, TOKEN) as viewer:
        viewer.subscribe(PAUSE_TOPIC)
        viewer.subscribe(OUTSIDE_TOPIC)
        yield viewer, heard(viewer)


def test_a_pause_moves_records_and_charges_nothing_and_the_outside_view_is_the_viewers_alone(tmp_path):
    with serve(*GAMES, "--output-dir", tmp_path, env=TOYS) as node, node.actor() as actor, ThreadPoolExecutor() as pool:
        actor.reset()
        with paused_viewer(node) as (viewer, first):
            assert first["image"].shape == (48, 80, 3)
            step, notices = pool.submit(actor.step, [2, 0]), [heard(viewer)]
            notices += [heard(viewer) for _ in range(10)]
            held = notices[0]["seconds_left"] - notices[-1]["seconds_left"]
            assert held > 0 and not step.done()
            viewer.unsubscribe(PAUSE_TOPIC)
            assert list(step.result()["observation"]["images"]) == ["above"]
            while "image" not in (moved := heard(viewer)):
                pass
            assert (moved["image"] != first["image"]).any()
        with paused_viewer(node) as (viewer, _):
            step = pool.submit(actor.step, [2, 0])
            assert "seconds_left" in heard(viewer)
        assert step.result()["step"] == 2  # a viewer that goes away ends its pause
        actor.stop()
        result = node.results()[0]
    events = events_of(tmp_path, "nudge-0")
    frames = [event for event in events if event["kind"] == "frame"]
    assert [frame["control"] for frame in frames] == [0, 1, 2]
    reset = next(event for event in events if event.get("call") == "reset")
    assert result.charged_s <= result.wall_s < events[-1]["time"] - reset["time"] - held + 0.01
    assert "Confirmed: 1 outcome" in simwire("replay", tmp_path, "--pixels", env=TOYS)


def test_a_timed_run_is_drawn_only_in_a_pause_and_an_abort_is_no_failure_of_the_policy(tmp_path):
    options = [*GAMES, "--delay", "measured", "--output-dir", tmp_path]
    with serve(*options, env=TOYS) as node, node.actor() as actor, ThreadPoolExecutor() as pool:
        episode = actor.reset()["episode"]
        with subscribe(node.events_endpoint, TOKEN, b""), paused_viewer(node) as (viewer, first):
            assert "only in a pause" in first["problem"]
            step = pool.submit(actor.step, [2, 0])
            while "image" not in heard(viewer):
                pass
            viewer.subscribe(abort_topic(episode))
            with pytest.raises(Refusal, match="has ended"):
                step.result()
    row = summary_of(tmp_path)["episodes"][0]
    assert (row["end_reason"], row["success"], row["controls"]) == ("infrastructure_error", None, 0)
    assert row["error"]["message"] == "it was aborted in the viewer"


def test_a_pause_ends_by_itself_before_a_client_would_give_up(tmp_path, monkeypatch):
    monkeypatch.setattr(_viewers, "MAX_PAUSE_SECONDS", 0.01)
    with ExitStack() as cleanup:
        rig = Rig(cleanup, tmp_path, track="lerobot")
        viewers, episode = rig.node._viewers, rig.ask("reset")["episode"]
        viewers._wait = lambda: True
        viewers._asked.add(PAUSE_TOPIC)
        assert rig.ask("step", episode=episode, seq=1, actions=[0, 0, 0, 0])["step"] == 1
        assert PAUSE_TOPIC not in viewers._asked


@pytest.mark.sweep
def test_an_outside_view_in_opengl_leaves_the_policys_pixels_as_they_are(tmp_path):
    with (
        serve("--track", "games", "--tasks", "tour", "--output-dir", tmp_path, env=TOYS) as node,
        node.actor() as actor,
        subscribe(node.events_endpoint, TOKEN, OUTSIDE_TOPIC) as viewer,
    ):
        actor.reset()
        for _ in range(3):
            assert heard(viewer)["image"].any()
            actor.step([1] * 14)
        actor.stop()
    assert "12 of 12 pictures are identical" in simwire("replay", tmp_path, "--pixels", env=TOYS)
