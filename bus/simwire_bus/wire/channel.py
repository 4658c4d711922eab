"""How one of simwire's processes talks to a child of the same release: typed messages on a socket between the two."""

import os
import select
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from simwire_bus.errors import SimwireError, UsageError, explain
from simwire_bus.processes import python_command

Incoming = TypeVar("Incoming")
Job = TypeVar("Job")
_LENGTH = struct.Struct("<Q")


class Channel(Generic[Incoming]):
    """A message is its length and its msgpack, and may hold paths and arrays. Any thread may send.

    A peer that is gone shows only as the end of its messages.
    """

    def __init__(self, end: socket.socket, incoming: Any) -> None:
        self._socket, self._sending = end, threading.Lock()
        self._decoder = msgspec.msgpack.Decoder(incoming, dec_hook=lambda kind, text: kind(text), ext_hook=_array)
        end.settimeout(None)  # the caller's program may have set a default

    @classmethod
    def to_child(
        cls, main: str, python: str, incoming: Any, start: Callable[..., subprocess.Popen[bytes]]
    ) -> tuple["Channel[Incoming]", subprocess.Popen[bytes]]:
        """Start `main`, a `module:function` that calls `to_parent`. `start` is called as Popen is."""
        (channel,), process = cls.several_to_child(main, python, incoming, start, 1)
        return channel, process

    @classmethod
    def several_to_child(
        cls, main: str, python: str, incoming: Any, start: Callable[..., subprocess.Popen[bytes]], count: int
    ) -> tuple[list["Channel[Incoming]"], subprocess.Popen[bytes]]:
        """The child has an argument for each, and gets them in this order from as many calls of `to_parent`."""
        pairs = [socket.socketpair() for _ in range(count)]
        with ExitStack() as given:
            theirs = [given.enter_context(end).fileno() for _, end in reversed(pairs)]
            process = start(python_command(main, *map(str, theirs), python=python), pass_fds=theirs)
        return [cls(ours, incoming) for ours, _ in pairs], process

    @classmethod
    def to_parent(cls, incoming: Any) -> "Channel[Incoming]":
        """It leaves no argument behind, since a policy's module may parse the command line."""
        os.set_inheritable(descriptor := int(sys.argv.pop()), False)
        return cls(socket.socket(fileno=descriptor), incoming)

    def send(self, message: object) -> None:
        data = msgspec.msgpack.encode(message, enc_hook=_plain)
        with self._sending, suppress(OSError):
            self._socket.sendall(_LENGTH.pack(len(data)))
            self._socket.sendall(data)

    def receive(self) -> Incoming | None:
        """The next message, or None once the peer has ended."""
        try:
            (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
            message: Incoming = self._decoder.decode(self._read(length))
        except (OSError, EOFError):
            return None
        return message

    def __iter__(self) -> Iterator[Incoming]:
        while (message := self.receive()) is not None:
            yield message

    def ready(self, seconds: float) -> bool:
        """Whether a message, or the end of them, arrives within this time."""
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        return bool(poll.poll(seconds * 1000))

    def say_no_more(self) -> None:
        """Unlike closing, this reaches the peer even if a forked process has the socket too."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._socket.close()

    def _read(self, length: int) -> bytearray:
        rest = memoryview(data := bytearray(length))
        while rest:
            if not (count := self._socket.recv_into(rest)):
                raise EOFError
            rest = rest[count:]
        return data


class JobEnded(msgspec.Struct, tag=True):
    """The last of a job's replies. After an error, the child exits."""

    error: str | None = None
    bad_usage: bool = False
    exit_status: int | None = None
    """Of a forked child that has exited, as the one that forked it tells."""


def answer_jobs(kind: Any, work: Callable[[Job, Callable[[Any], None]], None]) -> int:
    """The loop of a child that does jobs, each with a function for its replies. All it prints goes to stderr."""
    channel = Channel[Job].to_parent(kind)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return do_jobs(channel, channel, work)


def do_jobs(jobs: Iterable[Job], channel: Channel[Job], work: Callable[[Job, Callable[[Any], None]], None]) -> int:
    """Returns the exit status."""
    for job in jobs:
        try:
            work(job, channel.send)
        except (SimwireError, OSError) as error:
            channel.send(JobEnded(explain(error), isinstance(error, UsageError)))
            return 1
        channel.send(JobEnded())
    return 0


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        return msgspec.msgpack.Ext(0, msgspec.msgpack.encode((value.dtype.str, value.shape, value.tobytes())))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Path):
        return str(value)
    raise TypeError(f"a message cannot hold a {type(value).__name__}")


def _array(_code: int, data: memoryview) -> Any:
    dtype, shape, values = msgspec.msgpack.decode(data, type=tuple[str, list[int], bytearray])
    return np.frombuffer(values, dtype).reshape(shape)
