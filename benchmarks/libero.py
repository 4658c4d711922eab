"""A node against plain LIBERO, with recording on: one more episode, a control with no images, and chunks.

It uses LIBERO as `simwire setup --track libero` leaves it in SIMWIRE_HOME.
"""

import json
import statistics
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks._driving import timed
from benchmarks.reporting import Scorecard
from simwire_harness.process.family_python import family_python
from simwire_node.families.libero.assets import ASSETS
from simwire_node.families.libero.catalog import CATALOG, TASKS
from tests.support import environment, serve

TASK = CATALOG.aliases["libero_goal/8"]
BLOCKS = np.random.default_rng(0).uniform(-0.5, 0.5, (5, 20, 7)).tolist()
EPISODES = (10, 25, 40)
"""A later episode repeats the draws of more resets."""


@contextmanager
def plain(folder, images):
    """A function that times some actions or, given None, a reset with its ten waits."""
    command = [family_python("libero"), "-I", Path(__file__).with_name("_plain_libero.py")]
    command += [TASKS[TASK].bucket, TASK, "images" if images else "none"]
    (folder / "config.yaml").touch()
    variables = {"LIBERO_CONFIG_PATH": folder, "LIBERO_ASSETS": ASSETS.folder, "OPENBLAS_NUM_THREADS": 1}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment(MUJOCO_GL="egl", **variables), text=True, **pipes) as process:

        def seconds(actions):
            print(json.dumps(actions), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        assert process.stdout.readline(), "plain LIBERO did not start"
        yield seconds


@contextmanager
def ours(folder, *options):
    with serve("--dev", "--track", "libero", *options, "--output-dir", folder) as node, node.actor() as actor:
        actor.reset(task=TASK)
        yield actor
        actor.stop()


def in_turns(actor, baseline, blocks, chunk):
    """The median seconds of a control on each side. The sides take turns, so that both meet the same machine."""
    seconds = []
    for block in blocks:
        own = sum(timed(actor.step, block[start : start + chunk])[0] for start in range(0, len(block), chunk))
        seconds.append((own / len(block), baseline(block) / len(block)))
    return map(statistics.median, zip(*seconds, strict=True))


def main():
    with Scorecard("LIBERO") as card, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with ours(folder / "blind", "--state-only-smoke") as actor, plain(folder, images=False) as baseline:
            baseline(None)
            card.speedup("A control with no images", *in_turns(actor, baseline, BLOCKS, 1), 2)
        with ours(folder / "seeing", "--evidence", "actions") as actor, plain(folder, images=True) as baseline:
            first = baseline(None)
            chunks = in_turns(actor, baseline, BLOCKS[:3], 5)
            card.speedup("A control in chunks of 5, --evidence actions, native", *chunks, 3)
            own = statistics.median(timed(lambda n=n: actor.reset(task=TASK, index=n))[0] for n in EPISODES)
            card.speedup("One more episode up to its first frame, native", own, min(first, baseline(None)), 10)


if __name__ == "__main__":
    main()
