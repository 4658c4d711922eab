"""Numbers each event, appends it to the episode's journal, and only then publishes it."""

import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from simwire_bus.errors import SimwireError, explain
from simwire_bus.stored import events
from simwire_bus.stored.files import check_writable
from simwire_bus.stored.journal import JournalWriter
from simwire_bus.stored.pixels import pixel_hash
from simwire_bus.stored.records import Claim
from simwire_bus.wire.codec import encode
from simwire_bus.wire.limits import WIRE_VERSION
from simwire_bus.wire.sockets import Publisher

BACKLOG_BYTES = 512 * 2**20
BACKLOG_SECONDS = 60.0
MIN_FREE_BYTES = 64 * 2**20


class EventSink:
    """Where an episode's events go: in this form, straight to a function."""

    key: bytes | None = None
    """What a scored run's records are sealed with."""

    def __init__(self, emit: Callable[[events.Event], None]) -> None:
        self.emit = emit

    def begin(self, claim: Claim) -> None: ...

    def end(self) -> None: ...

    @contextmanager
    def overheard(self, listener: Callable[[events.Event], None]) -> Iterator[None]:
        """Meanwhile `listener` gets each event too, once it is recorded."""
        emit = self.emit

        def emit_and_tell(event: events.Event) -> None:
            emit(event)
            listener(event)

        self.emit = emit_and_tell
        try:
            yield
        finally:
            self.emit = emit

    @contextmanager
    def native(
        self, call: events.NativeCall, control: int, action: list[float] | None = None
    ) -> Iterator[events.NativeEnd]:
        """Bracket a call into the simulator with its start and end events. The caller fills in the end."""
        self.emit(events.NativeStart(call, control, action))
        end = events.NativeEnd(call, control)
        try:
            yield end
        except Exception as error:
            self.emit(events.NativeEnd(call, control, error=explain(error)))
            raise
        self.emit(end)


class EventLog(EventSink):
    """A node's events, one episode after another. With no `journals` folder, they are only published."""

    def __init__(
        self, publisher: Publisher, journals: Path | None, stopping: threading.Event, key: bytes | None = None
    ) -> None:
        super().__init__(self._emit)
        self._publisher = publisher
        self._journals = journals
        self._stopping = stopping
        self.key = key
        self._writer: JournalWriter | None = None
        self._backlog: list[Path] = []
        self._episode = ""
        self._number = 0
        self._keeps_pixels = True

    def check_room(self) -> None:
        """Raise unless an episode could be recorded now."""
        if self._journals is None:
            return
        self._wait_for_recorder()
        self._journals.mkdir(exist_ok=True)
        if (free := shutil.disk_usage(self._journals).free) < MIN_FREE_BYTES:
            raise SimwireError(f"the disk of {self._journals.parent} is full ({free // 2**20} MiB free): make room")
        check_writable(self._journals)

    def begin(self, claim: Claim) -> None:
        self._episode, self._number = claim.episode_id, 0
        self._writer = JournalWriter(self._journals / claim.folder, self.key) if self._journals else None

    def _emit(self, event: events.Event) -> None:
        kind = events.KIND_OF[type(event)]
        message = {"v": WIRE_VERSION, "kind": kind, "episode": self._episode, "number": self._number}
        parts = kept = encode(message := {**message, "time": time.time(), **vars(event)})
        if isinstance(event, events.EpisodeStart):
            self._keeps_pixels = event.evidence != "actions"
        elif isinstance(event, events.Frame) and not self._keeps_pixels:
            kept = encode(message | {"images": _hashed(event.images), "depth": _hashed(event.depth)})
        if self._writer and self._writer.full:
            self._backlog.append(self._writer.seal())
            self._wait_for_recorder()
        if self._writer:
            self._writer.append(kept)
        self._number += 1
        if isinstance(event, events.EpisodeEnd):
            self.end()
        self._publisher.publish(events.FRAME_TOPIC if isinstance(event, events.Frame) else events.EVENT_TOPIC, parts)

    def end(self) -> None:
        """Let go of the episode's journal, so that the recorder finishes it."""
        writer, self._writer = self._writer, None
        if writer:
            self._backlog.append(writer.close())

    def _wait_for_recorder(self) -> None:
        deadline = time.monotonic() + BACKLOG_SECONDS
        while self._backlog_bytes() > BACKLOG_BYTES:
            if self._stopping.wait(0.05) or time.monotonic() > deadline:
                raise SimwireError(
                    f"no recorder has stored the last {BACKLOG_BYTES // 2**20} MiB of the journal in {self._journals}: "
                    "start one with `simwire record`, or find out why it is stuck"
                )

    def _backlog_bytes(self) -> int:
        sizes = {}
        for path in self._backlog:
            with suppress(FileNotFoundError):
                sizes[path] = path.stat().st_size
        self._backlog = list(sizes)
        return sum(sizes.values())


def _hashed(arrays: Mapping[str, Any]) -> dict[str, dict[str, str | None]]:
    """Pictures as the evidence states them, for a run that keeps no pixels: those then never reach the disk."""
    return {camera: {"pixels": pixel_hash(array), "png": None} for camera, array in arrays.items()}
