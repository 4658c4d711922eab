"""The recorder's side of the bus: the events and frames that it has heard, and has yet to store."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from queue import SimpleQueue

import msgspec

from simwire_bus.stored.events import AGAIN_TOPIC, EVENT_TOPIC, FRAME_TOPIC
from simwire_bus.stored.journal import Segment
from simwire_bus.wire.codec import Part
from simwire_bus.wire.publishing import Gap, Sources, ask_again, subscribe_to_all
from simwire_bus.wire.sockets import Socket, receive

_BYTES_A_NODE = 64 * 2**20
_QUEUED_EVENTS, _QUEUED_FRAMES = 10_000, 64
_PAUSE_SECONDS = 0.02
_RETRY_SECONDS = 0.5


class _Place(msgspec.Struct, frozen=True):
    episode: str
    number: int


class Subscriber:
    """The recorder's subscription.

    A thread takes the messages of one worker's nodes, in bursts, also while the recorder is busy.

    Past its limit it forgets the oldest, which the node has by then written beside the journal.
    """

    def __init__(self, sources: Sources) -> None:
        self._limit = _BYTES_A_NODE * len(sources.events_endpoints)
        self._heard: dict[_Place, list[Part]] = {}
        self._bytes = 0
        self._lock = threading.Lock()
        self._tried: dict[Segment, float] = {}
        self._gaps: SimpleQueue[Gap] = SimpleQueue()
        self._closing = threading.Event()
        with ExitStack() as opened:
            topics = [AGAIN_TOPIC, FRAME_TOPIC] if sources.frames else [AGAIN_TOPIC]
            self._events = opened.enter_context(subscribe_to_all(sources, [EVENT_TOPIC], _QUEUED_EVENTS))
            self._frames = opened.enter_context(subscribe_to_all(sources, topics, _QUEUED_FRAMES))
            self._sockets = opened.pop_all()
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    @property
    def is_closed(self) -> bool:
        return self._closing.is_set()

    def close(self) -> None:
        """Take what has arrived, and listen no more. What was heard stays."""
        self._closing.set()
        self._thread.join()

    def message(self, episode: str, number: int) -> list[Part] | None:
        return self._heard.get(_Place(episode, number))

    def whole(self, segment: Segment) -> list[list[Part]] | None:
        """The messages of a finished segment, unless there is a gap."""
        if segment.end is None:
            return None
        found = [self.message(segment.episode, number) for number in range(segment.first, segment.end)]
        return None if None in found else list(filter(None, found))

    def is_due(self, segment: Segment) -> bool:
        """Whether to try a segment now. One that had a gap waits a little, and so does another worker's."""
        now = time.monotonic()
        ours = segment not in self._tried and any(place.episode == segment.episode for place in self._places())
        if ours or self.is_closed or now > self._tried.setdefault(segment, now) + _RETRY_SECONDS:
            self._tried[segment] = now
            return True
        return self.whole(segment) is not None

    def ask_again(self, gap: Gap) -> None:
        self._gaps.put(gap)

    def keep_only(self, list_unstored: Callable[[], Iterable[Segment]]) -> None:
        """Forget what has been stored, by this recorder or by another. The journal is listed after the messages."""
        places, segments = self._places(), set(list_unstored())
        firsts = {each.episode: each.first for each in sorted(segments, key=lambda each: -each.first)}
        self._forget(place for place in places if place.number < firsts.get(place.episode, place.number + 1))
        self._tried = {segment: when for segment, when in self._tried.items() if segment in segments}

    def _places(self) -> list[_Place]:
        with self._lock:
            return list(self._heard)

    def _forget(self, places: Iterable[_Place]) -> None:
        with self._lock:
            self._bytes -= sum(len(part) for place in places for part in self._heard.pop(place, ()))

    def _listen(self) -> None:
        with self._sockets:
            while not self._closing.wait(_PAUSE_SECONDS):
                while not self._gaps.empty():
                    ask_again(self._frames, self._gaps.get())
                self._take(self._events)
                self._take(self._frames)
            self._take(self._events)
            self._take(self._frames)

    def _take(self, socket: Socket) -> None:
        decode = msgspec.msgpack.Decoder(_Place).decode
        while message := receive(socket):
            place, parts = decode(message[1]), message[1:]
            if len(parts) == 1:
                parts = [bytes(parts[0])]  # a view would pin ZeroMQ's whole buffer
            with self._lock:
                if self._heard.setdefault(place, parts) is parts:
                    self._bytes += sum(map(len, parts))
                while self._bytes > self._limit:
                    self._bytes -= sum(map(len, self._heard.pop(next(iter(self._heard)))))
