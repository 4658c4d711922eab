"""The recorder: a subscriber, in a process of its own, that turns its nodes' events and frames into evidence.

PUB drops messages for a subscriber that is late, slow or restarted. Events are numbered, so that shows as a gap. The
small events of a gap are read from the journal, and the node is asked to send its frames again.
"""

import os
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

from simwire_bus.errors import SimwireError, explain
from simwire_bus.processes import stop_flag
from simwire_bus.stored.journal import segments_in
from simwire_bus.stored.layout import RunDirectory, entries
from simwire_bus.wire.channel import Channel
from simwire_bus.wire.publishing import Sources
from simwire_evidence.manifest import read_run
from simwire_evidence.record._subscriber import Subscriber
from simwire_evidence.record.ingest import ingest
from simwire_evidence.record.sealed import key_of

_NICENESS = 5
_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 0.25


def record(directory: RunDirectory, sources: Sources, stopping: threading.Event) -> None:
    """Store what the nodes publish until told to stop, and then whatever is left.

    Any recorder of a run may also store a segment whose frames are all on disk.
    """
    key = key_of(read_run(directory))
    with closing(Subscriber(sources)) as subscriber:
        while not stopping.is_set():
            worked = ingest(directory, key, subscriber=subscriber)
            subscriber.keep_only(
                lambda: [each for folder in entries(directory.journals) for each in segments_in(folder)]
            )
            if not worked:
                stopping.wait(min(_PAUSE_SECONDS * max(len(entries(directory.journals)), 1), _LONGEST_PAUSE_SECONDS))
    ingest(directory, key, subscriber=subscriber)


def _give_way() -> None:
    """Leave the cores to the policy and its nodes. Linux may share them among sessions first, each with a niceness."""
    os.nice(_NICENESS)
    if os.getsid(0) == os.getpid():
        with suppress(OSError):
            Path("/proc/self/autogroup").write_text(str(_NICENESS))


def main() -> int:
    """The process that the harness starts.

    The harness sends the run's folder and the Sources once it has arranged for this process to be ended. If it dies
    first, nobody would.
    """
    if not (order := Channel[tuple[Path, Sources]].to_parent(tuple[Path, Sources]).receive()):
        return 0
    _give_way()
    try:
        record(RunDirectory(order[0]), order[1], stop_flag())
    except (SimwireError, OSError) as error:
        print(f"Recorder: {explain(error)}", file=sys.stderr)
        return 1
    return 0
