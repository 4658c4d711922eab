"""Numbers each event, appends it to the episode's journal, and only then publishes it."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from simwire_bus.errors import explain
from simwire_bus.stored import events
from simwire_bus.stored.journal import JournalWriter, Picture, Record, Segment
from simwire_bus.stored.pixels import pixel_hash
from simwire_bus.stored.records import Claim
from simwire_bus.wire.codec import Encoder, Part
from simwire_bus.wire.limits import WIRE_VERSION
from simwire_bus.wire.publishing import Publisher
from simwire_node.episode._kept_frames import KeptFrames

SEGMENT_BYTES, SEGMENT_PIXEL_BYTES = 2 * 2**20, 16 * 2**20
"""A segment is handed to the recorder once its records, or the pictures that they name, are this large."""
PUBLISH_SECONDS = 0.02
_BURST = 24
"""Events are published when this many wait, or after PUBLISH_SECONDS. Two bursts fit in a subscriber's queue."""
_TEND_SECONDS = 0.05


class EventSink:
    """Where an episode's events go: in this form, straight to a function."""

    key: bytes | None = None
    """What a scored run's records are sealed with."""

    def __init__(self, emit: Callable[[events.Event], None]) -> None:
        self.emit = emit

    def begin(self, claim: Claim) -> None: ...

    def write(self) -> None:
        """Return when the events so far would survive a kill."""

    def sync(self) -> None:
        """Return when they would survive a loss of power."""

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

    def native(self, call: events.NativeCall, control: int, action: list[float] | None = None) -> "_Bracket":
        """Bracket a call into the simulator with its start and end events. The caller fills in the end."""
        return _Bracket(self, events.NativeStart(call, control, action))


class _Bracket:
    def __init__(self, sink: EventSink, start: events.NativeStart) -> None:
        self._sink, self._start, self._end = sink, start, events.NativeEnd(start.call, start.control)

    def __enter__(self) -> events.NativeEnd:
        self._sink.emit(self._start)
        return self._end

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is None:
            self._sink.emit(self._end)
        elif isinstance(error, Exception):
            self._sink.emit(events.NativeEnd(self._start.call, self._start.control, error=explain(error)))


