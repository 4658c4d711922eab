"""Connections to a model server. Every wait ends by a deadline, and every failure names the address."""

import socket
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import msgpack
import zmq
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.protocol import State
from websockets.sync.client import connect
from zmq.utils.monitor import parse_monitor_message

from simwire_bus.errors import SimwireError
from simwire_bus.wire.sockets import new_socket
from simwire_client.bridges._address import Address
from simwire_client.bridges._arrays import Encoding, unpack
from simwire_client.bridges._settings import BridgeSettings
from simwire_client.timeouts import how_to_wait_longer

MAX_REPLY_BYTES = 64 * 1024 * 1024
_QUOTED_CHARACTERS = 2000
_CLOSE_S = 0.1
_ACCEPT_S = 3.0
_KEEPALIVE_S = 10
"""The period of TCP's keepalive, which even a busy server's kernel answers. It shows a machine that has vanished."""
if sys.platform == "darwin":
    _TCP_KEEPIDLE = socket.TCP_KEEPALIVE
else:
    _TCP_KEEPIDLE = socket.TCP_KEEPIDLE
_LONGEST_WAIT_S = 1e6  # what poll's milliseconds can hold


class ServerError(SimwireError):
    """The model server is absent, silent or at fault."""


class ServerReportedError(ServerError):
    """The model server answered with an error of its own."""


class ServerDisconnected(ServerError):
    """There is no connection, or it was lost. Another try may do better."""

    def __init__(self, address: Address, cause: object) -> None:
        super().__init__(f"the model server at {address} closed the connection ({cause}). See its log.")
        self.cause = str(cause)


class Connection(ABC):
    """A connection to a model server, which must be closed after any failure, or a late reply would pass for the next.

    A server that infers on its event loop accepts a connection at once, and greets it only when another worker's
    inference is over. So `connect_timeout` ends no try that has been accepted: that has until the deadline.
    """

    def __init__(self, address: Address, settings: BridgeSettings) -> None:
        self.address = address
        self.has_answered = False
        """Whether the server has ever answered."""
        self._timeout = min(settings.timeout, _LONGEST_WAIT_S)
        self._connect_timeout = min(settings.connect_timeout or self._timeout, self._timeout)
        self._deadline = 0.0
        self._resources = ExitStack()

    def start_clock(self) -> None:
        """Allow `timeout` seconds for all that follows."""
        self._deadline = time.monotonic() + self._timeout

    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.001)

    def seconds_to_reconnect(self) -> float:
        """How much longer a server that is away is waited for."""
        return self.seconds_left() - (0 if self.has_answered else self._timeout - self._connect_timeout)

    @abstractmethod
    def open(self) -> None:
        """Try once to connect."""

    def probe(self) -> None:
        """Return when the server has answered. A transport with no way to ask leaves this to the adapter."""
        raise NotImplementedError

    def close(self) -> None:
        self._resources.close()

    def send(self, message: dict[str, Any], encoding: Encoding) -> None:
        self._send(msgpack.packb(message, default=encoding))

    def receive(self) -> Any:
        try:
            return unpack(self._receive())
        except ValueError as error:
            raise self.error(f"sent a message that cannot be decoded ({error})") from None

    def error(self, what: str) -> ServerError:
        return ServerError(f"the model server at {self.address} {what}")

    def reported_error(self, reason: object) -> ServerReportedError:
        """The server's own error. It quotes the end of the text, which is where a traceback names its cause."""
        quoted = str(reason).strip()[-_QUOTED_CHARACTERS:]
        return ServerReportedError(f"the model server at {self.address} reported an error: {quoted}")

    @abstractmethod
    def _send(self, data: bytes) -> None: ...

    @abstractmethod
    def _receive(self) -> bytes: ...

    def unreachable_error(self, cause: str) -> ServerError:
        longer = how_to_wait_longer(self._timeout)
        if self.has_answered:
            return self.error(
                f"went away, and was not back in {self._timeout:g} s ({cause}). See its log, or {longer}."
            )
        longer = 'raise "connect_timeout"' if self._connect_timeout < self._timeout else longer
        return self.error(
            f"accepted no connection in {self._connect_timeout:g} s ({cause}). Start it, and check the address and "
            f"that it is the kind of server that {self.address.scheme}:// names. To wait longer, {longer}."
        )

    def _seconds_to_accept(self) -> float:
        return min(max(self.seconds_to_reconnect(), _CLOSE_S), _ACCEPT_S)

    def _timeout_error(self) -> ServerError:
        return self.error(
            f"did not answer in {self._timeout:g} s. Check in its log that it is the kind of server that "
            f"{self.address.scheme}:// names, or {how_to_wait_longer(self._timeout)}."
        )


