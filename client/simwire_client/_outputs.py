"""Noticing which of the paths in a policy's arguments it writes, so that a log is not taken for a checkpoint."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from simwire_bus.wire.limits import PATHS_VARIABLE


def watch_outputs() -> None:
    if markers := json.loads(os.environ.get(PATHS_VARIABLE) or "{}"):
        sys.addaudithook(_Watch(markers).hear)


class _Watch:
    """A path that is written is an output, unless it is a folder from which a file is also read."""

    def __init__(self, markers: dict[str, str]) -> None:
        self._markers = markers
        self._own = {os.path.realpath(marker) for marker in markers.values()}
        self._written: set[str] = set()
        self._read: set[str] = set()

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.rename"):
            with suppress(Exception):  # it would come out of the policy's own call
                name, flags = (arguments[0], arguments[2]) if event == "open" else (arguments[1], os.O_WRONLY)
                if not isinstance(name, int) and (path := os.path.realpath(os.fsdecode(name))) not in self._own:
                    self._note(path, flags)

    def _note(self, path: str, flags: int) -> None:
        writes = flags & (os.O_WRONLY | os.O_RDWR)
        reads = not flags & (os.O_WRONLY | os.O_CREAT)
        for watched, marker in self._markers.items():
            inside = path.startswith(watched.rstrip("/") + "/")
            if watched in self._read or not (inside or path == watched):
                continue
            with suppress(OSError):
                if inside and reads and Path(path).is_file():
                    self._read.add(watched)
                    Path(marker).unlink()
                elif writes and watched not in self._written:
                    self._written.add(watched)
                    Path(marker).parent.mkdir(parents=True, exist_ok=True)
                    Path(marker).touch()
