"""The node's sockets and its loop."""

import os
import secrets
import stat
import sys
import threading
import time
from collections.abc import Container
from contextlib import ExitStack, suppress
from pathlib import Path

import zmq

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.files import try_lock
from simwire_bus.wire.limits import MAX_PART_BYTES, MAX_REQUEST_PARTS
from simwire_bus.wire.publishing import Publisher
from simwire_bus.wire.sockets import Socket, new_socket, receive, send
from simwire_node.episode.event_log import PUBLISH_SECONDS, EventLog
from simwire_node.serve._dispatch import Node
from simwire_node.serve._gate import Gate

_POLL_MS = 100
_PUBLISH_MS = round(1000 * PUBLISH_SECONDS)
_LINGER_MS = 500
_ZAP_ENDPOINT = "inproc://zeromq.zap.01"


class Sockets:
    """A node's REP and PUB sockets.

    Binds loopback TCP, or two sockets in a private folder. Another host comes through SSH forwarding.
    The `local_` endpoints lead to the same sockets by a quicker way, for simwire's own processes on this machine.
    """

    def __init__(self, cleanup: ExitStack, port: int, ipc: Path | None) -> None:
        self._zap = cleanup.enter_context(new_socket(zmq.REP))
        self._zap.bind(_ZAP_ENDPOINT)
        self._requests = cleanup.enter_context(new_socket(zmq.REP, linger_ms=_LINGER_MS))
        self._requests.maxmsgsize = MAX_PART_BYTES
        self._requests.rcvtimeo = _PUBLISH_MS
        self._requests.rcvhwm = 1  # the rest of what a peer has sent waits on its side
        self.publisher = Publisher(events := cleanup.enter_context(new_socket(zmq.XPUB, linger_ms=_LINGER_MS)))
        events.plain_server = True
        events.maxmsgsize = 4096
        addresses = _ipc_addresses(cleanup, ipc) if ipc else [f"tcp://127.0.0.1:{port or '*'}", "tcp://127.0.0.1:*"]
        self.endpoint = _bind(self._requests, addresses[0])
        self.events_endpoint = _bind(events, addresses[1])
        self.local_endpoint = self.endpoint if ipc else _bind_local(self._requests)
        self.local_events_endpoint = self.events_endpoint if ipc else _bind_local(events)

    def run(self, node: Node, gate: Gate, log: EventLog, stopping: threading.Event) -> None:
        """While requests keep coming, it waits for the next alone, and looks at the other sockets now and then."""
        poller, look_at = zmq.Poller(), 0.0
        for socket in (self._requests, self._zap, self.publisher.socket):
            poller.register(socket, zmq.POLLIN)
        while not (node.closed or stopping.is_set()):
            if not (busy := time.monotonic() < look_at):
                ready = dict(poller.poll(_PUBLISH_MS if log.has_unpublished else _POLL_MS))
                self._hear_subscribers(ready, gate, log)
                if list(ready) == [self._requests]:
                    look_at = time.monotonic() + PUBLISH_SECONDS
            if parts := receive(self._requests, MAX_REQUEST_PARTS + 1, wait=busy):
                reply = node.answer(parts)
                if node.closed:
                    log.close()  # the harness may stop the recorder as soon as it has the reply
                send(self._requests, reply)
            node.catch_up()
            log.tend()
            if node.catch_up_unheard and not self._requests.poll(0):
                node.heard_silence()

    def tend_events(self, gate: Gate, log: EventLog, stopping: threading.Event) -> bool:
        """Serve subscribers for a moment, while a request is held. False if the node is stopping."""
        log.tend()
        ready, _, _ = zmq.select([self._zap, self.publisher.socket], [], [], _POLL_MS / 1000)
        self._hear_subscribers(ready, gate, log)
        return not stopping.is_set()

    def _hear_subscribers(self, ready: Container[object], gate: Gate, log: EventLog) -> None:
        if self._zap in ready:
            self._admit_subscriber(gate)
        if self.publisher.socket in ready:
            for gap in self.publisher.hear_subscribers():
                log.send_again(gap.episode, gap.numbers)

    def _admit_subscriber(self, gate: Gate) -> None:
        """Events carry reward and success, so subscribing takes the token as a PLAIN password (ZeroMQ RFC 27)."""
        version, request_id, *_, password = self._zap.recv_multipart()
        status = b"200" if gate.is_token(password) else b"400"
        self._zap.send_multipart([version, request_id, status, b"", b"", b""])


def _bind(socket: Socket, address: str) -> str:
    try:
        socket.bind(address)
    except zmq.ZMQError as error:
        advice = ": choose another --port, or 0 for any free one" if error.errno == zmq.EADDRINUSE else ""
        raise SimwireError(f"cannot listen on {address} ({error.strerror}){advice}") from None
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


def _bind_local(socket: Socket) -> str:
    """Bind an abstract Unix socket too, where there are such. It is as open as loopback TCP, and leaves no file."""
    if sys.platform == "linux":
        with suppress(zmq.ZMQError):
            socket.bind(f"ipc://@simwire-{secrets.token_hex(12)}")
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


def _ipc_addresses(cleanup: ExitStack, folder: Path) -> list[str]:
    """ZeroMQ would steal the path from a live node, or delete a file that is there, so the folder is checked first."""
    paths = [folder / "requests", folder / "events"]
    if len(os.fsencode(paths[0])) > zmq.IPC_PATH_MAX_LEN:
        raise UsageError(f"{paths[0]} is too long for a socket ({zmq.IPC_PATH_MAX_LEN} bytes): use a shorter --ipc")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if stat.S_IMODE(folder.stat().st_mode) & 0o077:
        raise UsageError(f"other users can enter {folder}: chmod 700 it, or name a new folder")
    lock = try_lock(folder / "lock")
    if lock is None:
        raise SimwireError(f"another node is listening in {folder}: use another --ipc")
    cleanup.callback((folder / "lock").unlink, missing_ok=True)  # after it is closed
    cleanup.enter_context(lock)
    for path in paths:
        if path.exists() and not path.is_socket():
            raise UsageError(f"{path} exists and is not a socket: use another --ipc")
    for path in paths:
        cleanup.callback(path.unlink, missing_ok=True)
    return [f"ipc://{path}" for path in paths]
