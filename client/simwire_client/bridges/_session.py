"""A bridge's session with its model server: one connection, made anew when it is lost, but only to the same model.

Any failure closes the connection, so a late reply can never pass for the answer to a later request.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from simwire_client.bridges._adapter import ServerAdapter
from simwire_client.bridges._connections import ServerDisconnected, ServerError
from simwire_client.bridges._provider import metadata_text, provider_text
from simwire_client.bridges._queue import queue_slot

_MOST_SENDS = 5
"""How often one request is sent at most. It may be the very thing that brings the server down."""
_PAUSE_S = 0.2
_SAY_AWAY_AFTER_S = 1.0
_SAY_SILENT_AFTER_S = 15.0
_T = TypeVar("_T")


class ServerSession:
    """Connects, retries and tells the server of episodes, so that the bridge only has to ask."""

    def __init__(self, server: ServerAdapter[Any]) -> None:
        self._provider, self._warnings_stated = "", 0
        self._handshake: dict[str, Any] = {}
        self._server, self._connection = server, server.connection
        self._connected = False
        self._in_episode = False
        """Whether the server has been told, on this connection, of an episode that it has not seen end."""
        self._metadata = ""
        self._fatal_error: ServerError | None = None

    @property
    def provider(self) -> str:
        """The provider text, which is made anew only after a handshake or a new warning."""
        if not self._provider or self._warnings_stated != len(self._server.warnings):
            self._provider = provider_text(self._server, self._handshake)
            self._warnings_stated = len(self._server.warnings)
        return self._provider

    def await_server(self, on_connecting: Callable[[], None] = lambda: None) -> None:
        """Return when the server has just answered. If it does not in time, it is never asked again."""
        self._connection.start_clock()
        try:
            with self._saying_if_slow():
                if not self._answers():
                    self._retrying(on_connecting, _MOST_SENDS)
        except ServerError as error:
            self._fatal_error = error
            raise

    def ask(self, exchange: Callable[[], _T], *, resend: bool = True) -> _T:
        """Run `exchange` on a connection, in this bridge's turn. With `resend`, run it again if that is lost."""
        self._connection.start_clock()
        return self._retrying(exchange, _MOST_SENDS if resend else 1)

    def begin(self, instruction: str, episode_index: int) -> None:
        """Within an exchange: tell the server of the episode, unless it knows."""
        if not self._in_episode:
            self._server.begin(instruction, episode_index)
            self._in_episode = True

    def end(self, feedback: dict[str, Any]) -> None:
        """Tell the server that the episode is over, if it is still there to hear of it."""
        if self._in_episode:
            self._in_episode = False
            self._connection.start_clock()
            with suppress(ServerError), self._closed_on_failure():
                self._server.end(feedback)

    def close(self) -> None:
        self._connected = self._in_episode = False
        self._connection.close()

    def _answers(self) -> bool:
        if self._connected:
            with suppress(ServerDisconnected), self._closed_on_failure():
                self._server.probe()
        return self._connected

    def _retrying(self, exchange: Callable[[], _T], sends: int) -> _T:
        if self._fatal_error:
            raise self._fatal_error
        connection, say_at, said = self._connection, None, False
        while True:
            try:
                with (
                    queue_slot(connection.address, self._server.settings.in_flight, connection.seconds_left() / 2),
                    self._closed_on_failure(),
                ):
                    if not self._connected:
                        self._connect()
                    if said:
                        _say(f"The model server at {connection.address} answers.")
                    sends, say_at, said = sends - 1, None, False
                    return exchange()
            except ServerDisconnected as away:
                if not sends:
                    raise
                if connection.seconds_to_reconnect() < 2 * _PAUSE_S:
                    raise connection.unreachable_error(away.cause) from None
                say_at = say_at or time.monotonic() + _SAY_AWAY_AFTER_S
                if not said and (said := time.monotonic() >= say_at):
                    _say(
                        f"Waiting up to {connection.seconds_to_reconnect():.0f} s for the model server at "
                        f"{connection.address} ({away.cause})"
                    )
            time.sleep(_PAUSE_S)

    def _connect(self) -> None:
        self._connection.open()
        metadata = self._server.handshake()
        if self._metadata not in ("", present := metadata_text(metadata)):
            self._fatal_error = self._connection.error(
                f"gave the metadata {self._metadata:.300}, and now gives {present:.300}. One score is one model's: "
                "serve the first again, or evaluate this one in a run of its own."
            )
            raise self._fatal_error
        self._metadata, self._handshake, self._provider = present, metadata, ""
        self._connected = self._connection.has_answered = True

    @contextmanager
    def _closed_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _saying_if_slow(self) -> Iterator[None]:
        note = (
            f"The model server at {self._connection.address} has not answered yet. No attempt is claimed until it does."
        )
        timer = threading.Timer(_SAY_SILENT_AFTER_S, _say, [note])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
