"""Cleans up after a harness that was killed outright. Runs as a script, with only the standard library.

The harness writes one JSON line whenever its children change: their process groups, in the order to stop them, and
its temporary folders. When the pipe closes, whatever the last line named is removed.
"""

import json
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

GRACE_SECONDS = 10.0


def end_group(group: int, leader_ended: Callable[[], bool] = lambda: False) -> None:
    """Ask a process group to end, even a stopped one, and then kill what is left of it."""
    deadline = time.monotonic() + GRACE_SECONDS
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGTERM)
        os.killpg(group, signal.SIGCONT)
        while not leader_ended() and time.monotonic() < deadline:
            os.killpg(group, 0)
            time.sleep(0.01)
        os.killpg(group, signal.SIGKILL)


def main() -> None:
    groups: list[int] = []
    folders: list[str] = []
    for line in sys.stdin:
        groups, folders = json.loads(line)
    for group in groups:
        end_group(group)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
