"""The journal: each episode's events in checksummed segment files, which stay until a recorder has stored them.

A segment is `MAGIC` and then records. A record is its body's length and CRC-32 (32 bits each), then the body: the
number of parts and the number of pictures (16 bits each), each part's length (32 bits), and the parts. All integers are
little-endian. The parts are the event's on the bus, but a frame's pictures, which follow the first part, are each
replaced by a `Picture`. Format 1 kept the pictures themselves, and counted none.

A segment is named `INDEX.EPISODE.FIRST.open` while it is written, and then `INDEX.EPISODE.FIRST.END.seg`, for the
events from FIRST up to END. Format 1 has only the index. A scored run's segments are sealed (`sealing.py`).
"""

import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from isal.isal_zlib import crc32

from simwire_bus.errors import SimwireError
from simwire_bus.stored.files import sync
from simwire_bus.stored.layout import entries
from simwire_bus.stored.presence import is_held, try_hold
from simwire_bus.stored.sealing import Seal, read_plain

Part = bytes | memoryview

MAGIC = b"simwire journal 2\n"
_FORMATS = (b"simwire journal 1\n", MAGIC)
MAX_SEGMENT_BYTES = 128 * 2**20
_PREFIX = struct.Struct("<II")
_ONE_PART = struct.Struct("<HHI")
_PICTURE = struct.Struct("<32sI")
_WRITER_LOCK = "writer.lock"


class JournalDamaged(SimwireError):
    """A segment is cut short or corrupt from some point on."""


class Picture(NamedTuple):
    """What the journal has of an image or a depth map: the hash and the number of its bytes."""

    digest: str
    size: int


class Record(NamedTuple):
    """An event's parts, without those of its `pictures`."""

    parts: Sequence[Part]
    pictures: Sequence[Picture] = ()

    def whole(self, pixels: Sequence[Part]) -> list[Part]:
        """The parts as they were on the bus, given each picture's bytes."""
        return [self.parts[0], *pixels, *self.parts[1:]]


