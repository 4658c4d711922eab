"""simwire against plain LIBERO and LeRobot's vector env, with recording on. Arguments name the only rows to run.

It uses LIBERO as `simwire doctor --track libero` leaves it in SIMWIRE_HOME. LEROBOT_PYTHON names a Python with
lerobot[libero], such as `just check-lerobot` makes.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from benchmarks._driving import timed, with_peak_memory
from benchmarks._paced import pace
from benchmarks.peers import ENVS, LEROBOT_PYTHON
from benchmarks.reporting import Scorecard, duration
from simwire_harness.process.family_python import family_python
from simwire_node.families.libero.assets import ASSETS
from simwire_node.families.libero.catalog import CATALOG, TASKS
from tests.support import REPOSITORY, environment, serve, simwire

SUITE, INDEX = "libero_goal", 8
TASK = CATALOG.aliases[f"{SUITE}/{INDEX}"]
BLOCKS = np.random.default_rng(0).uniform(-0.5, 0.5, (5, 20, 7)).tolist()
EPISODES = (10, 25, 40)
"""A later episode repeats the draws of more resets."""
CONTROL_SECONDS, EPISODE_CONTROLS = 0.05, 150


def plain_environment(folder):
    (folder / "config.yaml").touch()
    return environment(MUJOCO_GL="egl", LIBERO_CONFIG_PATH=folder, LIBERO_ASSETS=ASSETS.folder, OPENBLAS_NUM_THREADS=1)


@contextmanager
def plain(folder, images):
    """A function that times some actions or, given None, a reset with its ten waits."""
    command = [family_python("libero"), "-I", Path(__file__).with_name("_plain_libero.py")]
    command += [TASKS[TASK].bucket, TASK, "images" if images else "none"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=plain_environment(folder), text=True, **pipes) as process:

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


def eval_options(log, episodes, controls, chunk=1):
    policy = [
        "--policy",
        "benchmarks._paced:LiberoPolicy",
        "--policy-args",
        json.dumps({"log": str(log), "chunk": chunk}),
    ]
    schedule = ["--track", "libero", "--tasks", TASK, "--episodes", episodes, "--max-steps", controls]
    return ["eval", *policy, *schedule, "--renderer", "raster", "--output-dir", log.with_suffix(".run")]


def state(card, folder):
    with ours(folder / "blind", "--state-only-smoke") as actor, plain(folder, images=False) as baseline:
        baseline(None)
        card.speedup("A control with no images", *in_turns(actor, baseline, BLOCKS * 2, 1), 2)


def frames(card, folder):
    with plain(folder, images=True) as baseline:
        reset = min(baseline(None), baseline(None))
        with ours(folder / "raster", "--renderer", "raster", "--evidence", "video") as actor:
            own, theirs = in_turns(actor, baseline, BLOCKS, 1)
            card.speedup("A control with both frames and video evidence, raster", own, theirs, 8)
            card.speedup("The same against real time", own, CONTROL_SECONDS, 1)
            own = statistics.median(timed(lambda n=n: actor.reset(task=TASK, index=n))[0] for n in EPISODES)
            card.speedup("One more episode up to its first frame, raster", own, reset, 10)
        with ours(folder / "native", "--evidence", "actions") as actor:
            chunks = in_turns(actor, baseline, BLOCKS[:3], 5)
            card.speedup("A control in chunks of 5, --evidence actions, native", *chunks, 3)
            own = statistics.median(timed(lambda n=n: actor.reset(task=TASK, index=n))[0] for n in EPISODES)
            card.speedup("One more episode up to its first frame, native", own, reset, 10)


def suite(card, folder):
    """Ours plays one task of ten. A plain loop on each core makes one reset and 40 controls, all at once."""
    options = eval_options(folder / "suite", 50, EPISODE_CONTROLS, chunk=5)
    own, _ = timed(lambda: simwire(*options, "--evidence", "actions", "--workers", ENVS, cwd=REPOSITORY))
    with ExitStack() as stack, ThreadPoolExecutor(ENVS) as threads:
        loops = [stack.enter_context(plain(folder, images=True)) for _ in range(ENVS)]
        reset = statistics.mean(threads.map(lambda loop: loop(None), loops))
        control = statistics.mean(threads.map(lambda loop: loop(BLOCKS[0] + BLOCKS[1]), loops)) / 40
    card.note(f"Each of {ENVS} plain loops", f"{duration(reset)} a reset, and {duration(control)} a control")
    theirs = 500 * (reset + EPISODE_CONTROLS * control) / ENVS
    card.speedup(f"A suite of 500 episodes of {EPISODE_CONTROLS} controls, scaled", 10 * own, theirs, 15)


def memory(card, folder):
    one, four = (
        with_peak_memory(*eval_options(folder / f"memory-{envs}", 2 * envs, 100), "--batch", envs)[1] for envs in (1, 4)
    )
    card.note("Memory of a run with one env", f"{one:.0f} MB PSS")
    card.row("Memory of each further env", f"{(four - one) / 3:.0f} MB PSS", "at most 400 MB", four - one <= 3 * 400)


def lerobot(card, folder):
    if not LEROBOT_PYTHON.exists():
        card.note("LeRobot's vector env", f"NOT MEASURED, since there is no {LEROBOT_PYTHON}: set LEROBOT_PYTHON")
        return
    command = [LEROBOT_PYTHON, "-m", "benchmarks._lerobot_libero", SUITE, INDEX, folder / "lerobot", ENVS, 30]
    (folder / "settings").mkdir()
    variables = environment(MUJOCO_GL="egl", LIBERO_CONFIG_PATH=folder / "settings", LIBERO_ASSETS=ASSETS.folder)
    began = time.time()
    peer = subprocess.run(list(map(str, command)), cwd=REPOSITORY, env=variables, capture_output=True, input=b"")
    assert peer.returncode == 0, peer.stderr.decode()
    theirs, began = pace(folder / "lerobot", ENVS, began), time.time()
    simwire(*eval_options(folder / "batch", ENVS, 200), "--batch", ENVS, "--evidence", "video", cwd=REPOSITORY)
    own = pace(folder / "batch", ENVS, began)
    card.note(f"LeRobot's vector env of {ENVS}", theirs)
    card.note(f"simwire with --batch {ENVS}, raster and video evidence", own)
    card.speedup("A control against LeRobot's vector env", own.control, theirs.control, 1)


ROWS = {row.__name__: row for row in (state, frames, suite, memory, lerobot)}


def main(*names):
    with Scorecard("LIBERO") as card, tempfile.TemporaryDirectory() as folder:
        simwire(*eval_options(Path(folder, "caches"), 1, 1), cwd=REPOSITORY)
        for name in names or ROWS:
            ROWS[name](card, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
