"""Reading a stored episode as arrays, and what a policy logs with its decisions."""

import pickle
import shutil
import tarfile

import numpy as np
import pytest

import simwire
from simwire_bus.errors import Refusal
from simwire_bus.wire.log import as_sent, as_stored, checked_log
from tests.support import REPOSITORY
from tests.support import simwire as command

CONDITIONS = {"track": "lerobot", "tasks": "push-v3", "episodes": 1, "max_steps": 9, "renderer": "raster"}
CONDITIONS |= {"cameras": "corner4:64:depth,topview:32", "perturb": "camera,noise,light"}


class Logging:
    """Sends chunks of 4, keeps what it was shown, and logs it."""

    def __init__(self):
        self.seen = {}

    def act(self, observation, info):
        step = info["step"]
        self.seen[step] = observation
        info["log"].update(step=step, map=np.full((2, 3), step / 8), view=observation["images"]["topview"])
        if step == 4:
            info["log"].update(why="<b>left</b> sk-" + "a1" * 12, lost=float("nan"))
        return np.random.default_rng(step).uniform(-1, 1, (4, 4))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The same episode with all that can be kept, and with the least."""
    folder, model = tmp_path_factory.mktemp("runs"), Logging()
    with simwire.Evaluator(**CONDITIONS) as evaluator:
        whole = evaluator.run(model, geometry=True, output_dir=folder / "whole")
        least = evaluator.run(model, evidence="actions", output_dir=folder / "least")
    return whole.episodes[0], least.episodes[0], model.seen, folder


def test_an_episode_has_what_the_policy_sent_and_saw(runs):
    episode, _, seen, _ = runs
    sent = np.concatenate([np.random.default_rng(step).uniform(-1, 1, (4, 4)) for step in seen])[:9]
    np.testing.assert_array_equal(episode.actions, sent.astype(np.float32))
    assert episode.rewards.shape == (9,) and sum(episode.rewards.tolist()) == episode.total_reward
    assert episode.decisions.tolist() == list(seen) == [0, 4, 8]
    assert len(episode.frames()) == len(episode.states["agent_pos"]) == len(episode.geometry["point:tcp"]) == 10
    for step, observation in seen.items():
        np.testing.assert_array_equal(episode.frames(" TopView")[step], observation["images"]["topview"])
        np.testing.assert_array_equal(episode.depth()[step], observation["depth"]["corner4"])
        np.testing.assert_array_equal(episode.states["agent_pos"][step], observation["state"]["agent_pos"])
    assert episode.frames()[::4].shape == episode.frames()[[0, 4, -1]].shape == (3, 64, 64, 3)
    with pytest.raises(KeyError, match="agent_pos"):
        episode.states["hand"]
    with pytest.raises(IndexError, match="0 to 9"):
        episode.frames()[10]


def test_what_a_run_did_not_keep_is_made_by_replay_and_is_the_same(runs):
    whole, least, *_ = runs
    least = pickle.loads(pickle.dumps(least))  # as a DataLoader's worker gets it
    np.testing.assert_array_equal(least.frames()[5], whole.frames()[5])
    np.testing.assert_array_equal(least.frames(), whole.frames())
    np.testing.assert_array_equal(least.frames("topview")[4:6], whole.frames("topview")[4:6])
    np.testing.assert_array_equal(least.depth()[-1], whole.depth()[-1])
    np.testing.assert_array_equal(least.states["agent_pos"], whole.states["agent_pos"])
    assert least.geometry.records == whole.geometry.records
    assert np.isnan(least.geometry["point:object1"]).all() and least.geometry.quaternions["hand"].shape == (10, 4)
    with pytest.raises(simwire.UsageError, match=r"unknown camera.*corner2"):
        least.frames("ceiling")[0]


def test_a_log_is_read_back_with_an_item_for_each_decision_and_without_credentials(runs):
    episode, _, seen, folder = runs
    log = episode.log
    assert log["step"].tolist() == [0, 4, 8] and np.isnan(log["lost"]).all()
    assert log["why"] == [None, "<b>left</b> REDACTED", None]
    np.testing.assert_array_equal(log["map"][1], np.full((2, 3), 0.5, np.float32))
    np.testing.assert_array_equal(log["view"][2], seen[8]["images"]["topview"])
    assert "Verified" in command("verify", folder / "whole")


def test_the_page_shows_the_log_and_the_distances_under_the_scrubber(runs, visit):
    page = visit(runs[3] / "whole/report.html")
    page.wait_for_selector(".diagnosis .logged")
    page.evaluate("player.seek(5)")
    shown = dict(
        zip(*(page.locator(f".diagnosis p {part}").all_inner_texts() for part in ("span", "output")), strict=True)
    )
    hand, thing = (runs[0].geometry[f"point:{name}"][5] for name in ("tcp", "object0"))
    assert float(shown["hand to object, m"]) == pytest.approx(np.linalg.norm(hand - thing), abs=1e-3)
    assert (shown["step"], shown["map"]) == ("4", "0.5 to 0.5")
    assert page.inner_text(".logged.text div") == "<b>left</b> REDACTED"
    assert page.locator(".logged img").evaluate_all("all => all.map(each => each.src.slice(0, 14))") == 2 * [
        "data:image/png"
    ]


def test_a_changed_event_log_is_not_read(runs, tmp_path):
    shutil.copytree(runs[3] / "least", tmp_path / "run")
    log = tmp_path / "run/episodes/push-v3-0/events.jsonl"
    log.write_text(log.read_text().replace('"reward":', '"reward":-', 1))
    with pytest.raises(simwire.SimwireError, match="does not match its hash"):
        simwire.load(tmp_path / "run").episodes[0].rewards  # noqa: B018


def test_the_episodes_of_every_earlier_release_are_read(tmp_path):
    fixtures = REPOSITORY / "tests/fixtures"
    for name in ("runs-v2.tar.gz", "tracks-v1.tar.gz", "tracks-v2.tar.xz"):
        with tarfile.open(fixtures / name) as archive:
            archive.extractall(tmp_path / name)
    results = [simwire.load(path) for path in [fixtures / "run-v1", *tmp_path.rglob("summary.json")]]
    played = [episode for result in results for episode in result.episodes if episode.success is not None]
    assert len(results) > 3 and all(len(each.actions) == len(each.rewards) == each.controls for each in played)
    first = played[0]
    assert first.frames()[-1].shape == (480, 480, 3) and len(first.geometry["point:tcp"]) == first.controls + 1


@pytest.mark.parametrize(
    ("log", "named"),
    [
        ({str(n): 1 for n in range(33)}, "at most 32"),
        ({"": 1}, "1 to 100 characters"),
        ({"a": object()}, "has a object in 'a'"),
        ({"a": [[1, 2], [3]]}, "has a list in 'a'"),
        ({"a": [1, 2, 3]}, "names of their own"),
        ({"a": np.full((2, 2, 3), 0.5)}, "whole ones from 0 to 255"),
        ({"a": np.zeros((4000, 4000))}, "65,536 bytes"),
        ({"a": "x" * 40_000, "b": np.zeros((100, 100))}, "80,000 bytes"),
        (dict.fromkeys("abcde", np.zeros((2, 2))), "5 images"),
    ],
)
def test_a_log_past_a_limit_is_refused_by_name(log, named):
    with pytest.raises(Refusal, match=named):
        checked_log(log)


def test_a_log_is_the_same_after_it_was_stored():
    log = checked_log({"a": np.float16(2), "b": [[1, 2.5]], "c": [[[0, 9, 255]]], "d": None, "e": True, "f": "é"})
    again = checked_log(as_sent(as_stored(log)))
    assert {name: repr(value) for name, value in again.items()} == {name: repr(value) for name, value in log.items()}
    assert (log["a"], log["b"].dtype, log["c"].dtype, log["e"], "d" in log) == (2, np.float32, np.uint8, 1, False)
