"""Noticing a process that removes or replaces a file while it has it open. NFS would keep that file as `.nfsXXXX`.

This file is also the `sitecustomize` of the watched processes.
"""

import os
import shutil
import sys
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def no_open_file_is_removed(scratch, watched):
    """Yields the environment variables under which Python processes are watched, for their files in `watched`."""
    shutil.copy(__file__, scratch / "sitecustomize.py")
    yield {"PYTHONPATH": str(scratch), "WATCHED_FOLDER": str(watched.resolve())}
    removals = (scratch / "removals").read_text().splitlines()
    assert removals and not [line for line in removals if line.startswith("open")], removals


def _audit(event, arguments):
    if event not in ("os.remove", "os.rename"):
        return
    name, folder = arguments if event == "os.remove" else arguments[1::2]
    path = (Path("." if folder in (None, -1) else f"/proc/self/fd/{folder}") / os.fsdecode(name)).resolve()
    if path.is_relative_to(os.environ["WATCHED_FOLDER"]):
        with Path(__file__).with_name("removals").open("a") as log:
            print("open" if path in _open_files() else "closed", path, file=log)


def _open_files():
    for descriptor in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            yield descriptor.readlink()


if __name__ == "sitecustomize":
    sys.addaudithook(_audit)
