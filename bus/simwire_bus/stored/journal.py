"""The journal: each episode's events in checksummed segment files, written by the node and consumed by a recorder.

A segment is `MAGIC` and then records. A record is its body's length and CRC-32, then the body: the number of parts,
each part's length, and the parts. Integers are 32 bits, little-endian. A segment is named `.open` while it is written
and `.seg` once it is finished. A scored run's segments are sealed (`sealing.py`).
"""

import os
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from isal.isal_zlib import crc32

from simwire_bus.errors import SimwireError
from simwire_bus.stored.layout import entries
from simwire_bus.stored.presence import is_held, try_hold
from simwire_bus.stored.sealing import Seal, read_plain

MAGIC = b"simwire journal 1\n"
SEGMENT_BYTES = 32 * 2**20
MAX_SEGMENT_BYTES = 4 * SEGMENT_BYTES
_PREFIX = struct.Struct("<II")
_WRITER_LOCK = "writer.lock"


class JournalDamaged(SimwireError):
    """A segment is cut short or corrupt from some point on."""


class JournalWriter:
    """Appends to one episode's journal, and holds its lock so that readers can tell whether more may come."""

    def __init__(self, folder: Path, key: bytes | None = None) -> None:
        folder.mkdir(parents=True)
        lock = try_hold(folder / _WRITER_LOCK)
        while lock is None:  # a recorder is asking whether it is held, which takes an instant
            lock = try_hold(folder / _WRITER_LOCK)
        self._lock = lock
        self._folder = folder
        self._key = key
        self._seal = Seal(key) if key else None
        self._index = 0
        self._file: int | None = None
        self._size = 0

    @property
    def full(self) -> bool:
        return self._size >= SEGMENT_BYTES

    def append(self, parts: Sequence[bytes | memoryview]) -> None:
        """Write one record. If that fails, the segment is left as it was."""
        table = struct.pack(f"<{len(parts) + 1}I", len(parts), *map(len, parts))
        checksum, length = crc32(table), len(table)
        for part in parts:
            checksum, length = crc32(part, checksum), length + len(part)
        if self._file is None:
            self._file = os.open(self._path(".open"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        head = (b"" if self._size else MAGIC) + _PREFIX.pack(length, checksum)
        chunks = [head, table, *parts]
        if self._seal:
            chunks = [b"" if self._size else self._seal.header, self._seal.apply(b"".join(chunks), self._size)]
        if (written := os.writev(self._file, chunks)) != sum(map(len, chunks)):
            os.ftruncate(self._file, os.fstat(self._file).st_size - written)
            raise SimwireError(f"the journal in {self._folder} cannot grow: the disk or a quota is full")
        self._size += len(head) + length

    def seal(self) -> Path:
        """Hand the current segment over to the recorder, and return its path."""
        sealed = self._path(".seg")
        if self._file is not None:
            file, self._file = self._file, None
            os.close(file)  # first: only now does NFS show other hosts all that was written
            self._path(".open").rename(sealed)
            self._index, self._size = self._index + 1, 0
            self._seal = Seal(self._key) if self._key else None
        return sealed

    def close(self) -> Path:
        """Seal the last segment, return its path, and let go of the journal."""
        with self._lock:
            return self.seal()

    def _path(self, suffix: str) -> Path:
        return self._folder / f"{self._index:06}{suffix}"


def holds_events(folder: Path) -> bool:
    """Whether a journal has anything to store. Locks and hidden files, such as NFS leaves behind, are nothing."""
    return any(path.suffix != ".lock" for path in entries(folder))


def ready_segments(folder: Path) -> tuple[list[Path], bool]:
    """The segments that nobody will write again, in order, and whether they are the last."""
    begun = holds_events(folder)
    last = not is_held(folder / _WRITER_LOCK)
    if not begun:  # the writer may not have taken its lock yet, so whatever has appeared since is not finished
        return [], last
    suffixes = (".seg", ".open") if last else (".seg",)
    return sorted(path for path in folder.iterdir() if path.suffix in suffixes), last


def read_segment(path: Path, key: bytes | None = None) -> Iterator[list[bytes | memoryview]]:
    """Yield each record's parts. After the last sound record of a damaged segment, raise JournalDamaged."""
    if path.stat().st_size > MAX_SEGMENT_BYTES:
        raise JournalDamaged(f"journal segment {path.name} is larger than the limit of {MAX_SEGMENT_BYTES} bytes")
    data = memoryview(read_plain(path, key))
    if data and data[: len(MAGIC)] != MAGIC:
        raise JournalDamaged(f"journal segment {path.name} does not begin with {MAGIC.decode().strip()!r}")
    offset = len(MAGIC)
    while offset < len(data):
        try:
            parts, offset = _read_record(data, offset)
        except (struct.error, ValueError):
            raise JournalDamaged(f"journal segment {path.name} is torn or corrupt at byte {offset}") from None
        yield parts


def _read_record(data: memoryview, offset: int) -> tuple[list[bytes | memoryview], int]:
    length, checksum = _PREFIX.unpack_from(data, offset)
    body = data[offset + _PREFIX.size :][:length]
    if len(body) != length or crc32(body) != checksum:
        raise ValueError("bad checksum")
    (count,) = struct.unpack_from("<I", body)
    position = 4 * (count + 1)
    parts: list[bytes | memoryview] = []
    for size in struct.unpack_from(f"<{count}I", body, 4):
        parts.append(body[position : position + size])
        position += size
    if position != length:
        raise ValueError("bad lengths")
    return parts, offset + _PREFIX.size + length
