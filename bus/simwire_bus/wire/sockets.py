"""ZeroMQ sockets with settings that neither pin memory nor hang an exit."""

import math
from collections.abc import Sequence

import zmq

from simwire_bus.errors import UsageError
from simwire_bus.wire.codec import Part

Socket = zmq.Socket[bytes]
SUBSCRIBER_NAME = b"evaluator"
_HIGH_WATER_MARK = 64


def new_socket(kind: int, *, linger_ms: int = 0) -> Socket:
    socket: Socket = zmq.Context.instance().socket(kind)
    socket.linger = linger_ms
    socket.set_hwm(_HIGH_WATER_MARK)
    return socket


class Publisher:
    """An XPUB socket that sends nothing on a topic that nobody wants: even a dropped message costs a send."""

    def __init__(self, socket: Socket) -> None:
        self.socket = socket
        self._prefixes: set[bytes] = set()

    def hear_subscribers(self) -> None:
        """ZeroMQ tells of the first subscription to each prefix, and of the end of the last."""
        while self.socket.poll(0):
            message = self.socket.recv()
            if message[:1] in (b"\0", b"\1"):
                (self._prefixes.add if message[0] else self._prefixes.discard)(message[1:])

    def publish(self, topic: bytes, parts: Sequence[Part]) -> None:
        if any(map(topic.startswith, self._prefixes)):
            self.socket.send_multipart([topic, *parts], copy=False)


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


def receive(socket: Socket, most_parts: float = math.inf) -> list[Part] | None:
    """The next message without copying it, or None. Parts past `most_parts` are thrown away.

    It never blocks: a socket can poll as readable and have nothing.
    """
    try:
        frame = socket.recv(zmq.NOBLOCK, copy=False)
    except zmq.Again:
        return None
    parts: list[Part] = [frame.buffer]
    while frame.more:
        frame = socket.recv(copy=False)
        if len(parts) < most_parts:
            parts.append(frame.buffer)
    return parts
