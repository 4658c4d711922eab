"""The recorder sidecar.

PUB drops messages for a subscriber that is late, slow or restarted. So an event on the socket only tells the recorder
that there is work, and what it stores is always read from the journal.
"""

import os
import sys
import threading
from pathlib import Path

from simwire_bus.errors import SimwireError, explain
from simwire_bus.processes import stop_flag
from simwire_bus.stored.events import EVENT_TOPIC
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.wire.limits import TOKEN_VARIABLE
from simwire_bus.wire.sockets import receive, subscribe
from simwire_evidence.record.ingest import ingest

_IDLE_MS = 250
_BATCH_SECONDS = 0.02


def record(directory: RunDirectory, events_endpoint: str, token: str, stopping: threading.Event) -> None:
    """Store the run's journals until told to stop, and then whatever is left."""
    with subscribe(events_endpoint, token, EVENT_TOPIC) as events:
        while not stopping.is_set():
            if not ingest(directory) and events.poll(_IDLE_MS):
                stopping.wait(_BATCH_SECONDS)  # waking for each event would take a core from the policy loop
            while receive(events):
                pass
    ingest(directory)


def main() -> int:
    """The process that the harness starts, with the run directory and the events endpoint as its arguments."""
    root, events_endpoint = sys.argv[1:]
    os.nice(5)
    try:
        record(RunDirectory(Path(root)), events_endpoint, os.environ[TOKEN_VARIABLE], stop_flag())
    except (SimwireError, OSError) as error:
        print(f"Recorder: {explain(error)}", file=sys.stderr)
        return 1
    return 0
