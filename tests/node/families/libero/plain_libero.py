"""The evaluators' loops on LIBERO's own env. This script imports nothing of simwire.

It reads a job from each line of its input, and prints what the episodes in it came to.
"""

import hashlib
import json
import math
import os
import pickle
import sys
import zipfile
from pathlib import Path

import libero.libero
import mujoco
import numpy as np

libero.libero._assets_path_cache = os.environ["LIBERO_ASSETS"]

from libero.libero.envs import OffScreenRenderEnv  # noqa: E402
from robosuite.utils.binding_utils import MjSim  # noqa: E402

ROOT = Path(libero.libero.__file__).parent
CAMERAS = {"agentview": "agentview_image", "wrist": "robot0_eye_in_hand_image"}
WAIT = [0, 0, 0, 0, 0, 0, -1]
render = MjSim.render


def draw(wanted):
    """Drawing changes no state, and in software it takes most of the time, so only compared frames are drawn."""
    MjSim.render = render if wanted else lambda _, width, height, **__: np.zeros((height, width, 3), np.uint8)


def openpi_state(observation):
    quaternion = observation["robot0_eef_quat"]
    w = np.clip(quaternion[3], -1.0, 1.0)
    turn = quaternion[:3] * 2.0 * math.acos(w) / np.sqrt(1.0 - w * w)
    return np.concatenate([observation["robot0_eef_pos"], turn, observation["robot0_gripper_qpos"]])


def lerobot_state(observation):
    quaternion = np.float32([observation["robot0_eef_quat"]])
    w = np.clip(quaternion[:, 3:], -1, 1)
    turn = quaternion[:, :3] * (2 * np.arccos(w) / np.sqrt(1 - w * w))
    return np.float32([*observation["robot0_eef_pos"], *turn[0], *observation["robot0_gripper_qpos"]])


def seen(observation, lerobot):
    images = {name: observation[key][::-1, ::-1] for name, key in CAMERAS.items()}
    state = (lerobot_state if lerobot else openpi_state)(observation)
    return {"state": state.tolist(), **{name: hashlib.sha256(i.tobytes()).hexdigest() for name, i in images.items()}}


def digest(env):
    model, data, kind = env.sim.model._model, env.sim.data._data, mujoco.mjtState.mjSTATE_INTEGRATION
    state = np.empty(mujoco.mj_stateSize(model, kind))
    mujoco.mj_getState(model, data, state, kind)
    return hashlib.sha256(state.tobytes()).hexdigest()


def reset_unplayed(env):
    """A reset with no GL context. It is soft unless the samplers grow, or read the model that a hard one renews."""
    inner = env.env
    inner.hard_reset = bool(inner.object_property_initializers or inner.conditional_placement_initializer.samplers)
    inner.has_offscreen_renderer = False
    env.reset()
    inner.hard_reset = inner.has_offscreen_renderer = True


def play(env, initial_state, chunks, lerobot):
    env.reset()
    env.set_init_state(initial_state)
    result = {"seen": [], "success": False, "controls": -10}
    for number, chunk in enumerate([[WAIT] * 10, *chunks]):
        for index, action in enumerate(chunk):
            draw(index == len(chunk) - 1)
            observation, _, done, _ = env.step(np.float32(action) if lerobot else action)
            result["controls"] += 1
            if done and number:
                result["success"] = True
                break
        result["seen"].append(seen(observation, lerobot))
        draw(False)
        if result["success"]:
            break
    return {**result, "final_state_sha256": digest(env)}


def run(suite, task, lerobot, seed, episodes):
    """`episodes` has the chunks of actions of those that are played, by their index."""
    size, results = 360 if lerobot else 256, {}
    states = pickle.loads(zipfile.ZipFile(ROOT / f"init_files/{suite}/{task}.pruned_init").read("archive/data.pkl"))
    draw(False)
    file = ROOT / f"bddl_files/{suite}/{task}.bddl"
    env = OffScreenRenderEnv(bddl_file_name=str(file), camera_heights=size, camera_widths=size)
    if lerobot:
        reset_unplayed(env)
    env.seed(seed)
    for episode in range(max(map(int, episodes)) + 1):
        if lerobot:
            env.seed(seed + episode)
        if str(episode) in episodes:
            results[episode] = play(env, states[episode % 50], episodes[str(episode)], lerobot)
        else:
            reset_unplayed(env)
    env.close()
    return results


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(run(**json.loads(line))), flush=True)
