"""The frames that a node has published, and keeps until a recorder has stored them."""

import os
import shutil
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.files import check_writable
from simwire_bus.stored.journal import Picture, Segment
from simwire_bus.wire.codec import Part

MEMORY_VARIABLE = "SIMWIRE_FRAME_MEMORY_MB"
MEMORY_MB = 64
BACKLOG_BYTES = 512 * 2**20
BACKLOG_SECONDS = 60.0
MIN_FREE_BYTES = 64 * 2**20
_PATIENCE_SECONDS = 2.0


class _Frame(NamedTuple):
    parts: Sequence[Part]
    pictures: Sequence[Picture]


@dataclass(eq=False)
class _Unstored:
    """A segment of the journal, with those of its frames that are in memory, by their events' numbers."""

    segment: Segment
    frames: dict[int, _Frame] = field(default_factory=dict)
    on_disk: int = 0
    """Bytes, of the segment and of the pictures beside it."""
    finished_at: float | None = None


class KeptFrames:
    """The frames that a node holds until the recorder has stored them.

    A recorder deletes a segment once it is stored, and its frames are then let go.

    Frames that outgrow their memory, or that no recorder stores in time, are written beside their segment instead.
    So is every frame, at once, unless a replay could draw it again after a kill.
    """

    def __init__(self, journals: Path, stopping: threading.Event, *, redrawable: bool) -> None:
        self._journals, self._stopping = journals, stopping
        self._limit = _memory_limit() if redrawable else 0
        self._unstored: deque[_Unstored] = deque()
        self._bytes = 0

    def check_room(self) -> None:
        """Raise unless an episode could be recorded now."""
        self.wait_for_recorder()
        self._journals.mkdir(exist_ok=True)
        if (free := shutil.disk_usage(self._journals).free) < MIN_FREE_BYTES:
            raise SimwireError(f"the disk of {self._journals.parent} is full ({free // 2**20} MiB free): make room")
        check_writable(self._journals)

    def keep(self, segment: Segment, number: int, parts: Sequence[Part], pictures: Sequence[Picture]) -> None:
        """Keep a frame of the segment that is being written. Raises if there is room for it nowhere."""
        self._open(segment).frames[number] = _Frame(parts, pictures)
        self._bytes += sum(picture.size for picture in pictures)
        if self._bytes > self._limit:
            self._let_go_of_stored()
            for unstored in self._unstored:
                while unstored.frames and self._bytes > self._limit:
                    self._write_oldest(unstored)

    def finish(self, segment: Segment, size: int) -> None:
        """The segment that was being written has been handed over."""
        unstored = self._open(segment)
        unstored.segment, unstored.finished_at = segment, time.monotonic()
        unstored.on_disk += size

    def find(self, episode: str, numbers: Iterable[int]) -> Iterator[Sequence[Part]]:
        """The messages of those frames that are still in memory."""
        kept = [unstored.frames for unstored in self._unstored if unstored.segment.episode == episode]
        return (frames[number].parts for number in numbers for frames in kept if number in frames)

    def tend(self) -> None:
        self._let_go_of_stored()
        late = time.monotonic() - _PATIENCE_SECONDS
        self._write_out(each for each in self._unstored if each.finished_at and each.finished_at < late)

    def close(self) -> None:
        self._let_go_of_stored()
        self._write_out(self._unstored)

    def wait_for_recorder(self) -> None:
        deadline = time.monotonic() + BACKLOG_SECONDS
        self._let_go_of_stored()
        while self._bytes + sum(unstored.on_disk for unstored in self._unstored) > BACKLOG_BYTES:
            if self._stopping.wait(0.05) or time.monotonic() > deadline:
                raise SimwireError(
                    f"no recorder has stored the last {BACKLOG_BYTES // 2**20} MiB of the journal in {self._journals}: "
                    "start one with `simwire record`, or find out why it is stuck"
                )
            self.tend()

    def _open(self, segment: Segment) -> _Unstored:
        if not self._unstored or self._unstored[-1].finished_at:
            self._unstored.append(_Unstored(segment))
        return self._unstored[-1]

    def _let_go_of_stored(self) -> None:
        for each in list(self._unstored):
            if each.finished_at and not each.segment.path.exists():
                self._unstored.remove(each)
                self._bytes -= sum(picture.size for frame in each.frames.values() for picture in frame.pictures)

    def _write_out(self, segments: Iterable[_Unstored]) -> None:
        """Frames that cannot be written stay in memory, and can be drawn again if they are lost there."""
        with suppress(OSError):
            for unstored in segments:
                while unstored.frames:
                    self._write_oldest(unstored)

    def _write_oldest(self, unstored: _Unstored) -> None:
        number = next(iter(unstored.frames))
        parts, pictures = unstored.frames[number]
        for picture, pixels in zip(pictures, parts[1:], strict=False):
            try:
                unstored.segment.save_pixels(picture.digest, pixels)
            except FileNotFoundError:
                if not unstored.finished_at:  # otherwise it has been stored just now
                    raise
        del unstored.frames[number]
        size = sum(picture.size for picture in pictures)
        self._bytes -= size
        unstored.on_disk += size


def _memory_limit() -> int:
    text = os.environ.get(MEMORY_VARIABLE, "").strip() or str(MEMORY_MB)
    if not text.isdecimal():
        raise UsageError(
            f"{MEMORY_VARIABLE} is {text[:40]!r}: set it to a whole number of MiB, such as 0 or {MEMORY_MB}"
        )
    return int(text) * 2**20
