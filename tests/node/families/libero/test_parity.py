"""Episodes are those of LIBERO's own env in the evaluators' loops, in whatever order they are played."""

import pytest

from simwire_node.families.libero.catalog import CATALOG, TASKS
from simwire_node.families.libero.expert import SCRIPTS, Expert
from tests.node.families.libero.support import development_node, flailing, in_chunks, plain_libero, play_on
from tests.support import events_of, simwire, summary_of

FROM_THE_DRAWER = CATALOG.aliases["libero_spatial/4"]
"""It has fixtures, a list of samplers that grows, and a sampler that reads the model."""
LATE = {"libero_spatial/4": 49, "libero_10/3": 5, "libero_10/8": 5, "libero_10/9": 5}
LATE |= {f"libero_spatial/{number}": 3 for number in (3, 6, 7, 9)}
"""The tasks on which plain LIBERO needs a hard reset, of over a second, for each earlier episode."""


def test_a_shard_and_a_node_that_goes_backwards_play_the_episodes_of_plain_libero(installed, tmp_path):
    shard = ("--tasks", "libero_spatial/4", "--episodes", 3, "--shard", "2/3", "--construction", "literal")
    simwire(
        "eval",
        "--track",
        "libero",
        "--policy",
        "expert",
        *shard,
        "--state-only-smoke",
        "--output-dir",
        tmp_path / "run",
    )
    (row,) = summary_of(tmp_path / "run")["episodes"]
    decisions = events_of(tmp_path / "run", f"{FROM_THE_DRAWER}-2", "decision")
    episodes = {2: in_chunks([action for each in decisions for action in each["actions"]], 50), 1: [flailing(10)]}
    with development_node(tmp_path / "node", "libero") as node:
        ours = {index: play_on(node, FROM_THE_DRAWER, index, chunks) for index, chunks in episodes.items()}
    with plain_libero(tmp_path) as play:
        assert ours == play(FROM_THE_DRAWER, episodes)
    assert ours[2]["success"] and row["success"] and row["final_state_sha256"] == ours[2]["final_state_sha256"]


def experts_actions(node, task, index):
    expert, actions = Expert(), []
    expert.reset()
    with node.actor() as client:
        reply = client.reset(task=task, index=index)
        while not reply.get("done"):
            actions.append(expert.act(reply["observation"]).tolist())
            reply = client.step(actions[-1])
    return actions


@pytest.mark.sweep
@pytest.mark.timeout(7200)
def test_all_40_tasks_have_the_states_successes_and_pixels_of_plain_libero_and_of_the_literal_env(installed, tmp_path):
    late = {CATALOG.aliases[alias]: index for alias, index in LATE.items()}
    blind = ("libero", "--state-only-smoke", "--oracle")
    with (
        development_node(tmp_path / "node", "libero") as node,
        development_node(tmp_path / "cached", *blind) as cached,
        development_node(tmp_path / "literal", *blind, "--construction", "literal") as literal,
        plain_libero(tmp_path) as play,
    ):
        for number, task in enumerate(CATALOG.select("all", TASKS)):
            index = late.get(task, 49 - number)
            actions = experts_actions(cached, task, index) if task in SCRIPTS else flailing(60, number)
            chunks = in_chunks(actions, 60)
            ours = play_on(node, task, index, chunks)
            assert ours == play(task, {index: chunks})[index], task
            assert ours["success"] or task not in SCRIPTS
            first = [flailing(20, number)]
            assert play_on(cached, task, 0, first) == play_on(literal, task, 0, first), task
            print(task, index, ours["controls"], ours["success"], flush=True)


@pytest.mark.sweep
@pytest.mark.parametrize(("track", "seed"), [("libero-lerobot", 1000), ("libero", 0)])
def test_lerobots_and_openvlas_episodes_are_those_of_their_loops(installed, tmp_path, track, seed):
    """The first task's stove is lit from the start, and its samplers grow."""
    with development_node(tmp_path / "node", track) as node, plain_libero(tmp_path) as play:
        for alias, index in {"libero_10/8": 2, "libero_goal/0": 51}.items():
            task, chunks = CATALOG.aliases[alias], [flailing(20)]
            plain = play(task, {index: chunks}, seed=seed, lerobot=track == "libero-lerobot")
            assert play_on(node, task, index, chunks, seed) == plain[index]