class Segment(NamedTuple):
    """What a segment's name says. `end` is None while more may be written."""

    path: Path
    episode: str = ""
    first: int = 0
    end: int | None = None

    @classmethod
    def at(cls, path: Path) -> "Segment":
        with suppress(ValueError):
            _, episode, first, *end = path.stem.split(".")
            return cls(path, episode, int(first), int(end[0]) if end else None)
        return cls(path)

    def beside(self, name: str) -> Path:
        """A file that belongs to this segment."""
        return self.path.with_name(f"{self.path.name.partition('.')[0]}.{name}")

    def pixels_file(self, digest: str) -> Path:
        """Where a picture's bytes wait, if no recorder took them from the bus."""
        return self.beside(f"{digest}.pixels")

    def save_pixels(self, digest: str, pixels: Part) -> None:
        """Write a picture's bytes beside the segment.

        The file is never truncated: several processes may write the same bytes, and a reader checks the hash.
        """
        with os.fdopen(os.open(self.pixels_file(digest), os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.write(pixels)


class JournalWriter:
    """Appends to one episode's journal, and holds its lock so that readers can tell whether more may come."""

    def __init__(self, folder: Path, episode: str, key: bytes | None = None) -> None:
        folder.mkdir(parents=True)
        lock = try_hold(folder / _WRITER_LOCK)
        while lock is None:  # a recorder is asking whether it is held, which takes an instant
            lock = try_hold(folder / _WRITER_LOCK)
        self._lock = lock
        self._folder, self._episode, self._key = folder, episode, key
        self._index = self._count = 0
        self._waiting: list[bytes] = []
        self._unsynced: list[Path] = []
        self._file: int | None = None
        self._seal: Seal | None = None
        self._begin_segment()

    def add(self, record: Record) -> None:
        """The record waits for the next `write`."""
        parts, pictures = record
        if pictures:
            parts = record.whole([_PICTURE.pack(bytes.fromhex(digest), size) for digest, size in pictures])
        if len(parts) == 1:  # most records
            body = _ONE_PART.pack(1, 0, len(parts[0])) + parts[0]
        else:
            body = b"".join([struct.pack(f"<HH{len(parts)}I", len(parts), len(pictures), *map(len, parts)), *parts])
        self._waiting.append(_PREFIX.pack(len(body), crc32(body)) + body)

    def take_back(self) -> None:
        """Forget the last record that waits."""
        self._waiting.pop()

    def write(self) -> None:
        """Append the waiting records in one write. If that fails, they still wait, and the segment is as it was."""
        if not self._waiting:
            return
        if self._file is None:
            self._file = os.open(self.segment.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        plain = data = b"".join(self._waiting if self.size else [MAGIC, *self._waiting])
        if self._seal:
            data = (b"" if self.size else self._seal.header) + self._seal.apply(plain, self.size)
        if (written := os.write(self._file, data)) != len(data):
            os.ftruncate(self._file, os.fstat(self._file).st_size - written)
            raise SimwireError(f"the journal in {self._folder} cannot grow: the disk or a quota is full")
        self.size += len(plain)
        self._count += len(self._waiting)
        self._waiting.clear()

    def sync(self) -> None:
        """Return when every record would survive a loss of power."""
        self.write()
        if self._file is not None:
            os.fsync(self._file)
        while self._unsynced:
            with suppress(FileNotFoundError):  # a recorder has stored it, and synced that
                sync(self._unsynced[-1])
            self._unsynced.pop()
        sync(self._folder, self._folder.parent, self._folder.parent.parent)

    def finish_segment(self) -> Segment:
        """Hand what has been written over to the recorder."""
        if self._file is None:
            return self.segment
        file, self._file = self._file, None
        os.close(file)  # first: only now does NFS show other hosts all that was written
        finished = self.segment.path.rename(self.segment.path.with_suffix(f".{self._count}.seg"))
        self._unsynced.append(finished)
        self._index += 1
        self._begin_segment()
        return Segment.at(finished)

    def close(self) -> Segment:
        """Finish the last segment, and let go of the journal."""
        with self._lock:
            return self.finish_segment()

    def _begin_segment(self) -> None:
        self.segment = Segment.at(self._folder / f"{self._index:06}.{self._episode}.{self._count}.open")
        self.size = 0
        self._seal = Seal(self._key) if self._key else None


def holds_events(folder: Path) -> bool:
    """Whether a journal has anything to store. Locks and hidden files, such as NFS leaves behind, are nothing."""
    return any(path.suffix != ".lock" for path in entries(folder))


def segments_in(folder: Path) -> list[Segment]:
    return [Segment.at(path) for path in entries(folder) if path.suffix in (".seg", ".open")]


def ready_segments(folder: Path) -> tuple[list[Segment], bool]:
    """The segments that nobody will write again, in order, and whether they are the last."""
    begun = holds_events(folder)
    last = not is_held(folder / _WRITER_LOCK)
    if not begun:  # the writer may not have taken its lock yet, so whatever has appeared since is not finished
        return [], last
    return [segment for segment in segments_in(folder) if last or segment.path.suffix == ".seg"], last


def read_segment(path: Path, key: bytes | None = None) -> Iterator[Record]:
    """Yield each record. After the last sound one of a damaged segment, raise JournalDamaged."""
    if path.stat().st_size > MAX_SEGMENT_BYTES:
        raise JournalDamaged(f"journal segment {path.name} is larger than the limit of {MAX_SEGMENT_BYTES} bytes")
    data = memoryview(read_plain(path, key))
    if data and data[: len(MAGIC)] not in _FORMATS:
        raise JournalDamaged(f"journal segment {path.name} does not begin with {MAGIC.decode().strip()!r}")
    offset = len(MAGIC)
    while offset < len(data):
        try:
            record, offset = _read_record(data, offset)
        except (struct.error, ValueError):
            raise JournalDamaged(f"journal segment {path.name} is torn or corrupt at byte {offset}") from None
        yield record


def _read_record(data: memoryview, offset: int) -> tuple[Record, int]:
    length, checksum = _PREFIX.unpack_from(data, offset)
    body = data[offset + _PREFIX.size :][:length]
    if len(body) != length or crc32(body) != checksum:
        raise ValueError("bad checksum")
    count, hashed = struct.unpack_from("<HH", body)
    position = 4 * (count + 1)
    parts: list[Part] = []
    for size in struct.unpack_from(f"<{count}I", body, 4):
        parts.append(body[position : position + size])
        position += size
    pictures = [Picture(digest.hex(), size) for digest, size in map(_PICTURE.unpack, parts[1 : 1 + hashed])]
    if position != length or hashed >= count or sum(each.size for each in pictures) > MAX_SEGMENT_BYTES:
        raise ValueError("bad lengths")
    return Record([parts[0], *parts[1 + hashed :]], pictures), offset + _PREFIX.size + length
