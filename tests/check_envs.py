"""Published envs against the plain loop. It runs in a Python that has them and simwire's base install."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ.setdefault("MUJOCO_GL", "egl")

import numpy as np

import simwire
from tests.node.gym.plain_loop import outcomes_of, plain_loop


def chase_the_block(seen):
    """It reads the picture, so a wrong pixel changes the return."""
    rows, columns = np.nonzero(np.abs(seen["pixels"] - np.array([143, 163, 183])).max(axis=2) < 30)
    return np.array([columns.mean(), rows.mean()]) * 512 / 96 if len(rows) else seen["agent_pos"]


def leave_the_box(seen):
    """The elbows start at 1.16, and the declared box ends at 1."""
    return seen["agent_pos"] + 0.05 + seen["pixels"]["top"].mean() / 1e4


def reach_slowly(seen):
    """It gets to the nearer goals only."""
    return [*np.clip((seen["desired_goal"] - seen["achieved_goal"]) * 10, -0.06, 0.06), 0]


CASES = [
    ("gym_pusht:gym_pusht/PushT-v0", {"obs_type": "pixels_agent_pos"}, chase_the_block, 5, 300),
    ("gym_aloha:gym_aloha/AlohaTransferCube-v0", {"obs_type": "pixels_agent_pos"}, leave_the_box, 2, 10),
    ("gymnasium_robotics:FetchReach-v4", {}, reach_slowly, 20, 50),
]


def check(folder, env, arguments, policy, episodes, steps):
    """The actions are compared too, since they follow from what was seen, and a return may be 0 on both sides."""
    actions = []

    def act(seen):
        actions.append(policy(seen))
        return actions[-1]

    options = {"env": env, "env_args": arguments, "episodes": episodes, "max_steps": steps}
    ours = outcomes_of(simwire.evaluate(lambda seen: act(seen["raw"]), **options, output_dir=folder))
    plain = plain_loop(env, act, episodes, max_episode_steps=steps, **arguments)
    assert ours == plain, (ours, plain)
    np.testing.assert_array_equal(*np.split(np.array(actions), 2))
    for command in ("verify", "replay"):
        subprocess.run([Path(sys.executable).with_name("simwire"), command, folder], check=True)
    successes, returns, _ = zip(*ours, strict=True)
    print(f"{env} is as in the plain loop: {sum(successes)}/{episodes} successes, mean return {np.mean(returns):.3f}")


if __name__ == "__main__":
    for case in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            check(Path(scratch, "run"), *case)
