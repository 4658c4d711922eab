"""Sealing the stored episodes that tell of one which is still to be played: its earlier parts, and its group's."""

import fcntl
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from simwire_bus.stored.layout import EVENTS, GEOMETRY, MANIFEST, RunDirectory, entries, scored_ledger
from simwire_bus.stored.records import Claim, Slot
from simwire_bus.stored.run import Run
from simwire_bus.stored.sealing import read_key, seal_in_place, unseal_in_place
from simwire_bus.stored.versioned import Unreadable, read_record
from simwire_evidence.manifest import Manifest, read_run

_TELLING = (EVENTS, GEOMETRY, MANIFEST)
"""Pictures show only what the policy may see. The manifest comes last, so that a plain one has plain files."""


def key_of(run: Run) -> bytes | None:
    """None for an unscored run, and for one that was not played under this SIMWIRE_HOME."""
    return None if run.profile is None else read_key(scored_ledger(run.profile, run.protocol_id, run.seed))


def with_their_groups(run: Run, slots: Collection[Slot]) -> list[Slot]:
    names = {slot.group or slot.name for slot in slots}
    return [slot for slot in run.schedule if (slot.group or slot.name) in names]


def seal_episodes(directory: RunDirectory, slots: Collection[Slot], key: bytes) -> None:
    for folder in _folders_of(directory, slots):
        for path in reversed(_telling_files(folder)):
            seal_in_place(path, key)


def unseal_episodes(directory: RunDirectory, key: bytes | None, slots: Collection[Slot] | None = None) -> None:
    """Unseal the stored episodes of these slots, or of all."""
    for folder in _folders_of(directory, slots):
        with _alone_in(folder):
            for path in _telling_files(folder):
                unseal_in_place(path, key)


def unseal_if_over(directory: RunDirectory, claim: Claim, key: bytes) -> None:
    """The claim's episode has just been stored. A group is over after its last episode, or after an error."""
    if not claim.slot.group:
        if claim.breaks or claim.attempt > 1:
            unseal_episodes(directory, key, [claim.slot])
        return
    group = with_their_groups(read_run(directory), [claim.slot])
    for slot in group:
        with suppress(Unreadable):  # it is not stored yet
            manifest = read_record(directory.episodes / slot.name / MANIFEST, Manifest, key)
            if slot is group[-1] or not manifest.has_outcome:
                break
    else:
        return
    unseal_episodes(directory, key, group)


def _folders_of(directory: RunDirectory, slots: Collection[Slot] | None) -> list[Path]:
    """The folders of every attempt at these slots, and of every part that broke."""
    attempts = {folder: folder.name for folder in entries(directory.episodes)}
    attempts |= {folder: folder.name.rpartition(".")[0] for folder in entries(directory.broken)}
    names = {slot.name for slot in slots or ()}
    return [
        folder
        for folder, attempt in attempts.items()
        if (slots is None or re.sub(r"-attempt\d+$", "", attempt) in names) and (folder / MANIFEST).exists()
    ]


def _telling_files(folder: Path) -> list[Path]:
    return [folder / name for name in _TELLING if (folder / name).exists()]


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Two recorders may find at once that a group is over."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)
