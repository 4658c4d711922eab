"""The recorder takes frames from the bus. Whatever happens to it or to the node, the evidence is the same."""

import json
import shutil
from contextlib import closing, contextmanager, suppress

import numpy as np
import psutil
import pytest

from simwire_bus.stored.events import AGAIN_TOPIC
from simwire_bus.stored.journal import Segment, read_segment
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.pixels import pixel_hash
from simwire_bus.wire.codec import decode
from simwire_bus.wire.publishing import Gap, Sources, ask_again, subscribe_to_all
from simwire_evidence.manifest import read_run
from simwire_evidence.record._subscriber import Subscriber
from simwire_evidence.record.ingest import ingest
from simwire_harness.run._redraw import replay_frames
from tests.support import REPOSITORY, descendants, events_of, finish, serve, simwire, start, wait_until, write_policy

CONTROLS = 30
"""Their frames fill more than one segment."""
OPTIONS = ["--tasks", "reach-v3", "--renderer", "raster", "--max-steps", CONTROLS]
ACTIONS = np.random.default_rng(0).uniform(-1, 1, (CONTROLS, 4))
MANIFEST = "episodes/reach-v3-0/manifest.json"


@contextmanager
def playing(folder, *options, **variables):
    with serve(*OPTIONS, *options, "--output-dir", folder, env=variables) as node, node.actor() as actor:
        yield node, actor


def play(actor, controls=CONTROLS):
    actor.reset()
    for chunk in ACTIONS[:controls].reshape(-1, 3, 4):
        actor.step(chunk)
    actor.describe()  # by its reply, the last frame is recorded


def kill_all(node):
    victims = [psutil.Process(node.process.pid), *descendants(node.process)]
    for action in ("suspend", "kill"):
        for victim in victims:
            with suppress(psutil.Error):
                getattr(victim, action)()
    wait_until(lambda: not descendants(node.process))


def stored(folder):
    """What must be the same however the frames reached the evidence."""
    manifest = json.loads((folder / MANIFEST).read_text())
    pictures = [frame["images"]["corner2"] for frame in events_of(folder, kind="frame")]
    assert all(RunDirectory(folder).image(each["png"]).exists() for each in pictures if each["png"])
    return pictures, manifest["files"]["corner2.mp4"], manifest["problems"]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """With no memory for frames, each is on disk at once, and a kill needs no replay."""
    folder = tmp_path_factory.mktemp("run")
    with playing(folder, "--no-recorder", SIMWIRE_FRAME_MEMORY_MB=0) as (node, actor):
        play(actor)
        kill_all(node)
    assert "Drawing again" not in simwire("record", folder)
    pictures, _, problems = found = stored(folder)
    assert len(pictures) == CONTROLS + 1 and problems == []
    return found


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """A run whose frames went with its node."""
    folder = tmp_path_factory.mktemp("run")
    with playing(folder, "--no-recorder") as (node, actor):
        play(actor)
        kill_all(node)
    for path in folder.glob("journal/*/*.pixels"):  # on a slow machine, the node has run out of patience
        path.unlink()
    return folder


def test_the_journal_has_only_the_hashes_of_frames(killed, expected):
    segments = sorted(killed.glob("journal/*/*.seg"))
    digests = [each.digest for path in segments for record in read_segment(path) for each in record.pictures]
    assert len(segments) == 2 and digests == [picture["pixels"] for picture in expected[0]]
    assert sum(path.stat().st_size for path in segments) < 100_000


def test_what_a_kill_takes_from_node_and_recorder_is_drawn_again(killed, expected, tmp_path):
    run = shutil.copytree(killed, tmp_path / "run")
    assert "Drawing again the frames of reach-v3-0" in simwire("record", run)
    assert stored(run) == expected and not (run / "journal").exists()


def test_a_kill_takes_no_frame_of_a_users_env_which_no_replay_may_give_back(tmp_path):
    env = ["--env", "tests.node.gym.lab_envs:lab/Slide-v0", "--env-args", '{"pixels": true, "luck": "fresh"}']
    options = [*env, "--episodes", 1, "--no-recorder", "--output-dir", tmp_path]
    with serve(*options, env={"PYTHONPATH": REPOSITORY}) as node, node.actor() as actor:
        shown = [actor.reset(), actor.step([1, 1])]
        actor.describe()
        kill_all(node)
    assert "Drawing again" not in simwire("record", tmp_path)
    pictures = [frame["images"]["top"] for frame in events_of(tmp_path, "Slide-v0-0", "frame")]
    assert [each["pixels"] for each in pictures] == [pixel_hash(each["observation"]["images"]["top"]) for each in shown]
    assert all(each["png"] for each in pictures)


