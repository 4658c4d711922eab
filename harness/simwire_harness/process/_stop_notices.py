"""Telling the user of a child that a signal has stopped, for which a run would wait in silence."""

import math
import time
from pathlib import Path

from simwire_harness.console import warn

_LOOK_SECONDS = 5.0


class StopNotices:
    """A process is reported once for each stop that lasts from one look to the next."""

    def __init__(self) -> None:
        self._looked_at: dict[int, float] = {}
        self._looks_stopped: dict[int, int] = {}

    def look_at(self, title: str, pid: int) -> None:
        if (now := time.monotonic()) < self._looked_at.get(pid, -math.inf) + _LOOK_SECONDS:
            return
        self._looked_at[pid] = now
        self._looks_stopped[pid] = self._looks_stopped.get(pid, 0) + 1 if _is_stopped(pid) else 0
        if self._looks_stopped[pid] == 2:
            warn(f"{title} is stopped, by a signal or a debugger. To have it go on, run: kill -CONT {pid}")


def _is_stopped(pid: int) -> bool:
    try:
        after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2]
    except OSError:
        return False
    return after_name.split()[:1] in ([b"T"], [b"t"])
