"""A node and its recorder, started and kept running."""

import os
import select
import subprocess
import threading
import time
from contextlib import suppress

import msgspec

from simwire_bus._errors import SimwireError, UsageError
from simwire_bus._limits import TOKEN_VARIABLE
from simwire_bus._spawn import python_command
from simwire_harness._console import warn
from simwire_harness._processes import Children, Process, Role, how_it_ended
from simwire_node._launch import Announcement, NodeConfig

_LAUNCH_SECONDS = 900.0
_RECORDER_PAUSE_SECONDS = 1.0
_RECORDER_FAILURES = 5


class Interrupted(SimwireError):
    def __init__(self) -> None:
        super().__init__("interrupted")


class Station:
    def __init__(
        self, children: Children, config: NodeConfig, token: str, stopping: threading.Event, *, record: bool = True
    ) -> None:
        self._children = children
        self._stopping = stopping
        self._output_dir = config.output_dir
        self._environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, TOKEN_VARIABLE: token}
        command = python_command("simwire_node._launch:main")
        self.node = children.start(Role.NODE, command, self._environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.announcement = self._launch(config)
        self._recorder_failures = 0
        self._recorder = self._start_recorder() if record and config.output_dir else None

    def watch(self) -> None:
        """Raise if the run cannot go on. A recorder that died is started again, and finds its work in the journal."""
        if self._stopping.is_set():
            raise Interrupted
        if self.node.poll() is not None:
            raise SimwireError(f"the node {how_it_ended(self.node)}")
        recorder = self._recorder
        if recorder and recorder.poll() is not None and time.monotonic() > self._recorder_may_restart:
            self._recorder_failures += recorder.returncode > 0
            if self._recorder_failures == _RECORDER_FAILURES:
                raise SimwireError("the recorder keeps failing, as it says above; its journal is kept")
            warn(f"the recorder {how_it_ended(recorder)}; starting another")
            self._children.stop(recorder)
            self._recorder = self._start_recorder()

    def open_viewer(self) -> None:
        """A window on the events socket. Nothing waits for it, and it may be closed at any time."""
        command = python_command("simwire_harness._viewer:main", self.announcement.events_endpoint)
        self._children.start(Role.VIEWER, command, self._environment)

    def _launch(self, config: NodeConfig) -> Announcement:
        assert self.node.stdin is not None and self.node.stdout is not None
        with suppress(BrokenPipeError), self.node.stdin as pipe:
            pipe.write(msgspec.json.encode(config))
        deadline = time.monotonic() + _LAUNCH_SECONDS
        with self.node.stdout as pipe:
            while not select.select([pipe], [], [], 0.1)[0]:
                if self._stopping.is_set():
                    raise Interrupted
                if time.monotonic() > deadline:
                    raise SimwireError(f"the node did not start in {_LAUNCH_SECONDS:g} s")
            line = pipe.readline()
        if not line:
            self.node.wait()
            raise SimwireError(f"the node {how_it_ended(self.node)} while starting")
        announcement = msgspec.json.decode(line, type=Announcement)
        if announcement.error:
            raise (UsageError if announcement.bad_usage else SimwireError)(announcement.error)
        return announcement

    def _start_recorder(self) -> Process:
        self._recorder_may_restart = time.monotonic() + _RECORDER_PAUSE_SECONDS
        arguments = (str(self._output_dir), self.announcement.events_endpoint)
        command = python_command("simwire_evidence._recorder:main", *arguments)
        return self._children.start(Role.RECORDER, command, self._environment)
