"""ZeroMQ sockets with settings that neither pin memory nor hang an exit."""

import math
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import zmq

from simwire_bus.errors import UsageError
from simwire_bus.wire.codec import Part

Socket = zmq.Socket[bytes]
SUBSCRIBER_NAME = b"evaluator"
_HIGH_WATER_MARK = 64
_MORE, _NOBLOCK = int(zmq.SNDMORE), int(zmq.NOBLOCK)
_MOST_ASKED = 48
"""Frames in one answer to a Gap, which has to fit in the queue."""


class Sources(msgspec.Struct, frozen=True):
    """The nodes that a recorder listens to. `frames` is false if they keep no pictures."""

    events_endpoints: Sequence[str]
    token: str
    frames: bool


class Gap(msgspec.Struct, frozen=True):
    """What a recorder sends up the events socket: the numbers of the frames of an episode that it has missed."""

    episode: str
    numbers: Sequence[int]


def new_socket(kind: int, *, linger_ms: int = 0) -> Socket:
    socket: Socket = zmq.Context.instance().socket(kind)
    socket.linger = linger_ms
    socket.set_hwm(_HIGH_WATER_MARK)
    return socket


class Publisher:
    """An XPUB socket that sends nothing on a topic that nobody wants: even a dropped message costs a send."""

    def __init__(self, socket: Socket) -> None:
        self.socket = socket
        self.subscriptions: set[bytes] = set()
        self._wanted: dict[bytes, bool] = {}

    def hear_subscribers(self) -> list[Gap]:
        """Returns what recorders ask for. ZeroMQ tells of a prefix's first subscription, and of its last's end."""
        gaps = []
        while self.socket.poll(0):
            message = self.socket.recv()
            if message[:1] in (b"\0", b"\1"):
                (self.subscriptions.add if message[0] else self.subscriptions.discard)(message[1:])
                self._wanted.clear()
            else:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):
                    gaps.append(msgspec.json.decode(message, type=Gap))
        return gaps

    def is_wanted(self, topic: bytes) -> bool:
        if topic not in self._wanted:
            self._wanted[topic] = any(map(topic.startswith, self.subscriptions))
        return self._wanted[topic]

    def publish(self, topic: bytes, parts: Sequence[Part]) -> None:
        if self.is_wanted(topic):
            send(self.socket, [topic, *parts])


def connect(socket: Socket, endpoint: str) -> None:
    try:
        socket.connect(endpoint.strip())
    except zmq.ZMQError as error:
        socket.close()
        raise UsageError(
            f"cannot use the endpoint {endpoint!r} ({error.strerror}): write tcp://127.0.0.1:PORT or ipc://PATH"
        ) from None


def subscribe(endpoint: str, token: str, *topics: bytes) -> Socket:
    """Subscribe to a node's events. Each message is its topic, and then the parts of the event."""
    socket = new_socket(zmq.SUB)
    socket.plain_username = SUBSCRIBER_NAME
    socket.plain_password = token.encode()
    for topic in topics:
        socket.subscribe(topic)
    connect(socket, endpoint)
    return socket


def subscribe_to_all(sources: Sources, topics: Sequence[bytes], queued: int) -> Socket:
    """Subscribe to several nodes, on a socket that can also `ask_again`. `queued` messages of each may wait."""
    socket = new_socket(zmq.XSUB)
    socket.rcvhwm = queued
    socket.plain_username = SUBSCRIBER_NAME
    socket.plain_password = sources.token.encode()
    for topic in topics:
        socket.send(b"\1" + topic)
    for endpoint in sources.events_endpoints:
        connect(socket, endpoint)
    return socket


def ask_again(socket: Socket, gap: Gap) -> None:
    """Ask for the first frames of a gap. If the node is not listening, the request is dropped."""
    socket.send(msgspec.json.encode(Gap(gap.episode, gap.numbers[:_MOST_ASKED])), zmq.NOBLOCK)


def send(socket: Socket, parts: Sequence[Part]) -> None:
    """Send a message without copying its arrays, or raise zmq.Again. `send_multipart` takes three times as long."""
    for part in parts[:-1]:
        socket.send(part, _MORE | _NOBLOCK, type(part) is bytes)
    socket.send(parts[-1], _NOBLOCK, type(parts[-1]) is bytes)


def receive(socket: Socket, most_parts: float = math.inf, *, wait: bool = False) -> list[Part] | None:
    """The next message without copying it, or None. Parts past `most_parts` are thrown away.

    With `wait` it blocks for up to the socket's `rcvtimeo`, which takes fewer system calls than polling first.
    """
    try:
        frame = socket.recv(0 if wait else _NOBLOCK, copy=False)
    except zmq.Again:
        return None
    parts: list[Part] = [frame.buffer]
    while frame.more:
        frame = socket.recv(copy=False)
        if len(parts) < most_parts:
            parts.append(frame.buffer)
    return parts
