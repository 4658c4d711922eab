"""The node's process. It reads a NodeConfig from its standard input, and prints one Announcement, as JSON."""

import os
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import zmq

from simwire_bus._errors import SimwireError, UsageError, explain
from simwire_bus._layout import RunDirectory
from simwire_bus._limits import TOKEN_VARIABLE
from simwire_bus._messages import EvaluatorView
from simwire_bus._records import Run, overrides
from simwire_bus._signals import stop_flag
from simwire_node._event_log import EventLog
from simwire_node._gate import Gate
from simwire_node._ledger import Ledger
from simwire_node._plan import Settings, resolve
from simwire_node._runtime import Runtime
from simwire_node._schedule import FixedSchedule, FreePlay, Schedule
from simwire_node._server import Server


@dataclass(frozen=True)
class NodeConfig:
    """`output_dir` may be None only on a development node, which then records nothing."""

    run: Run
    settings: Settings
    output_dir: str | None
    worker: int = 0
    port: int = 0
    ipc: str | None = None
    key_file: str | None = None


@dataclass(frozen=True)
class Announcement:
    endpoint: str = ""
    events_endpoint: str = ""
    renderer: dict[str, Any] | None = None
    error: str | None = None
    bad_usage: bool = False


def main() -> int:
    config = msgspec.json.decode(sys.stdin.buffer.read(), type=NodeConfig)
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
    directory = RunDirectory(Path(config.output_dir)) if config.output_dir else None
    server = Server(cleanup, config.port, Path(config.ipc) if config.ipc else None)
    runtime = Runtime(plan.settings.renderer, config.worker)
    renderer = runtime.prepare_renderer() if plan.cameras and plan.track.frames != "on_request" else None

    from simwire_node._episode import Stage  # these import the simulator, which the runtime had to check first
    from simwire_node._node import Node
    from simwire_node._studio import Studio

    stopping = stop_flag()
    log = EventLog(server.publisher, directory.journals if directory else None, stopping)
    studio = Studio(plan.cameras, plan.orientation, runtime.new_renderer)
    stage = Stage(plan, runtime, studio, log, tuple(overrides(config.run.settings, vars(plan.settings))))
    schedule: Schedule = FreePlay(config.run, plan)
    if directory and not plan.settings.dev:
        schedule = FixedSchedule(config.run, Ledger.of(plan, directory))
    key_file = Path(config.key_file) if config.key_file else None
    gate = Gate(os.environ[TOKEN_VARIABLE], plan.track.verbs, dev=plan.settings.dev, key_file=key_file)
    view = EvaluatorView(events_endpoint=server.events_endpoint, output_dir=config.output_dir, run=config.run)
    node = Node(stage, schedule, gate, view)
    _announce(Announcement(server.endpoint, server.events_endpoint, renderer))
    try:
        server.run(node, gate, stopping)
    finally:
        clean = node.close("the node was stopped in mid-episode")
    return 0 if clean else 1


def _announce(announcement: Announcement) -> None:
    """Only the first line goes to the harness. Whatever is printed afterwards goes to the standard error."""
    print(msgspec.json.encode(announcement).decode(), flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
