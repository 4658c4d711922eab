"""Reading a task's saved initial states. The file is a pickle, so it is parsed as data and nothing in it is run."""

import io
import pickletools
import zipfile
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from simwire_bus.errors import SimwireError
from simwire_node.spec.tasks import Task
from simwire_pins.libero.files import Content, package_folder, pinned

SAVED_STATES = 50


@lru_cache(maxsize=1)
def initial_states(task: Task) -> NDArray[np.float64]:
    """One row for each state: the time, qpos and qvel."""
    path = f"libero/init_files/{task.bucket}/{task.name}.pruned_init"
    file = package_folder("libero") / path
    if Content.of(data := file.read_bytes()) != pinned("libero")[path]:
        raise SimwireError(f"{file} differs from its pin")
    # Each pinned file holds one little-endian float64 array, whose bytes are the longest text in the pickle.
    operations = pickletools.genops(zipfile.ZipFile(io.BytesIO(data)).read("archive/data.pkl"))
    text = max((argument for _, argument, _ in operations if isinstance(argument, str)), key=len)
    return np.frombuffer(text.encode("latin1"), "<f8").reshape(SAVED_STATES, -1)
