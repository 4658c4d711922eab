"""The node's process. For each NodeConfig and token that it is sent, it replies an Announcement and serves a run.

With several channels, as for a batch, it forks a node for each.
"""

import itertools
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import msgspec
import zmq

from simwire_bus.processes import stop_flag
from simwire_bus.stored.contracts import RendererReceipt
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import Resumption
from simwire_bus.stored.run import Run, Settings
from simwire_bus.wire.channel import Channel, do_jobs
from simwire_bus.wire.limits import WARM_VARIABLE
from simwire_bus.wire.messages import HarnessView
from simwire_node.attempts.ledger import Ledger
from simwire_node.attempts.schedule import Attempts, FixedSchedule, FreePlay
from simwire_node.episode.event_log import EventLog
from simwire_node.episode.machine import Context
from simwire_node.episode.runtime import Runtime
from simwire_node.serve._dispatch import Node
from simwire_node.serve._forking import fork_for_each
from simwire_node.serve._gate import Gate
from simwire_node.serve._sockets import Sockets
from simwire_node.serve._viewers import Viewers
from simwire_node.spec.resolve import resolve


@dataclass(frozen=True)
class NodeConfig:
    """All that a node needs in order to serve one run.

    `output_dir` may be None only on a development node, which then records nothing.
    `load_before_fork` is the family's `fork_safe`, told so that no other family is even looked up before a fork.
    """

    run: Run
    settings: Settings
    output_dir: Path | None
    worker: int = 0
    port: int = 0
    ipc: Path | None = None
    key_file: Path | None = None
    resumptions: tuple[Resumption, ...] = ()
    load_before_fork: bool = False


class Announcement(msgspec.Struct, tag=True):
    """Where a node that has started listens, and what it draws with."""

    endpoint: str
    events_endpoint: str
    local_endpoint: str
    local_events_endpoint: str
    renderer: RendererReceipt | None
    pid: int


Job = tuple[NodeConfig, str]
Announce = Callable[[Announcement], object]


def main() -> int:
    channels = [Channel[Job].to_parent(Job) for _ in sys.argv[1:]]
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if not (first := channels[0].receive()):
        return 0
    env = 0
    if len(channels) > 1:
        if first[0].load_before_fork:
            with suppress(Exception):  # each node will meet it again, and report it where it belongs
                _runtime_for(first[0]).rehearse()
        env = fork_for_each(channels)
    return do_jobs(channels[env] if env else itertools.chain([first], channels[0]), channels[env], _launch)


def _launch(job: Job, announce: Announce) -> None:
    """Serve until the node is closed or stopped. Only a clean close leaves the process waiting for another run."""
    stopping = stop_flag()
    try:
        with ExitStack() as cleanup:
            clean = _serve(*job, stopping, announce, cleanup)
    finally:
        zmq.Context.instance().term()  # waits, within the sockets' linger, for the last reply to leave
    if stopping.is_set() or not clean:
        sys.exit(0 if clean else 1)
    if os.environ.get(WARM_VARIABLE):
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # between runs there is nothing to finish


def _serve(config: NodeConfig, token: str, stopping: threading.Event, announce: Announce, cleanup: ExitStack) -> bool:
    plan = resolve(config.settings)
    directory = RunDirectory(config.output_dir) if config.output_dir else None
    sockets = Sockets(cleanup, config.port, config.ipc)
    runtime = _runtime_for(config)
    eager = any(plan.track.observation_of(task).frames != "on_request" for task in plan.tasks)
    renderer = runtime.open_renderer(eager=eager)
    key = Ledger.of(plan, directory).make_key() if directory else None
    redrawable = not plan.settings.envs  # nothing shows that the pictures of a user's env repeat
    log = EventLog(sockets.publisher, directory.journals if directory else None, stopping, key, redrawable=redrawable)
    cleanup.callback(log.close)
    schedule: Attempts = FreePlay(config.run, plan)
    if directory and not plan.settings.dev:
        run = replace(config.run, schedule=plan.slots)  # with the notes that run.json withholds
        schedule = FixedSchedule(run, plan, directory, config.resumptions)
    gate = Gate(token, plan.track.actions.verbs, dev=plan.settings.dev, key_file=config.key_file)
    folder = str(config.output_dir) if config.output_dir else None
    view = HarnessView(events_endpoint=sockets.events_endpoint, output_dir=folder, run=config.run)
    viewers = Viewers(plan, config.worker, sockets.publisher, partial(sockets.tend_events, gate, log, stopping))
    cleanup.callback(viewers.close)
    node = Node(Context(plan, config.run, runtime, renderer, log), log, schedule, gate, view, viewers)
    endpoints = (sockets.endpoint, sockets.events_endpoint, sockets.local_endpoint, sockets.local_events_endpoint)
    announce(Announcement(*endpoints, runtime.drawing, os.getpid()))
    try:
        sockets.run(node, gate, log, stopping)
    finally:
        clean = node.close("the node was stopped in mid-episode")
    return clean


def _runtime_for(config: NodeConfig) -> Runtime:
    """A worker's number only chooses its GPU, so nodes that rasterise share the runtime that they were forked with."""
    return _runtime(config.settings, 0 if config.settings.renderer == "raster" else config.worker)


@lru_cache(maxsize=1)
def _runtime(settings: Settings, worker: int) -> Runtime:
    """Kept for the next run, since finding a GL backend takes a process of its own."""
    return Runtime(resolve(settings), worker=worker)