class WebSocketConnection(Connection):
    """A WebSocket. It pings only when asked to probe: a server that is compiling its model would not answer."""

    def open(self) -> None:
        try:
            accepted = socket.create_connection(
                (self.address.host.strip("[]"), self.address.port), self._seconds_to_accept()
            )
        except OSError as error:
            raise ServerDisconnected(self.address, error.strerror or error) from None
        self._socket = self._resources.enter_context(accepted)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
        for option in (_TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
            self._socket.setsockopt(socket.IPPROTO_TCP, option, _KEEPALIVE_S)
        self._socket.settimeout(None)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        with self._translating_errors():
            self._websocket = self._resources.enter_context(
                connect(
                    f"ws://{self.address.host}:{self.address.port}",
                    sock=self._socket,
                    proxy=None,
                    compression=None,
                    ping_interval=None,
                    open_timeout=self.seconds_left(),
                    close_timeout=_CLOSE_S,
                    max_size=MAX_REPLY_BYTES,
                )
            )

    def probe(self) -> None:
        with self._translating_errors():
            if not self._websocket.ping(ack_on_close=True).wait(self.seconds_left()):
                raise TimeoutError
            if self._websocket.protocol.state is not State.OPEN:
                raise ConnectionError("it did not answer a ping")

    def _send(self, data: bytes) -> None:
        """Send under a watchdog: `send` has no timeout, and blocks when the server stops reading."""
        watchdog = threading.Timer(self.seconds_left(), self._shut_down)
        watchdog.start()
        try:
            with self._translating_errors():
                self._websocket.send(data)
        finally:
            watchdog.cancel()

    def _receive(self) -> bytes:
        with self._translating_errors():
            data = self._websocket.recv(self.seconds_left())
        if isinstance(data, str):
            raise self.reported_error(data)
        return data

    def _shut_down(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, WebSocketException) as error:
            self._shut_down()
            if self.seconds_left() < _CLOSE_S:
                raise self._timeout_error() from None
            if isinstance(error, InvalidStatus) and error.response.status_code < 500 and not self.has_answered:
                raise self.error(f"is not a WebSocket server ({error}). Check the scheme and the port.") from None
            raise ServerDisconnected(
                self.address, error
            ) from None  # a busy server drops a handshake that it was late for


class ZmqConnection(Connection):
    """A REQ socket, with a monitor because ZeroMQ itself hides whether anyone is there."""

    def open(self) -> None:
        self._socket = self._resources.enter_context(new_socket(zmq.REQ))
        self._socket.ipv6 = self.address.host.startswith("[")
        self._socket.maxmsgsize = MAX_REPLY_BYTES
        self._socket.tcp_keepalive = 1
        self._socket.tcp_keepalive_idle = self._socket.tcp_keepalive_intvl = _KEEPALIVE_S
        events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        self._monitor = self._resources.enter_context(self._socket.get_monitor_socket(events))
        self._resources.callback(self._socket.disable_monitor)
        try:
            self._socket.connect(f"tcp://{self.address.host}:{self.address.port}")
        except zmq.ZMQError as error:
            raise self.error(f"has an address that ZeroMQ cannot use ({error.strerror})") from None
        give_up = time.monotonic() + self._seconds_to_accept()
        while (wait := give_up - time.monotonic()) > 0 and self._monitor.poll(int(1000 * wait) + 1):
            if parse_monitor_message(self._monitor.recv_multipart())["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                return
        raise ServerDisconnected(self.address, "no ZeroMQ socket listens there")

    def _send(self, data: bytes) -> None:
        if self._monitor.poll(0):  # ZeroMQ may have connected anew by itself, to a server that nobody has greeted
            raise ServerDisconnected(self.address, "since its last reply")
        try:
            self._socket.send(data, zmq.NOBLOCK)
        except zmq.Again:
            raise ServerDisconnected(self.address, "before a request") from None

    def _receive(self) -> bytes:
        poller = zmq.Poller()
        poller.register(self._socket, zmq.POLLIN)
        poller.register(self._monitor, zmq.POLLIN)
        while time.monotonic() < self._deadline:
            ready = dict(poller.poll(int(1000 * self.seconds_left()) + 1))
            with suppress(zmq.Again):
                return self._socket.recv(zmq.NOBLOCK)
            if self._monitor in ready:
                raise ServerDisconnected(self.address, "before its reply")
        raise self._timeout_error()
