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
    """Each file that is written under a watched path gets a line in that path's mark: its name, and no digest yet."""

    def __init__(self, markers: dict[str, str]) -> None:
        self._markers = markers
        self._heard = {os.path.realpath(marker) for marker in markers.values()}

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "os.rename" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            with suppress(Exception):  # it would come out of the policy's own call
                self._note(os.path.realpath(os.fsdecode(arguments[event == "os.rename"])))

    def _note(self, path: str) -> None:
        if path in self._heard:
            return
        self._heard.add(path)
        for watched, marker in self._markers.items():
            if Path(path).is_relative_to(watched):
                Path(marker).parent.mkdir(parents=True, exist_ok=True)
                with Path(marker).open("a") as file:
                    file.write(json.dumps([str(Path(path).relative_to(watched)), ""]) + "\n")
