"""A node and its recorder, started and kept running."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial

from simwire_bus.errors import SimwireError
from simwire_bus.processes import python_command
from simwire_bus.wire.channel import Channel
from simwire_bus.wire.limits import TOKEN_VARIABLE, WARM_VARIABLE
from simwire_bus.wire.sockets import Sources
from simwire_harness.console import note, warn
from simwire_harness.process.children import Children, Process, Role, end, how_it_ended
from simwire_harness.process.family_python import family_python
from simwire_harness.process.jobs import JobProcess
from simwire_node.serve.launch import Announcement, NodeConfig

_NODE = "simwire_node.serve.launch:main"
_RECORDER = "simwire_evidence.record.recorder:main"
_LAUNCH_SECONDS = 900.0
_RECORDER_PAUSE_SECONDS = 1.0
_RECORDER_FAILURES = 5
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(48 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20)}
"""Frames, models and journal segments are freed and made again all the time, and fresh pages are slow to touch."""


class Interrupted(SimwireError):
    def __init__(self) -> None:
        super().__init__("interrupted")


class WarmNodes:
    """The processes of nodes that were closed, each waiting to be another run's. They end when the harness does."""

    def __init__(self) -> None:
        self._idle: deque[JobProcess[Announcement]] = deque()

    def keep(self, child: JobProcess[Announcement]) -> None:
        self._idle.append(child)

    def take(self, python: str) -> JobProcess[Announcement] | None:
        with suppress(IndexError):
            while (child := self._idle.popleft()).process.poll() is not None or child.python != python:
                end(child.process)
            return child
        return None

    def close(self) -> None:
        while self._idle:
            end(self._idle.pop().process)


class NodeProcess:
    def __init__(
        self,
        children: Children,
        config: NodeConfig,
        token: str,
        stopping: threading.Event,
        *,
        record: bool = True,
        warm: WarmNodes | None = None,
    ) -> None:
        self._children = children
        self._stopping = stopping
        self._output_dir, self._keeps_pixels = config.output_dir, config.settings.evidence != "actions"
        self._environment = {"OPENBLAS_NUM_THREADS": "1", **_KEEP_MEMORY, **os.environ, TOKEN_VARIABLE: token}
        python = family_python(config.settings.track)
        if spare := warm and warm.take(python):
            children.adopt(Role.NODE, spare.process)
        variables = {**self._environment, WARM_VARIABLE: "1" if warm else ""}
        self.child = spare or JobProcess(children, "the node", python, _NODE, Announcement, variables)
        self.process = self.child.process
        self.announcement = self._launch(config, token, last=warm is None)
        if config.worker == 0 and not spare and (gl := (self.announcement.renderer or {}).get("gl")) and gl["software"]:
            note(
                f"Rendering in software ({gl['renderer']}), where drawing takes nearly all of a run's time. "
                "--renderer raster is over 10 times as fast, under a protocol ID of its own."
            )
        self._recorder_failures = 0
        self._recorder: Process | None = None
        if record:
            self.record([self])

    def record(self, nodes: Sequence["NodeProcess"]) -> None:
        """Start the recorder of these nodes, which share this one's token. This one watches it."""
        if self._output_dir:
            endpoints = [node.announcement.events_endpoint for node in nodes]
            self._sources = Sources(endpoints, self._environment[TOKEN_VARIABLE], self._keeps_pixels)
            self._recorder = self._start_recorder()

    def watch(self) -> None:
        """Raise if the run cannot go on. A recorder that died is started again, and asks for what it missed."""
        if self._stopping.is_set():
            raise Interrupted
        if self.process.poll() is not None:
            if self.child.channel.ready(0):
                list(self.child.replies())  # which raises its error, if it had time to name one
            raise SimwireError(f"the node {how_it_ended(self.process.returncode)}")
        recorder = self._recorder
        if recorder and recorder.poll() is not None and time.monotonic() > self._recorder_may_restart:
            self._recorder_failures += recorder.returncode > 0
            if self._recorder_failures == _RECORDER_FAILURES:
                raise SimwireError("the recorder keeps failing, as it says above; its journal is kept")
            warn(f"the recorder {how_it_ended(recorder.returncode)}; starting another")
            self._children.stop(recorder)
            self._recorder = self._start_recorder()

    def open_viewer(self) -> None:
        """A window on the events socket. Nothing waits for it, and it may be closed at any time."""
        command = python_command("simwire_harness.windows.viewer:main", self.announcement.events_endpoint)
        self._children.start(Role.VIEWER, command, self._environment)

    def _launch(self, config: NodeConfig, token: str, *, last: bool) -> Announcement:
        self.child.begin((config, token))
        if last:
            self.child.channel.say_no_more()
        deadline = time.monotonic() + _LAUNCH_SECONDS
        while not self.child.channel.ready(0.1):
            if self._stopping.is_set():
                raise Interrupted
            if time.monotonic() > deadline:
                raise SimwireError(f"the node did not start in {_LAUNCH_SECONDS:g} s")
        return next(self.child.replies())

    def _start_recorder(self) -> Process:
        self._recorder_may_restart = time.monotonic() + _RECORDER_PAUSE_SECONDS
        start = partial(self._children.start, Role.RECORDER, environment=self._environment)
        channel, recorder = Channel[None].to_child(_RECORDER, sys.executable, None, start)
        with closing(channel):
            channel.send((self._output_dir, self._sources))
        return recorder
