"""Connections to a model server. Every wait ends by a deadline, and every failure names the address."""

import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import msgpack
import zmq
from websockets.exceptions import ConnectionClosed, WebSocketException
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
_RETRY_S = 0.1
_LONGEST_WAIT_S = 1e6  # what poll's milliseconds can hold


class ServerError(SimwireError):
    """The model server is absent, silent or at fault."""


class ServerRefusal(ServerError):
    """The model server answered with an error of its own."""


class Link(ABC):
    """One connection at a time. Close it after any failure, or a late reply would pass for the next one.

    A server that infers on its event loop accepts a connection at once, and greets it only when another worker's
    inference is over. So `connect_timeout` covers just the accepting, and all else has until the deadline.
    """

    def __init__(self, address: Address, settings: BridgeSettings) -> None:
        self.address = address
        self._timeout = min(settings.timeout, _LONGEST_WAIT_S)
        self._connect_timeout = min(settings.connect_timeout, self._timeout)
        self._deadline = 0.0
        self._resources = ExitStack()

    def start_clock(self) -> None:
        """Allow `timeout` seconds for all that follows."""
        self._deadline = time.monotonic() + self._timeout

    @abstractmethod
    def open(self) -> None: ...

    def close(self) -> None:
        self._resources.close()

    def send(self, message: dict[str, Any], encoding: Encoding) -> None:
        self._send(msgpack.packb(message, default=encoding))

    def receive(self) -> Any:
        try:
            return unpack(self._receive())
        except ValueError as error:
            raise self.fault(f"sent a message that cannot be decoded ({error})") from None

    def fault(self, what: str) -> ServerError:
        return ServerError(f"the model server at {self.address} {what}")

    def refusal(self, reason: object) -> ServerRefusal:
        """Quote the end of the server's text, which is where a traceback names its cause."""
        quoted = str(reason).strip()[-_QUOTED_CHARACTERS:]
        return ServerRefusal(f"the model server at {self.address} reported an error: {quoted}")

    @abstractmethod
    def _send(self, data: bytes) -> None: ...

    @abstractmethod
    def _receive(self) -> bytes: ...

    def _left(self) -> float:
        return max(self._deadline - time.monotonic(), 0.001)

    def _absent(self, cause: object) -> ServerError:
        longer = max(200, 2 * self._connect_timeout)
        beyond = f" To wait over {self._timeout:g} s, also {how_to_wait_longer(self._timeout)}."
        return self.fault(
            f"accepted no connection in {self._connect_timeout:g} s ({cause}). Start it and check the address, or "
            f"wait for it to load with --policy-args '{{\"connect_timeout\": {longer:g}}}'."
            + beyond
            * (longer > self._timeout)
        )

    def _silent(self) -> ServerError:
        return self.fault(
            f"did not answer in {self._timeout:g} s. Check in its log that it is the kind of server that "
            f"{self.address.scheme}:// names, or {how_to_wait_longer(self._timeout)}."
        )

    def _gone(self, cause: object) -> ServerError:
        return self.fault(f"closed the connection ({cause}). See its log.")


class WebSocketLink(Link):
    """No keep-alive pings: a server that is compiling its model would not answer them."""

    def open(self) -> None:
        self._socket = self._resources.enter_context(self._accepted_socket())
        self._socket.settimeout(None)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        with self._explained():
            self._connection = self._resources.enter_context(
                connect(
                    f"ws://{self.address.host}:{self.address.port}",
                    sock=self._socket,
                    proxy=None,
                    compression=None,
                    ping_interval=None,
                    open_timeout=self._left(),
                    close_timeout=_RETRY_S,
                    max_size=MAX_REPLY_BYTES,
                )
            )

    def _accepted_socket(self) -> socket.socket:
        give_up = time.monotonic() + self._connect_timeout
        while True:
            try:
                wait = max(give_up - time.monotonic(), _RETRY_S)
                return socket.create_connection((self.address.host.strip("[]"), self.address.port), wait)
            except OSError as error:
                if time.monotonic() + _RETRY_S >= give_up:
                    raise self._absent(error.strerror or error) from None
            time.sleep(_RETRY_S)

    def _send(self, data: bytes) -> None:
        """`send` has no timeout, and blocks when the server stops reading."""
        watchdog = threading.Timer(self._left(), self._cut)
        watchdog.start()
        try:
            with self._explained():
                self._connection.send(data)
        finally:
            watchdog.cancel()

    def _receive(self) -> bytes:
        with self._explained():
            data = self._connection.recv(self._left())
        if isinstance(data, str):
            raise self.refusal(data)
        return data

    def _cut(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, WebSocketException) as error:
            self._cut()
            if isinstance(error, TimeoutError) or time.monotonic() >= self._deadline:
                raise self._silent() from None
            if isinstance(error, (ConnectionClosed, OSError)):
                raise self._gone(error) from None
            raise self.fault(f"is not a WebSocket server ({error}). Check the scheme and the port.") from None


class ZmqLink(Link):
    """A REQ socket, with a monitor because ZeroMQ itself hides whether anyone is there."""

    def open(self) -> None:
        self._socket = self._resources.enter_context(new_socket(zmq.REQ))
        self._socket.ipv6 = self.address.host.startswith("[")
        self._socket.maxmsgsize = MAX_REPLY_BYTES
        events = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
        self._monitor = self._resources.enter_context(self._socket.get_monitor_socket(events))
        self._resources.callback(self._socket.disable_monitor)
        try:
            self._socket.connect(f"tcp://{self.address.host}:{self.address.port}")
        except zmq.ZMQError as error:
            raise self.fault(f"has an address that ZeroMQ cannot use ({error.strerror})") from None
        give_up = time.monotonic() + self._connect_timeout
        while (wait := give_up - time.monotonic()) > 0 and self._monitor.poll(int(1000 * wait) + 1):
            if parse_monitor_message(self._monitor.recv_multipart())["event"] == zmq.EVENT_HANDSHAKE_SUCCEEDED:
                return
        raise self._absent("no ZeroMQ socket listens there")

    def _send(self, data: bytes) -> None:
        try:
            self._socket.send(data, zmq.NOBLOCK)
        except zmq.Again:
            raise self._gone("before a request") from None

    def _receive(self) -> bytes:
        poller = zmq.Poller()
        poller.register(self._socket, zmq.POLLIN)
        poller.register(self._monitor, zmq.POLLIN)
        while time.monotonic() < self._deadline:
            ready = dict(poller.poll(int(1000 * self._left()) + 1))
            with suppress(zmq.Again):
                return self._socket.recv(zmq.NOBLOCK)
            if self._monitor in ready:
                raise self._gone("before its reply")
        raise self._silent()
