"""A worker's nodes and their recorder, started and kept running."""

import os
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace

from simwire_bus.errors import SimwireError
from simwire_bus.processes import python_command
from simwire_bus.wire.limits import TOKEN_VARIABLE, WARM_VARIABLE
from simwire_bus.wire.publishing import Sources
from simwire_harness.console import note
from simwire_harness.process._recorder_process import RecorderProcess
from simwire_harness.process._stop_notices import StopNotices
from simwire_harness.process.children import Children, Role, end, how_it_ended
from simwire_harness.process.family_python import family_python
from simwire_harness.process.jobs import JobProcess
from simwire_node.serve.launch import Announcement, NodeConfig
from simwire_node.spec.resolve import family_and_track

_NODE = "simwire_node.serve.launch:main"
_LAUNCH_SECONDS = 900.0
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(48 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20)}
"""Frames, models and journal segments are freed and made again all the time, and fresh pages are slow to touch."""


class Interrupted(SimwireError):
    def __init__(self) -> None:
        super().__init__("interrupted")


Nodes = list[JobProcess[Announcement]]
"""Those of one process: itself, or the ones that it forked."""


class WarmNodes:
    """The processes of nodes that were closed, each waiting to be another run's. They end when the harness does."""

    def __init__(self) -> None:
        self._idle: deque[Nodes] = deque()
        self._envs: object = None

    def use_for(self, envs: object) -> None:
        """A process keeps the user's modules as it imported them, so it is of no use for other `envs` than its own."""
        if envs != self._envs:
            self.close()
        self._envs = envs

    def keep(self, nodes: Nodes) -> None:
        self._idle.append(nodes)

    def take(self, python: str, envs: int) -> Nodes | None:
        """At least `envs` of them."""
        with suppress(IndexError):
            while nodes := self._idle.popleft():
                if nodes[0].python == python and len(nodes) >= envs and all(node.is_ready() for node in nodes):
                    return nodes
                end(nodes[0].process)
        return None

    def close(self) -> None:
        while self._idle:
            end(self._idle.pop()[0].process)


class NodeProcess:
    """One node or, forked from one process, those of a batch's `envs`. They share a token and a recorder."""

    def __init__(
        self,
        children: Children,
        config: NodeConfig,
        token: str,
        stopping: threading.Event,
        *,
        envs: int = 1,
        record: bool = True,
        warm: WarmNodes | None = None,
    ) -> None:
        self._children, self._stopping, self._stops = children, stopping, StopNotices()
        self._environment = {"OPENBLAS_NUM_THREADS": "1", **_KEEP_MEMORY, **os.environ, TOKEN_VARIABLE: token}
        python = family_python(config.settings.track)
        if spare := warm and warm.take(python, envs):
            children.adopt(Role.NODE, spare[0].process)
        variables = {**self._environment, WARM_VARIABLE: "1" if warm else ""}
        self.nodes = spare or JobProcess.start(children, "the node", python, _NODE, Announcement, variables, envs)
        self.process = self.nodes[0].process
        self._recorder = RecorderProcess(children, self._environment) if record and config.output_dir else None
        family, _ = family_and_track(config.settings)
        # On macOS, a process that has used the system's graphics libraries cannot be forked.
        fork_safe = family.fork_safe and sys.platform == "linux"
        config = replace(config, load_before_fork=fork_safe)
        for env, node in enumerate(self.nodes[:envs]):
            node.begin((replace(config, worker=config.worker * envs + env), token))
            if warm is None:
                node.channel.say_no_more()
        self.announcements = [self._await_launch(node) for node in self.nodes[:envs]]
        self.announcement = self.announcements[0]
        if config.worker == 0 and not spare and (gl := (self.announcement.renderer or {}).get("gl")) and gl["software"]:
            advice = "--renderer raster is over 10 times as fast, under a protocol ID of its own."
            if "raster" not in family.graphics.renderers:
                advice = "--evidence actions draws only the frames that the policy is sent."
            note(f"Rendering in software ({gl['renderer']}), where drawing takes nearly all of a run's time. {advice}")
        if self._recorder and config.output_dir:
            endpoints = [each.local_events_endpoint for each in self.announcements]
            self._recorder.listen(config.output_dir, Sources(endpoints, token, config.settings.evidence != "actions"))

    def watch(self, env: int | None = None) -> None:
        """Raise if the run cannot go on with this env's node or, by default, with all of them."""
        if self._stopping.is_set():
            raise Interrupted
        ended = self.process.poll() is not None
        for index in range(len(self.announcements)) if env is None else [env]:
            if (ended or len(self.nodes) > 1) and self.nodes[index].channel.ready(0):
                list(self.nodes[index].replies())  # which raises its error, if it had time to name one
                if not ended:
                    raise SimwireError("the node was closed")
            self._stops.look_at("the node", self.announcements[index].pid)
        if ended:
            raise SimwireError(f"the node {how_it_ended(self.process.returncode)}")
        if self._recorder:
            self._recorder.watch()

    def open_viewer(self) -> None:
        """Open a window on the first node. It cannot pause a batch, whose other envs' clocks would run on."""
        words = [self.announcement.events_endpoint, "pause" if len(self.nodes) == 1 else "no-pause"]
        command = python_command("simwire_harness.windows.viewer:main", *words)
        self._children.start(Role.VIEWER, command, self._environment)

    def _await_launch(self, node: JobProcess[Announcement]) -> Announcement:
        deadline = time.monotonic() + _LAUNCH_SECONDS
        while not node.channel.ready(0.1):
            if self._stopping.is_set():
                raise Interrupted
            if time.monotonic() > deadline:
                raise SimwireError(f"the node did not start in {_LAUNCH_SECONDS:g} s")
            self._stops.look_at("the node", self.process.pid)
        return next(node.replies())