def test_a_frame_that_is_drawn_otherwise_is_named_as_lost_and_never_passes_for_the_recorded_one(killed, tmp_path):
    def with_another_driver(start, folder):
        for recorded, drawn in replay_frames(read_run(directory), start, folder):
            if recorded.index == 7:
                drawn.images["corner2"] = drawn.images["corner2"] ^ 1
            yield recorded, drawn

    directory = RunDirectory(shutil.copytree(killed, tmp_path / "run"))
    ingest(directory, nodes_stopped=True, replay=with_another_driver)
    pictures, _, problems = stored(directory.root)
    assert [index for index, each in enumerate(pictures) if not each["png"]] == [7]
    assert len(problems) == 1 and "pictures of frame 7 are lost" in problems[0]


def test_a_subscriber_stores_an_episode_from_the_bus_alone(expected, tmp_path):
    with playing(tmp_path, "--no-recorder") as (node, actor):
        sources = Sources([node.events_endpoint], node.token, frames=True)
        with closing(Subscriber(sources)) as subscriber:
            (server,) = descendants(node.process, "simwire_node")
            wait_until(lambda: sum(each.status == "ESTABLISHED" for each in server.net_connections()) >= 2)
            for _ in range(20):  # the node hears of subscribers between requests
                actor.describe()
            play(actor)
            segments = [Segment.at(path) for path in tmp_path.glob("journal/*/*.seg")]
            wait_until(lambda: all(map(subscriber.whole, segments)))
            kill_all(node)
    for path in (*tmp_path.glob("journal/*/*.seg"), *tmp_path.glob("journal/*/*.pixels")):
        path.write_bytes(b"")
    ingest(RunDirectory(tmp_path), subscriber=subscriber)
    assert stored(tmp_path) == expected


def test_a_late_subscriber_is_sent_the_frames_of_its_gap_again(expected, tmp_path):
    with playing(tmp_path, "--no-recorder") as (node, actor):
        play(actor, 6)
        (path,) = tmp_path.glob("journal/*/*.open")
        numbers = [number for number, record in enumerate(read_segment(path)) if record.pictures]
        with subscribe_to_all(Sources([node.events_endpoint], node.token, True), [AGAIN_TOPIC], 64) as socket:
            wait_until(lambda: ask_again(socket, Gap(Segment.at(path).episode, numbers[2:4])) or socket.poll(200))
            frames = [decode(socket.recv_multipart()[1:]) for _ in range(2)]
    assert [pixel_hash(frame["images"]["corner2"]) for frame in frames] == [each["pixels"] for each in expected[0][2:4]]


@pytest.mark.parametrize("fault", ["stopped", "killed"])
def test_a_recorder_that_misses_a_part_of_an_episode_loses_nothing(expected, tmp_path, fault):
    with playing(tmp_path) as (node, actor):
        (recorder,) = descendants(node.process, "simwire_evidence")
        recorder.suspend()
        play(actor)
        (recorder.resume if fault == "stopped" else recorder.kill)()
        wait_until((tmp_path / MANIFEST).exists)
    assert stored(tmp_path) == expected


WAITING = """
    import os, time

    class Policy:
        def act_batch(self, observations, infos):
            while not os.path.exists("go"):
                time.sleep(0.05)
            return [[0.5, 0]] * len(observations)
    """


def test_each_workers_recorder_listens_to_every_node_of_its_batch(tmp_path):
    def nodes_heard():
        """A recorder has two connections to each: one for events, and one for frames."""
        return [len(each.net_connections("unix")) / 2 for each in descendants(process, "simwire_evidence")]

    options = ["--track", "toy", "--tasks", "nudge,cross", "--renderer", "raster", "--workers", 2, "--batch", 2]
    variables = {"SIMWIRE_FAMILIES": "tests.node.families.toy", "PYTHONPATH": REPOSITORY}
    policy = write_policy(tmp_path, WAITING)
    process = start("eval", "--policy", policy, *options, "--output-dir", "run", cwd=tmp_path, env=variables)
    try:
        wait_until(lambda: process.poll() is not None or nodes_heard() == [2, 2])
    finally:
        (tmp_path / "go").touch()
    assert "Drawing again" not in finish(process)
    assert "Verified: 4 episodes" in simwire("verify", tmp_path / "run")
