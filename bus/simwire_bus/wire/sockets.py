"""ZeroMQ sockets with settings that neither pin memory nor hang an exit."""

import math
from collections.abc import Sequence

import zmq

from simwire_bus.errors import UsageError
from simwire_bus.wire.codec import Part

Socket = zmq.Socket[bytes]
SUBSCRIBER_NAME = b"evaluator"
_HIGH_WATER_MARK = 64
_MORE, _NOBLOCK = int(zmq.SNDMORE), int(zmq.NOBLOCK)


def new_socket(kind: int, *, linger_ms: int = 0) -> Socket:
    socket: Socket = zmq.Context.instance().socket(kind)
    socket.linger = linger_ms
    socket.set_hwm(_HIGH_WATER_MARK)
    return socket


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
