"""100,000 recorded controls on one node: memory, open files and latency must stay flat.

Arguments go to `simwire serve`, in place of `--renderer raster`.
"""

import statistics
import sys

import numpy as np

from benchmarks._driving import scratch, timed
from benchmarks.reporting import Scorecard
from tests.support import descendants, serve, summary_of

CONTROLS = 100_000
SCHEDULE = ["--track", "starvla", "--tasks", "pick-place-v3", "--episodes", 1000, "--evidence", "video"]


def play(node):
    """One sample for each episode."""
    processes = {
        "node": descendants(node.process, "simwire_node")[0],
        "recorder": descendants(node.process, "simwire_evidence")[0],
    }
    actions, samples, controls = np.random.default_rng(0).uniform(-1, 1, (400, 4)), [], 0
    with node.actor() as actor:
        while controls < CONTROLS:
            actor.reset()
            seconds = []
            for action in actions:
                took, progress = timed(actor.step, action)
                seconds.append(took)
                if progress["done"]:
                    break
            controls += len(seconds)
            sample = {"Median control, ms": 1000 * statistics.median(seconds)}
            for name, process in processes.items():
                sample |= {
                    f"Memory of the {name}, MB": process.memory_info().rss / 1e6,
                    f"Files of the {name}": process.num_fds(),
                }
            samples.append(sample)
    return samples


def main():
    with scratch() as folder, Scorecard(f"Soak of {CONTROLS:,} controls") as card:
        with serve(*SCHEDULE, *(sys.argv[1:] or ["--renderer", "raster"]), "--output-dir", folder / "run") as node:
            samples = play(node)
        tenth = len(samples) // 10
        for name in samples[0]:
            early, late = (
                statistics.median(s[name] for s in part) for part in (samples[tenth : 2 * tenth], samples[-tenth:])
            )
            card.row(name, f"{early:.1f} in the second tenth, {late:.1f} in the last", "flat", late <= 1.15 * early)
        lacking = sum(row["evidence_problem"] is not None for row in summary_of(folder / "run")["episodes"])
        card.row("Episodes that lack evidence", lacking, "none", lacking == 0)


if __name__ == "__main__":
    main()
