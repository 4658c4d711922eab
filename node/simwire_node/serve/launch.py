"""The node's process. For each NodeConfig and token that it is sent, it replies an Announcement and serves a run."""

import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import msgspec
import zmq

from simwire_bus.processes import stop_flag
from simwire_bus.stored.contracts import RendererReceipt
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.records import Resumption
from simwire_bus.stored.run import Run, Settings
from simwire_bus.wire.channel import answer_jobs
from simwire_bus.wire.messages import HarnessView
from simwire_node.attempts.ledger import Ledger
from simwire_node.attempts.schedule import Attempts, FixedSchedule, FreePlay
from simwire_node.episode.event_log import EventLog
from simwire_node.episode.machine import Context
from simwire_node.episode.runtime import Runtime
from simwire_node.serve._dispatch import Node
from simwire_node.serve._gate import Gate
from simwire_node.serve._sockets import Sockets
from simwire_node.spec.resolve import resolve


@dataclass(frozen=True)
class NodeConfig:
    """All that a node needs in order to serve one run.

    `output_dir` may be None only on a development node, which then records nothing.
    """

    run: Run
    settings: Settings
    output_dir: Path | None
    worker: int = 0
    port: int = 0
    ipc: Path | None = None
    key_file: Path | None = None
    resumptions: tuple[Resumption, ...] = ()


class Announcement(msgspec.Struct, tag=True):
    """Where a node that has started listens, and what it draws with."""

    endpoint: str
    events_endpoint: str
    renderer: RendererReceipt | None


Announce = Callable[[Announcement], object]


def main() -> int:
    return answer_jobs(tuple[NodeConfig, str], _launch)


def _launch(job: tuple[NodeConfig, str], announce: Announce) -> None:
    """Serve until the node is closed or stopped. Only a clean close leaves the process waiting for another run."""
    stopping = stop_flag()
    try:
        with ExitStack() as cleanup:
            clean = _serve(*job, stopping, announce, cleanup)
    finally:
        zmq.Context.instance().term()  # waits, within the sockets' linger, for the last reply to leave
    if stopping.is_set() or not clean:
        sys.exit(0 if clean else 1)


def _serve(config: NodeConfig, token: str, stopping: threading.Event, announce: Announce, cleanup: ExitStack) -> bool:
    plan = resolve(config.settings)
    directory = RunDirectory(config.output_dir) if config.output_dir else None
    sockets = Sockets(cleanup, config.port, config.ipc)
    runtime = _runtime(config.settings, config.worker)
    eager = any(plan.track.observation_of(task).frames != "on_request" for task in plan.tasks)
    renderer = runtime.open_renderer(eager=eager)
    key = Ledger.of(plan, directory).make_key() if directory else None
    log = EventLog(sockets.publisher, directory.journals if directory else None, stopping, key)
    cleanup.callback(log.close)
    schedule: Attempts = FreePlay(config.run, plan)
    if directory and not plan.settings.dev:
        run = replace(config.run, schedule=plan.slots)  # with the notes that run.json withholds
        schedule = FixedSchedule(run, plan, directory, config.resumptions)
    gate = Gate(token, plan.track.actions.verbs, dev=plan.settings.dev, key_file=config.key_file)
    folder = str(config.output_dir) if config.output_dir else None
    view = HarnessView(events_endpoint=sockets.events_endpoint, output_dir=folder, run=config.run)
    node = Node(Context(plan, config.run, runtime, renderer, log), log, schedule, gate, view)
    announce(Announcement(sockets.endpoint, sockets.events_endpoint, runtime.drawing))
    try:
        sockets.run(node, gate, log, stopping)
    finally:
        clean = node.close("the node was stopped in mid-episode")
    return clean


@lru_cache(maxsize=1)
def _runtime(settings: Settings, worker: int) -> Runtime:
    """Kept for the next run, since finding a GL backend takes a process of its own."""
    return Runtime(resolve(settings), worker=worker)
