"""Times LIBERO's own env. It runs in LIBERO's Python, imports nothing of simwire, and does one job for each line."""

import json
import os
import sys
import time
from pathlib import Path

import libero.libero

libero.libero._assets_path_cache = os.environ["LIBERO_ASSETS"]

from libero.libero.envs.env_wrapper import ControlEnv, OffScreenRenderEnv  # noqa: E402

suite, task, images = sys.argv[1:]
file = str(Path(libero.libero.__file__).with_name("bddl_files") / suite / f"{task}.bddl")
if images == "images":
    env = OffScreenRenderEnv(bddl_file_name=file, camera_heights=256, camera_widths=256)
else:
    env = ControlEnv(file, use_camera_obs=False, has_offscreen_renderer=False)
env.seed(7)
print(0, flush=True)
for line in sys.stdin:
    actions, began = json.loads(line), time.perf_counter()
    if actions is None:
        env.reset()
        env.set_init_state(env.get_sim_state())
    for action in actions or [[0, 0, 0, 0, 0, 0, -1]] * 10:
        env.step(action)
    print(time.perf_counter() - began, flush=True)
