"""Child processes that never outlive the harness, however it ends."""

import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any

from simwire_harness.process import _janitor

Process = subprocess.Popen[bytes]


class Role(IntEnum):
    """The order of stopping: the node first, so that it blames no policy, and the recorder last, to store it all."""

    NODE = 0
    POLICY = 1
    VIEWER = 2
    RECORDER = 3


class Children:
    """The harness's child processes.

    Each child leads a session of its own: Ctrl-C reaches only the harness, and a child's children end with it.
    """

    def __init__(self) -> None:
        self._roles: dict[Process, Role] = {}
        self._folders: list[str] = []
        script = [sys.executable, "-I", "-S", _janitor.__file__]
        self._janitor = subprocess.Popen(script, stdin=subprocess.PIPE, start_new_session=True, bufsize=0)

    def start(self, role: Role, command: Sequence[str], environment: Mapping[str, str], **streams: Any) -> Process:
        streams.setdefault("stdin", subprocess.DEVNULL)
        process = subprocess.Popen(command, env=environment, start_new_session=True, **streams)
        return self.adopt(role, process)

    def adopt(self, role: Role, process: Process) -> Process:
        self._roles[process] = role
        self._tell_janitor()
        return process

    def release(self, process: Process) -> None:
        """Stop watching a child that ends by itself when the harness does."""
        del self._roles[process]
        self._tell_janitor()

    def stop(self, process: Process, *, at_once: bool = False) -> None:
        end(process, at_once=at_once)
        self.release(process)

    def private_folder(self) -> Path:
        """A temporary 0700 folder that goes when the children do."""
        self._folders.append(tempfile.mkdtemp(prefix="simwire-"))
        self._tell_janitor()
        return Path(self._folders[-1])

    def __enter__(self) -> "Children":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._in_order():
            self.stop(process)
        self._janitor.communicate()

    def _in_order(self) -> list[Process]:
        return sorted(self._roles, key=self._roles.__getitem__)

    def _tell_janitor(self) -> None:
        assert self._janitor.stdin is not None
        with suppress(BrokenPipeError):
            self._janitor.stdin.write(json.dumps([[p.pid for p in self._in_order()], self._folders]).encode() + b"\n")


def end(process: Process, *, at_once: bool = False) -> None:
    """End a child and all that it started."""
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(BrokenPipeError):
            pipe.close()
    _janitor.end_group(process.pid, lambda: at_once or process.poll() is not None)
    process.wait()


def how_it_ended(status: int | None) -> str:
    assert status is not None
    return f"exited with status {status}" if status >= 0 else f"was ended by a signal ({signal.strsignal(-status)})"