class EventLog(EventSink):
    """A node's events, one episode after another. With no `journals` folder, they are only published.

    Each is encoded once. The journal is written before every call into the simulator, and before every reply, so a
    kill finds nothing waiting that matters. What is written is published between requests, several events at a time.
    """

    def __init__(
        self,
        publisher: Publisher,
        journals: Path | None,
        stopping: threading.Event,
        key: bytes | None = None,
        *,
        redrawable: bool = True,
    ) -> None:
        super().__init__(self._emit)
        self.key = key
        self._publisher, self._journals = publisher, journals
        self._kept = KeptFrames(journals, stopping, redrawable=redrawable) if journals else None
        self._writer: JournalWriter | None = None
        self._encode = Encoder().encode
        self._episode = ""
        self._number = 0
        self._keeps_pixels = True
        self._segment_pixels = 0
        self._unwritten: list[tuple[bytes, list[Part]]] = []
        self._unpublished: list[tuple[bytes, list[Part]]] = []
        self._published_at = self._tended_at = 0.0

    @property
    def has_unpublished(self) -> bool:
        return bool(self._unpublished)

    def check_room(self) -> None:
        """Raise unless an episode could be recorded now."""
        if self._kept:
            self._kept.check_room()

    def begin(self, claim: Claim) -> None:
        self._episode, self._number = claim.episode_id, 0
        if self._journals:
            self._writer = JournalWriter(self._journals / claim.folder, claim.episode_id, self.key)

    def write(self) -> None:
        if self._writer:
            self._writer.write()
        self._mark_written()

    def _mark_written(self) -> None:
        self._unpublished += self._unwritten
        self._unwritten.clear()
        if len(self._unpublished) >= 2 * _BURST:
            self._publish()

    def sync(self) -> None:
        self.write()
        if self._writer:
            self._writer.sync()

    def end(self) -> None:
        """Let go of the episode's journal, so that the recorder finishes it."""
        writer, self._writer = self._writer, None
        self._unwritten.clear()
        self._publish()
        if writer:
            self._hand_over(writer, writer.close)

    def tend(self) -> None:
        """The work between requests: publish, and let go of what the recorder has stored."""
        now = time.monotonic()
        if len(self._unpublished) >= _BURST or now > self._published_at + PUBLISH_SECONDS:
            self._publish()
        if self._kept and now > self._tended_at + _TEND_SECONDS:
            self._tended_at = now
            self._kept.tend()

    def send_again(self, episode: str, numbers: Iterable[int]) -> None:
        """Publish once more the frames that a recorder has missed."""
        for parts in self._kept.find(episode, numbers) if self._kept else ():
            self._publisher.publish(events.AGAIN_TOPIC, parts)

    def close(self) -> None:
        """Leave on disk the frames that are not yet stored."""
        self._publish()
        if self._kept:
            self._kept.close()

    def _emit(self, event: events.Event) -> None:
        if not (self._journals or self._publisher.subscriptions or self._unpublished):  # nobody would ever read it
            self._number += 1
            return
        kind = events.KIND_OF[type(event)]
        message = {"v": WIRE_VERSION, "kind": kind, "episode": self._episode, "number": self._number}
        parts = self._encode({**message, "time": time.time(), **vars(event)})
        if isinstance(event, events.NativeEnd):
            self._add(events.EVENT_TOPIC, parts, Record(parts), at_once=False)
        elif isinstance(event, events.Frame):
            self._add_frame(event, parts)
        elif isinstance(event, events.NativeStart):
            self._add(events.EVENT_TOPIC, parts, Record(parts), at_once=True)
            if event.call == "build":  # which may take seconds
                self._publish()
        elif isinstance(event, events.EpisodeEnd):
            self._add(events.EVENT_TOPIC, parts, Record(parts), at_once=True)
            self.sync()
            self.end()
        else:
            if isinstance(event, events.EpisodeStart):
                self._keeps_pixels = event.evidence != "actions"
            elif isinstance(event, (events.Decision, events.Geometry)):
                self._cut_full_segment()
            self._add(events.EVENT_TOPIC, parts, Record(parts), at_once=False)

    def _add_frame(self, frame: events.Frame, parts: list[Part]) -> None:
        """A frame is recorded after the reply that shows it, so its pictures are hashed while the policy thinks."""
        record = Record(parts)
        if self._writer and self._kept:
            self._cut_full_segment()
            arrays = (*frame.images.values(), *frame.depth.values())  # in the order of their parts
            pictures = [Picture(pixel_hash(array), array.nbytes) for array in arrays]
            record = Record([parts[0], *parts[1 + len(pictures) :]], pictures)
            if self._keeps_pixels:
                self._kept.keep(self._writer.segment, self._number, parts, pictures)
                self._segment_pixels += sum(picture.size for picture in pictures)
        self._add(events.FRAME_TOPIC, parts, record, at_once=True)
        if self._publisher.is_wanted(events.FRAME_TOPIC):
            self._publish()

    def _add(self, topic: bytes, parts: list[Part], record: Record, *, at_once: bool) -> None:
        """An event that cannot be written `at_once` never happened."""
        if self._writer:
            self._writer.add(record)
            if at_once:
                try:
                    self._writer.write()
                except BaseException:
                    self._writer.take_back()
                    raise
        self._number += 1
        if self._publisher.is_wanted(topic):
            self._unwritten.append((topic, parts))
        if at_once:
            self._mark_written()

    def _publish(self) -> None:
        for topic, parts in self._unpublished:
            self._publisher.publish(topic, parts)
        self._unpublished.clear()
        self._published_at = time.monotonic()

    def _cut_full_segment(self) -> None:
        writer = self._writer
        if writer and self._kept and (self._segment_pixels >= SEGMENT_PIXEL_BYTES or writer.size >= SEGMENT_BYTES):
            self.write()
            self._publish()
            self._hand_over(writer, writer.finish_segment)
            self._kept.wait_for_recorder()

    def _hand_over(self, writer: JournalWriter, finish: Callable[[], Segment]) -> None:
        segment, size, self._segment_pixels = writer.segment, writer.size, 0
        try:
            segment = finish()
        finally:
            if self._kept:
                self._kept.finish(segment, size)
