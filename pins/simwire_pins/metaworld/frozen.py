"""The frozen MetaWorld+ instance of each task: its seed, and the hash of what that seed must draw."""

import hashlib
from collections.abc import Iterable
from importlib.resources import files

from simwire_pins.metaworld.package import INVENTORY_SHA256

_LINES = files(__package__).joinpath("plus-instances.tsv").read_text("utf-8").splitlines()
FROZEN = {task: (int(seed), sha256) for task, seed, sha256 in (line.split("\t") for line in _LINES)}


def instance_sha256(task: str, seed: int, drawn: Iterable[float]) -> str:
    """The hash of the pinned package, the task, the seed and the positions that it drew, which fix the instance.

    It is the same on every CPU. Simulated state is left out, and the positions are rounded to the nanometre, since a
    fused multiply-add can change the last bit of a draw.
    """
    words = [INVENTORY_SHA256, task, str(seed), *(str(round(value * 1e9)) for value in drawn)]
    return hashlib.sha256(" ".join(words).encode()).hexdigest()
