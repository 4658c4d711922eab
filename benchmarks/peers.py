"""simwire beside the vector envs that a lab would otherwise use: one task, camera and policy, and an env for each core.

The policy takes no time. simwire records all its evidence, and the peers record nothing. LEROBOT_PYTHON names a Python
with lerobot[metaworld], such as `just check-export` makes. An argument, for a quick trial, is the controls of each env.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks._paced import eval_options, pace
from benchmarks.reporting import Scorecard
from tests.support import REPOSITORY, environment, simwire

ENVS = min(len(os.sched_getaffinity(0)), 8)
LEROBOT_PYTHON = Path(os.environ.get("LEROBOT_PYTHON", REPOSITORY / ".tools/lerobot/bin/python")).absolute()


def measure_simwire(log, renderer, episodes, controls):
    began = time.time()
    simwire(*eval_options(log, 0, renderer, episodes * ENVS, controls), "--batch", ENVS, cwd=REPOSITORY)
    return pace(log, ENVS, began)


def measure_peer(log, python, controls):
    command = [python, "-m", "benchmarks._vector_envs", log.name, log, str(ENVS), str(controls)]
    began, variables = time.time(), environment(MUJOCO_GL=os.environ.get("MUJOCO_GL", "egl"))
    peer = subprocess.run(command, cwd=REPOSITORY, env=variables, capture_output=True, text=True)
    assert peer.returncode == 0, peer.stderr
    return pace(log, ENVS, began)


def main(controls=20):
    with tempfile.TemporaryDirectory() as name, Scorecard(f"Peers, with {ENVS} envs") as card:
        folder = Path(name)
        simwire(*eval_options(folder / "caches", 0, "raster", 1, 1), cwd=REPOSITORY)
        peers = {"Gymnasium's AsyncVectorEnv": measure_peer(folder / "gymnasium", sys.executable, controls)}
        if LEROBOT_PYTHON.exists():
            peers["LeRobot's vector env"] = measure_peer(folder / "lerobot", LEROBOT_PYTHON, controls)
        else:
            card.note("LeRobot's vector env", f"NOT MEASURED, since there is no {LEROBOT_PYTHON}: set LEROBOT_PYTHON")
        native = measure_simwire(folder / "native", "native", 1, controls)
        raster = measure_simwire(folder / "raster", "raster", 2, min(12 * controls, 500))
        for label, measured in {**peers, "simwire, native": native, "simwire, raster": raster}.items():
            card.note(label, measured)
        for label, peer in peers.items():
            card.note(f"A control, native, against {label}", f"{peer.control / native.control:.2f}x as fast")
            card.speedup(f"A control, raster, against {label}", raster.control, peer.control, 1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
