"""Episodes are those of LIBERO's own env in the evaluators' loops, in whatever order they are played."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from simwire_node.families.libero.catalog import CATALOG, TASKS
from simwire_node.families.libero.expert import SCRIPTS, Expert
from tests.node.families.libero.support import development_node, flailing, in_chunks, outcome_of, plain_libero, play_on
from tests.support import events_of, simwire, summary_of

FROM_THE_DRAWER = CATALOG.aliases["libero_spatial/4"]
"""It has fixtures, a list of samplers that grows, and a sampler that reads the model."""
LATE = {"libero_10/3": 5, "libero_10/8": 20, "libero_10/9": 5}
"""For the tasks on which plain LIBERO needs a hard reset, and so a compilation, for each earlier episode."""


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
    """With what they came to."""
    expert, actions = Expert(), []
    expert.reset()
    with node.actor() as client:
        reply = client.reset(task=task, index=index)
        while not reply.get("done"):
            actions.append(expert.act(reply["observation"]).tolist())
            reply = client.step(actions[-1])
    return actions, outcome_of(node, reply["episode"])


@pytest.mark.sweep
@pytest.mark.timeout(7200)
def test_all_40_tasks_have_the_states_successes_and_pixels_of_plain_libero_and_of_the_literal_env(installed, tmp_path):
    """The expert plays an early episode of its tasks, which the literal env can afford. The others get a late one."""
    late = {CATALOG.aliases[alias]: index for alias, index in LATE.items()}
    blind = ("--state-only-smoke", "--oracle", "--construction", "literal")
    with (
        development_node(tmp_path / "node", "libero") as node,
        development_node(tmp_path / "literal", "libero", *blind) as literal,
        plain_libero(tmp_path) as play,
        ThreadPoolExecutor(1) as beside,
    ):
        for number, task in enumerate(reversed(CATALOG.select("all", TASKS))):
            if task in SCRIPTS:
                index = number % 2
                actions, outcome = experts_actions(literal, task, index)
                assert outcome["success"], task
            else:
                index, actions = late.get(task, 49 - number), flailing(40, number)
            plain = beside.submit(play, task, {index: (chunks := in_chunks(actions, 70))})
            ours = play_on(node, task, index, chunks)
            if task in SCRIPTS:
                assert outcome.items() <= ours.items(), task
            else:
                first, second = (play_on(each, task, 0, [actions[:15]]) for each in (node, literal))
                assert first["final_state_sha256"] == second["final_state_sha256"], task
            assert ours == plain.result()[index], task
            print(CATALOG.short_name(task), "episode", index, "is the same; success:", ours["success"], flush=True)


@pytest.mark.sweep
@pytest.mark.parametrize(("track", "seed"), [("libero-lerobot", 1000), ("libero", 0)])
def test_lerobots_and_openvlas_episodes_are_those_of_their_loops(installed, tmp_path, track, seed):
    """The first task's stove is lit from the start, and its samplers grow."""
    with development_node(tmp_path / "node", track) as node, plain_libero(tmp_path) as play:
        for alias, index in {"libero_10/8": 2, "libero_goal/0": 51}.items():
            task, chunks = CATALOG.aliases[alias], [flailing(20)]
            plain = play(task, {index: chunks}, seed=seed, lerobot=track == "libero-lerobot")
            assert play_on(node, task, index, chunks, seed) == plain[index]
