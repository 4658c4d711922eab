"""`--track metaworld` with `--batch` against `metaworld.evaluation.evaluation`, on MT10 with the same agents and cores.

simwire is timed from the start of its command to its exit, with a cold cache, all its evidence and its report. The
function is timed alone, after its envs are made, with whichever of Gymnasium's two vector envs is faster. It steps all
its envs until the slowest has finished, so an agent that solves nothing is the case in which it wastes nothing.

Arguments, for a quick trial: the episodes of each task, and the size of the batch.
"""

import os
import sys
from contextlib import closing

os.environ["MUJOCO_GL"] = "disable"

import gymnasium as gym
from metaworld.evaluation import evaluation

from benchmarks._driving import scratch, timed
from benchmarks.reporting import Scorecard, duration
from tests.state_agent import ForMetaWorld, by_task, eval_options
from tests.support import REPOSITORY, simwire, summary_of

AGENTS = {"scripts": "the scripted policies", "network": "a network that solves nothing"}
TARGETS = {"scripts": 1, "network": 0.9}
BATCH = 2 * min(len(os.sched_getaffinity(0)), 8)


def measure_function(kind, strategy, episodes):
    """The seconds of the function and of making its envs, and its rates and returns."""
    making, envs = timed(lambda: gym.make_vec("Meta-World/MT10", vector_strategy=strategy, seed=42, use_one_hot=True))
    with closing(envs):
        seconds, (_, _, *result) = timed(evaluation, ForMetaWorld(kind, 10), envs, episodes)
    return seconds, making, tuple(result)


def measure_simwire(kind, episodes, batch):
    with scratch() as folder:
        options = [*eval_options(kind, 10), "--episodes", episodes, "--batch", batch, "--output-dir", folder / "run"]
        seconds, _ = timed(lambda: simwire("eval", *options, cwd=REPOSITORY))
        return seconds, by_task(summary_of(folder / "run"))


def main(episodes=50, batch=BATCH):
    with Scorecard(f"Meta-World's MT10 evaluation, {episodes} episodes a task, --batch {batch}") as card:
        for kind, label in AGENTS.items():
            seconds, result = measure_simwire(kind, episodes, batch)
            peers = {strategy: measure_function(kind, strategy, episodes) for strategy in ("sync", "async")}
            for strategy, (taken, making, _) in peers.items():
                card.note(f"The function, {strategy}", f"{duration(taken)}, after {duration(making)} to make its envs")
            same = all(result == theirs for *_, theirs in peers.values())
            card.row(f"Successes and returns of {label}", "equal" if same else "different", "equal", same)
            fastest = min(taken for taken, *_ in peers.values())
            card.overhead(f"The whole run of {label}", seconds, fastest, TARGETS[kind])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
