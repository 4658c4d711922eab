"""Playing the same actions on a node and on plain LIBERO."""

import hashlib
import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from simwire_bus.stored.layout import RunDirectory
from simwire_evidence.manifest import read_manifest
from simwire_harness.process.family_python import family_python
from simwire_node.families.libero.assets import ASSETS
from simwire_node.families.libero.catalog import TASKS
from tests.support import environment, serve, wait_until


@contextmanager
def plain_libero(folder):
    """A function that plays episodes of a task in `plain_libero.py`, which runs in the family's Python."""
    (folder / "config.yaml").touch()
    variables = environment(LIBERO_CONFIG_PATH=folder, LIBERO_ASSETS=ASSETS.folder, MUJOCO_GL="egl")
    command = [family_python("libero"), "-I", Path(__file__).with_name("plain_libero.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=variables, **pipes) as process:

        def play(task, episodes, *, seed=7, lerobot=False):
            job = {"suite": TASKS[task].bucket, "task": task, "lerobot": lerobot, "seed": seed, "episodes": episodes}
            print(json.dumps(job), file=process.stdin, flush=True)
            return {int(index): result for index, result in json.loads(process.stdout.readline()).items()}

        yield play


@contextmanager
def development_node(folder, track, *options):
    with serve("--dev", "--track", track, "--evidence", "actions", "--output-dir", folder, *options) as node:
        node.folder = folder
        yield node


def play_on(node, task, index, chunks, seed=None):
    """An episode on a development node, in the form of plain LIBERO's."""
    with node.actor() as client:
        replies = [client.reset(task=task, index=index, seed=seed)]
        for chunk in chunks:
            replies.append(client.step(chunk))
            if replies[-1]["done"]:
                break
        else:
            client.stop()
    return {"seen": [_seen(reply["observation"]) for reply in replies], **outcome_of(node, replies[0]["episode"])}


def outcome_of(node, episode):
    def results():
        manifests = (
            read_manifest(RunDirectory(node.folder), path.parent)
            for path in node.folder.glob("episodes/*/manifest.json")
        )
        return [manifest.result for manifest in manifests if manifest.start.claim.episode_id == episode]

    (result,) = wait_until(results)
    return {
        "success": result.success,
        "controls": result.counters.controls,
        "final_state_sha256": result.final_state_sha256,
    }


def in_chunks(actions, size):
    return [actions[start : start + size] for start in range(0, len(actions), size)]


def flailing(count, seed=0):
    """Actions that press the hand into the scene, some of them out of range."""
    actions = np.random.default_rng(seed).uniform(-1.2, 1.2, (count, 7))
    actions[:, 2] -= 0.8
    return actions.tolist()


def _seen(observation):
    images = {name: hashlib.sha256(image.tobytes()).hexdigest() for name, image in observation["images"].items()}
    return {"state": observation["state"]["agent_pos"].tolist(), **images}
