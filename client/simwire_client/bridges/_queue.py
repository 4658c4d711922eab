"""A queue for each model server, in which the bridges of one user on one machine take turns, first come first served.

A bridge draws the next number, and holds the lock on a file of that number until its turn is over. It begins when
the one `at_once` places ahead lets go, which a process that dies does too.
"""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from simwire_bus.errors import SimwireError
from simwire_bus.stored.files import is_locked, locked, wait_for_release
from simwire_client.bridges._address import Address


@contextmanager
def queue_slot(address: Address, at_once: int | None, seconds: float) -> Iterator[None]:
    """Wait for a turn at the server, and hold it. The wait ends after `seconds`: a bridge ahead may be suspended."""
    if at_once is None:
        yield
        return
    counter = _folder() / sha256(str(address).encode()).hexdigest()[:16]
    with ExitStack() as held:
        with locked(counter), counter.open("r+b") as file:
            number = int.from_bytes(file.read(8), "little") + 1
            os.pwrite(file.fileno(), number.to_bytes(8, "little"), 0)
            ticket = counter.with_suffix(f".{number}")
            held.callback(ticket.unlink, missing_ok=True)
            held.enter_context(locked(ticket))
        if is_locked(ahead := counter.with_suffix(f".{number - at_once}")):
            waiting = threading.Thread(target=wait_for_release, args=[ahead], daemon=True)
            waiting.start()
            waiting.join(seconds)
        yield


def _folder() -> Path:
    """The queues' folder. It is never on shared storage, where a lock can take seconds to pass between hosts."""
    folder = Path(tempfile.gettempdir(), f"simwire.turns.{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    if folder.lstat().st_uid != os.getuid():
        raise SimwireError(f"{folder} belongs to another user: set TMPDIR to a folder of your own")
    return folder
