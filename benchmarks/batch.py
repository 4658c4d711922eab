"""`--batch 8` against one env, when a call takes 100 ms whatever its size, and the memory of each further env.

Arguments, for a quick trial: the size of the batch, and the controls of an episode.
"""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks._paced import eval_options, pace
from benchmarks.reporting import Scorecard
from tests.support import REPOSITORY, finish, simwire, start

CALL_SECONDS = 0.1
EPISODES_AN_ENV = 2


def megabytes(process):
    """RSS and PSS of a process and all that it started. PSS divides a shared page among those that share it."""
    with suppress(psutil.Error):
        root = psutil.Process(process.pid)
        parts = [part.memory_full_info() for part in (root, *root.children(recursive=True))]
        return np.sum([(part.rss, part.pss) for part in parts], axis=0) / 1e6
    return np.zeros(2)


def measure(log, envs, controls):
    """The pace of a run with all its evidence, and its peak memory."""
    options = eval_options(log, CALL_SECONDS, "raster", EPISODES_AN_ENV * envs, controls)
    began, peak = time.time(), np.zeros(2)
    process, next_look = start(*options, *["--batch", envs] * (envs > 1), cwd=REPOSITORY), began
    while process.poll() is None:
        if time.time() > next_look:  # seldom, since reading PSS takes a core from the run
            peak, next_look = np.maximum(peak, megabytes(process)), time.time() + 3
        time.sleep(0.1)
    finish(process)
    return pace(log, envs, began), peak


def main(envs=8, controls=80):
    with tempfile.TemporaryDirectory() as folder, Scorecard("Batches") as card:
        simwire(*eval_options(Path(folder, "caches"), 0, "raster", 1, 1), cwd=REPOSITORY)
        one, one_memory = measure(Path(folder, "one"), 1, controls)
        many, many_memory = measure(Path(folder, "many"), envs, controls)
        card.note("One env", one)
        card.note(f"--batch {envs}", many)
        card.speedup(f"A control with --batch {envs} against one env, at 100 ms a call", many.control, one.control, 5)
        rss, pss = (many_memory - one_memory) / (envs - 1)
        card.row("Memory of each further env", f"{pss:.0f} MB PSS, {rss:.0f} MB RSS", "250 MB PSS", pss <= 250)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
