"""A run's directory before and after play: sealing what a scored run withholds, and storing what was left."""

import shlex
import shutil
import stat
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from simwire_bus.errors import SimwireError, explain
from simwire_bus.stored.files import write_whole
from simwire_bus.stored.layout import RunDirectory, entries
from simwire_bus.stored.presence import hosts_at_work
from simwire_bus.stored.records import Slot
from simwire_bus.stored.run import Run
from simwire_evidence.manifest import read_run
from simwire_evidence.record.ingest import ingest
from simwire_evidence.record.sealed import key_of, seal_episodes, unseal_episodes, with_their_groups
from simwire_harness.console import note, warn
from simwire_harness.run._redraw import replay_frames
from simwire_harness.run.directory import Occupied, occupied
from simwire_node.attempts.ledger import Ledger

_FORMER_MODE = ".mode"
"""Holds the mode that a scored run's folder is to get back, also after a kill."""


def withhold(directory: RunDirectory, run: Run, ledger: Ledger, to_play: Collection[Slot]) -> None:
    """Before a scored run plays these slots: shut other users out, and seal all that tells of them."""
    if not (key := ledger.make_key()):
        return
    root = directory.root
    with suppress(FileExistsError):
        write_whole(root / _FORMER_MODE, f"{stat.S_IMODE(root.stat().st_mode):o}\n".encode(), exclusive=True)
    try:
        root.chmod(0o700)
    except OSError as error:
        warn(f"other users may be able to read {root} while it plays, since its mode cannot be set: {error.strerror}")
    for stale in (directory.summary_file, root / "report.html"):
        stale.unlink(missing_ok=True)
    shutil.rmtree(root / "report", ignore_errors=True)
    in_play = with_their_groups(run, to_play)
    seal_episodes(directory, in_play, key)
    ledger.seal(in_play)


def store_after_play(directory: RunDirectory, run: Run) -> None:
    """Call `store_all`, with a warning in place of an error: the outcomes so far are still to be summed up."""
    try:
        store_all(directory, run)
    except (SimwireError, OSError) as error:
        again = f"simwire record {shlex.quote(str(directory.root))}"
        warn(f"the journal is kept, but could not be stored ({explain(error)}). Later: {again}")


def store_all(directory: RunDirectory, run: Run) -> None:
    """Store what no recorder got to, and undo `withhold`. The run's nodes must have stopped."""
    ledger, key = Ledger.of(run, directory), key_of(run)
    hosts_at_work([ledger.folder, *entries(directory.journals)], note)  # what a dead host held is then free
    try:
        ingest(directory, key, nodes_stopped=True, replay=partial(replay_frames, run))
    finally:
        if run.profile is not None:
            unseal_episodes(directory, key)
            ledger.unseal()
            _restore_mode(directory)


def store_if_idle(directory: RunDirectory) -> None:
    """Store the journals of a directory that is not ours. While a command plays there, only what is ready is stored."""
    if not entries(directory.journals) and not (directory.root / _FORMER_MODE).exists():
        return
    run = read_run(directory)
    try:
        with occupied(directory.root):
            store_all(directory, run)
    except Occupied:
        ingest(directory, key_of(run))


def _restore_mode(directory: RunDirectory) -> None:
    saved = directory.root / _FORMER_MODE
    with suppress(OSError, ValueError):
        directory.root.chmod(int(saved.read_text(), 8))
    saved.unlink(missing_ok=True)
