"""The node's process. It reads a NodeConfig from its standard input, and prints one Announcement, as JSON."""

import os
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import msgspec
import zmq

from simwire_bus.errors import SimwireError, UsageError, explain
from simwire_bus.processes import stop_flag
from simwire_bus.stored.contracts import RendererReceipt
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import Run, Settings
from simwire_bus.wire.limits import TOKEN_VARIABLE
from simwire_bus.wire.messages import EvaluatorView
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
    """`output_dir` may be None only on a development node, which then records nothing."""

    run: Run
    settings: Settings
    output_dir: Path | None
    worker: int = 0
    port: int = 0
    ipc: Path | None = None
    key_file: Path | None = None


@dataclass(frozen=True)
class Announcement:
    endpoint: str = ""
    events_endpoint: str = ""
    renderer: RendererReceipt | None = None
    error: str | None = None
    bad_usage: bool = False


def main() -> int:
    config = msgspec.json.decode(sys.stdin.buffer.read(), type=NodeConfig, dec_hook=lambda _, text: Path(text))
    try:
        with ExitStack() as cleanup:
            return _serve(config, cleanup)
    except (SimwireError, OSError) as error:
        _announce(Announcement(error=explain(error), bad_usage=isinstance(error, UsageError)))
        return 1
    finally:
        zmq.Context.instance().term()  # waits, within the sockets' linger, for the last reply to leave


def _serve(config: NodeConfig, cleanup: ExitStack) -> int:
    plan = resolve(config.settings)
    directory = RunDirectory(config.output_dir) if config.output_dir else None
    sockets = Sockets(cleanup, config.port, config.ipc)
    runtime = Runtime(plan, worker=config.worker)
    photographer = runtime.new_photographer(
        eager=any(plan.track.sight_of(t).frames != "on_request" for t in plan.tasks)
    )
    stopping = stop_flag()
    log = EventLog(sockets.publisher, directory.journals if directory else None, stopping)
    schedule: Attempts = FreePlay(config.run, plan)
    if directory and not plan.settings.dev:
        schedule = FixedSchedule(config.run, plan, Ledger.of(plan, directory))
    gate = Gate(os.environ[TOKEN_VARIABLE], plan.track.actions.verbs, dev=plan.settings.dev, key_file=config.key_file)
    folder = str(config.output_dir) if config.output_dir else None
    view = EvaluatorView(events_endpoint=sockets.events_endpoint, output_dir=folder, run=config.run)
    node = Node(Context(plan, config.run, runtime, photographer, log), log, schedule, gate, view)
    _announce(Announcement(sockets.endpoint, sockets.events_endpoint, runtime.drawing))
    try:
        sockets.run(node, gate, stopping)
    finally:
        clean = node.close("the node was stopped in mid-episode")
    return 0 if clean else 1


def _announce(announcement: Announcement) -> None:
    """Only the first line goes to the harness. Whatever is printed afterwards goes to the standard error."""
    print(msgspec.json.encode(announcement).decode(), flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
