"""Files that appear whole or not at all, and locks that die with their process.

Close a file before removing or replacing it. NFS keeps an open one as `.nfsXXXX`, and its folder cannot be removed.
"""

import fcntl
import os
import socket
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def user_path(text: str) -> Path:
    """A path as it was typed. `~` is expanded also where no shell has done so, and `~name` only if it is a user's."""
    return Path(os.path.expanduser(text.strip()))  # noqa: PTH111 - Path.expanduser raises for any other name


def draft_of(path: Path) -> Path:
    """The temporary file in which `path` is written.

    Each host has its own, since the lock that keeps writers apart may not reach another.
    """
    return path.with_name(f".{path.name}.{socket.gethostname()}.tmp")


def check_writable(folder: Path) -> None:
    """Raise OSError unless a file can be made in `folder`."""
    handle, name = tempfile.mkstemp(prefix=".", dir=folder)
    os.close(handle)
    Path(name).unlink()


def write_whole(path: Path, data: bytes, *, exclusive: bool = False, mode: int = 0o666) -> None:
    """Write `path` atomically and durably. With `exclusive`, raise FileExistsError rather than replace it.

    One process of a host at a time may write a path. If it is killed, the next one clears its draft away.
    """
    draft = draft_of(path)
    draft.unlink(missing_ok=True)
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        (os.link if exclusive else os.replace)(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def sync(*paths: Path) -> None:
    """Return when these files, and the names in these folders, would survive a loss of power."""
    for path in paths:
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def sync_within(root: Path, paths: Iterable[Path]) -> None:
    """Sync the files, and then the folders that lead to them from `root`."""
    files = set(paths)
    folders = {root / folder for path in files for folder in path.relative_to(root).parents}
    sync(*files, *sorted(folders, reverse=True))


def try_lock(path: Path) -> BinaryIO | None:
    """Take the lock on `path`, to be held until the returned file is closed. None if someone else has it."""
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def is_locked(path: Path) -> bool:
    """Whether a live process holds the lock on `path`. Those who only ask do not get in each other's way."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def wait_for_release(path: Path) -> None:
    """Return when nobody holds the lock on `path`."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for the lock on `path`."""
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
