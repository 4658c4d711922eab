"""Both ends of the events socket between a node and its recorder, which may ask for what it has missed."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
import zmq

from simwire_bus.wire.codec import Part
from simwire_bus.wire.sockets import SUBSCRIBER_NAME, Socket, connect, new_socket, send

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
