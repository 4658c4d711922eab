"""A simulator that draws its own pixels, and declares only what it must, goes through every command."""

import copy
import json
import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from simwire_bus.errors import Refusal, UsageError
from simwire_bus.stored.events import Frame
from simwire_bus.stored.run import Settings
from simwire_bus.wire.messages import Step
from simwire_node.episode.offline import Player
from simwire_node.spec.family import all_tracks
from simwire_node.spec.resolve import resolve
from tests.node.families.plotter.simulator import Plotter
from tests.node.families.toy.test_toy import TOYS
from tests.support import simwire, summary_of

PLOTTER = {**TOYS, "SIMWIRE_FAMILIES": "tests.node.families.plotter"}
LOOKER = "tests.node.families.plotter.simulator:Looker"
RIGHT = Step(episode="", seq=0, actions=[[4.0, 0.0]] * 3)


def evaluate(folder, *options, policy=LOOKER, status=0, **env):
    options = ["--track", "plotter", "--policy", policy, *options, "--output-dir", folder]
    return simwire("eval", *options, status=status, env=PLOTTER | env)


@pytest.fixture
def known(monkeypatch):
    monkeypatch.setenv("SIMWIRE_FAMILIES", PLOTTER["SIMWIRE_FAMILIES"])
    all_tracks.cache_clear()
    yield
    all_tracks.cache_clear()


def frames_of(**settings):
    events = []
    with closing(Player(resolve(Settings(track="plotter", **settings)), pixels=True)) as player:
        player.begin(on_event=events.append)
        player.call(RIGHT)
    return [event.images for event in events if isinstance(event, Frame)]


def pen_in(image):
    return np.argwhere((image == (200, 0, 0)).all(axis=2)).tolist()


def test_it_is_continued_delayed_verified_replayed_compared_and_exported(tmp_path):
    run, late = tmp_path / "run", tmp_path / "late"
    assert "out of ink" in evaluate(run, status=1, PLOTTER_BREAKS="1")
    evaluate(run, "--continue")
    evaluate(late, "--delay", 6)
    assert (summary_of(run)["score"], summary_of(late)["score"]) == (1, 0)
    assert "Verified: 2 episodes" in simwire("verify", run)
    replayed = simwire("replay", late, "--pixels", "--workers", 1, env=PLOTTER)
    assert "Confirmed: 2 outcomes" in replayed and "22 of 22 pictures are identical" in replayed
    assert "draws its own pictures" in simwire("replay", run, "--pixels", "--renderer", "raster", env=PLOTTER, status=2)
    assert "This compares conditions" in simwire("compare", run, late, cwd=tmp_path)
    evaluate(tmp_path / "train", "--seed", 1, "--episodes", 1)
    simwire("export", tmp_path / "train", env=PLOTTER)
    features = json.loads((tmp_path / "train-lerobot/meta/info.json").read_text())["features"]
    assert features["action"]["names"] == ["dx", "dy"]


def test_its_node_loads_nothing_beyond_the_base_install():
    script = (
        "import sys, simwire_node.serve.launch, simwire_node.serve.setup_jobs, simwire_node.replay.jobs;"
        "from simwire_node.episode.offline import Player; from simwire_node.spec.resolve import Settings, resolve;"
        "assert Player(resolve(Settings(track='plotter', perturb='noise')), pixels=True).begin()['images'];"
        "assert not {'mujoco', 'numba', 'gymnasium', 'metaworld', 'av', 'PIL'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], env=os.environ | PLOTTER, check=True)


def test_each_frame_of_a_chunk_is_its_own_and_is_oriented(known):
    assert [pen_in(frame["paper"]) for frame in frames_of()] == [[[23, x]] for x in (8, 12, 16, 20)]
    assert pen_in(frames_of(image_orientation="native")[0]["paper"]) == [[8, 8]]
    assert pen_in(frames_of(cameras="corner")[0]["corner"]) == [[7, 8]]


def test_noise_needs_no_scene(known):
    clean, noisy, again = (frames_of(perturb=kind)[0]["paper"] for kind in (None, "noise", "noise"))
    assert np.array_equal(noisy, again) and not np.array_equal(noisy, clean)


def test_a_snapshot_that_is_drawn_later_gives_the_same_frames(known, monkeypatch):
    at_once, snapshot, drawn = frames_of(), Plotter.snapshot, []

    def later(simulator, cameras):
        then = copy.copy(simulator)
        return lambda: drawn.append(then.pen[0]) or snapshot(then, cameras)

    monkeypatch.setattr(Plotter, "snapshot", later)
    assert all(np.array_equal(a["paper"], b["paper"]) for a, b in zip(frames_of(), at_once, strict=True))
    assert drawn == [8, 20, 12, 16]  # the one that the policy waits for comes first


def test_a_malformed_picture_is_an_error_that_names_it(known, monkeypatch):
    monkeypatch.setattr(Plotter, "snapshot", lambda *_: {"paper": np.zeros((32, 48, 3))})
    with pytest.raises(Refusal, match=r"float64 \(32, 48, 3\) for paper, and not uint8"):
        frames_of()


def test_the_default_digest_covers_the_observation_and_the_reward(known):
    plan = resolve(Settings(track="plotter"))
    simulator = plan.build(plan.slots[0], plan.seed)
    simulator.reset()
    digests = [simulator.state_sha256()]
    for action in ([0, 0], [1, 0], [-1, 0]):
        simulator.step(np.array(action))
        digests.append(simulator.state_sha256())
    assert len(set(digests)) == 3 and digests[1] == digests[3]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"renderer": "raster"}, "leave out --renderer raster"),
        ({"perturb": "light,noise,texture"}, "leave out --perturb light,texture"),
        ({"perturb": "wording"}, "has no paraphrase"),
        ({"cameras": "paper:64"}, "draws paper only at 48x32"),
        ({"cameras": "paper:depth"}, "draws no depth"),
        ({"cameras": "wrist"}, "it offers paper, corner"),
        ({"geometry": True}, "leave out --geometry"),
        ({"image_orientation": "rot180"}, "only --image-orientation vflip or native"),
    ],
)
def test_what_it_cannot_honour_is_refused(known, settings, said):
    with pytest.raises(UsageError, match=said):
        resolve(Settings(track="plotter", **settings))


def test_the_expert_that_it_lacks_is_refused_before_a_run_begins(tmp_path):
    assert "has no expert" in evaluate(tmp_path / "run", policy="expert", status=2)
    assert not (tmp_path / "run").exists()
