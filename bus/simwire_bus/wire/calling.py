"""What `simwire.evaluate` and the harness that it starts tell each other. Both are always of one release."""

import socket
import threading
from collections.abc import Iterator
from contextlib import suppress

import msgspec


class RunOrder(msgspec.Struct, tag=True):
    """Play a run with `eval`'s options, from this working directory. A `live` policy is played by the caller."""

    options: msgspec.Raw
    """The checked `Options`, as JSON."""
    folder: str
    live: bool
    under: list[str] | None = None
    """If given, play these conditions too and compare the runs, as `simwire robustness` does."""
    weights: str | None = None
    """A digest of a live policy's weights, if it has a state_dict."""


class CompareOrder(msgspec.Struct, tag=True):
    """Compare runs, as `simwire compare` does, from this working directory."""

    runs: list[str]
    labels: list[str]
    baseline: str | None
    along: str | None
    output_dir: str | None
    copy_videos: bool
    folder: str


class PlayOrder(msgspec.Struct, tag=True):
    """The caller's turn: play the live model on the nodes with these endpoints and actor keys, and answer Played."""

    nodes: list[tuple[str, str]]
    fresh: bool
    """Whether it must remember nothing of its earlier turns."""


class Played(msgspec.Struct, tag=True):
    failed: bool


class Debugging(msgspec.Struct, tag=True):
    """A person is at a debugger's prompt in the live model."""


class Note(msgspec.Struct, tag=True):
    text: str


class Count(msgspec.Struct, tag=True):
    ended: int
    successes: int
    scheduled: int


class RunEnded(msgspec.Struct, tag=True):
    """The answer to an Order: the folder of its summary or its page, or why there is none."""

    path: str | None = None
    complete: bool = False
    error: str | None = None
    bad_usage: bool = False


Order = RunOrder | CompareOrder
Message = Order | PlayOrder | Played | Debugging | Note | Count | RunEnded


class Channel:
    """Lines of JSON on a socket. Any thread may send. A peer that is gone shows only as the end of its messages."""

    def __init__(self, end: socket.socket) -> None:
        self._socket, self._sending = end, threading.Lock()
        end.settimeout(None)  # the caller's program may have set a default

    def send(self, message: Message) -> None:
        line = msgspec.json.encode(message) + b"\n"
        with self._sending, suppress(OSError):
            self._socket.sendall(line)

    def __iter__(self) -> Iterator[Message]:
        with suppress(OSError), self._socket.makefile("rb") as lines:
            yield from map(msgspec.json.Decoder(Message).decode, lines)

    def say_no_more(self) -> None:
        """Unlike closing, this reaches the peer even if a forked process has the socket too."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._socket.close()
