"""Telling a live process from a dead one on shared storage, where a lock may be known only to the host that took it.

Beside its lock, a holder keeps a mark: a hidden file that is named after its host, and touched every few seconds. On
the holder's own host the lock decides. Any other host takes the holder for dead only when the mark has lapsed too.
"""

import glob
import os
import socket
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from simwire_bus.stored.files import is_locked, try_lock

BEAT_SECONDS = 5.0
LAPSE_SECONDS = 60.0
_LOOK_SECONDS = 0.2


class Heartbeat:
    """Shows other hosts that this one holds `lock`, until it is closed."""

    def __init__(self, lock: Path) -> None:
        self._path = lock.with_name(f".{lock.name}@{socket.gethostname()}")
        self._path.touch()
        self._closed = threading.Event()
        threading.Thread(target=self._beat, daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        with suppress(OSError):  # it then lapses
            self._path.unlink()

    def _beat(self) -> None:
        while not self._closed.wait(BEAT_SECONDS):
            with suppress(OSError):
                os.utime(self._path)


def try_hold(lock: Path) -> ExitStack | None:
    """Take the lock and mark it, until the result is closed. None if someone has the lock.

    Another host may hold it too. To be the only holder, take it first, and then give way to `other_hosts`.
    """
    if (file := try_lock(lock)) is None:
        return None
    with ExitStack() as held:
        held.enter_context(file)
        held.enter_context(closing(Heartbeat(lock)))
        return held.pop_all()


def is_held(lock: Path) -> bool:
    """Whether a holder may be alive, on any host."""
    return is_locked(lock) or bool(other_hosts(lock))


def other_hosts(lock: Path) -> list[str]:
    """The other hosts whose marks on the lock have not lapsed."""
    return sorted(map(_host_of, _beats(_marks(lock))))


def remove_lock(lock: Path) -> None:
    """Remove a lock that nobody holds, with the marks of its dead holders."""
    for path in (*_marks(lock), lock):
        path.unlink(missing_ok=True)


def hosts_at_work(folders: Iterable[Path], on_wait: Callable[[str], None]) -> list[str]:
    """The other hosts that are alive in these folders. Waits until each mark there has beaten, gone or lapsed."""
    first = _beats(mark for folder in folders for mark in folder.glob(".*.lock@*"))
    deadline, said = time.monotonic() + 2 * LAPSE_SECONDS, False  # a mark from a clock that is ahead lasts longer
    while time.monotonic() < deadline and (silent := [m for m, beat in _beats(first).items() if beat == first[m]]):
        if not said and time.time() - first[silent[0]] > 2 * BEAT_SECONDS:
            on_wait(f"simwire on {_host_of(silent[0])} is silent. Waiting up to {LAPSE_SECONDS:g} s for a sign of it.")
            said = True
        time.sleep(_LOOK_SECONDS)
    return sorted(set(map(_host_of, _beats(first))))


def _marks(lock: Path) -> list[Path]:
    return list(lock.parent.glob(f".{glob.escape(lock.name)}@*"))


def _beats(marks: Iterable[Path]) -> dict[Path, float]:
    """When each heartbeat file of another host was last touched, leaving out those that have lapsed."""
    beats = {}
    for mark in marks:
        if _host_of(mark) != socket.gethostname():
            with suppress(FileNotFoundError), mark.open("rb") as file:  # NFS answers a plain stat from its cache
                beats[mark] = os.fstat(file.fileno()).st_mtime
    return {mark: beat for mark, beat in beats.items() if time.time() - beat < LAPSE_SECONDS}


def _host_of(mark: Path) -> str:
    return mark.name.rpartition("@")[2]
