"""The recorder sidecar.

It stores from the journal alone. PUB drops messages for a subscriber that is late, slow or restarted, and waking a
subscriber for every event would take a core from the policy loop.
"""

import os
import sys
import threading
from pathlib import Path

from simwire_bus.errors import SimwireError, explain
from simwire_bus.processes import stop_flag
from simwire_bus.stored.layout import RunDirectory, entries
from simwire_evidence.manifest import read_run
from simwire_evidence.record.ingest import ingest
from simwire_evidence.record.sealed import key_of

_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 1.0


def record(directory: RunDirectory, stopping: threading.Event) -> None:
    """Store the run's journals until told to stop, and then whatever is left.

    Any recorder of a run may store any journal. The more there are, the less often each recorder looks.
    """
    key = key_of(read_run(directory))
    while not stopping.is_set():
        if not ingest(directory, key):
            stopping.wait(min(_PAUSE_SECONDS * max(len(entries(directory.journals)), 1), _LONGEST_PAUSE_SECONDS))
    ingest(directory, key)


def main() -> int:
    """The process that the harness starts, with the run directory as its argument.

    The harness sends a line once it has arranged for this process to be ended. If it dies first, nobody would end it.
    """
    if not sys.stdin.readline():
        return 0
    os.nice(5)
    try:
        record(RunDirectory(Path(sys.argv[1])), stop_flag())
    except (SimwireError, OSError) as error:
        print(f"Recorder: {explain(error)}", file=sys.stderr)
        return 1
    return 0
