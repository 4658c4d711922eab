"""A bridge's hold on its model server: one connection, which is made anew when it is lost, and only to the same model.

Any failure closes the connection, so a late reply can never pass for the answer to a later request.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from simwire_client.bridges._dialect import Dialect
from simwire_client.bridges._links import ServerAway, ServerError
from simwire_client.bridges._records import metadata_text, provider_text
from simwire_client.bridges._turns import turn

_MOST_SENDS = 5
"""Of one request. It may be the very thing that brings the server down."""
_PAUSE_S = 0.2
_SAY_AWAY_AFTER_S = 1.0
_SAY_SILENT_AFTER_S = 15.0
_T = TypeVar("_T")


class ServerSession:
    def __init__(self, server: Dialect[Any]) -> None:
        self.provider = ""
        self._server, self._link = server, server.link
        self._connected = False
        self._in_episode = False
        """Whether the server has been told, on this connection, of an episode that it has not seen end."""
        self._metadata = ""
        self._given_up: ServerError | None = None

    def await_server(self, on_connecting: Callable[[], None] = lambda: None) -> None:
        """Return when the server has just answered. If it does not in time, it is never asked again."""
        self._link.start_clock()
        try:
            with self._saying_if_slow():
                if not self._answers():
                    self._persist(on_connecting, _MOST_SENDS)
        except ServerError as error:
            self._given_up = error
            raise

    def ask(self, exchange: Callable[[], _T], *, resend: bool = True) -> _T:
        """Run `exchange` on a connection, in this bridge's turn. With `resend`, run it again if that is lost."""
        self._link.start_clock()
        return self._persist(exchange, _MOST_SENDS if resend else 1)

    def begin(self, instruction: str, episode_index: int) -> None:
        """Within an exchange: tell the server of the episode, unless it knows."""
        if not self._in_episode:
            self._server.begin(instruction, episode_index)
            self._in_episode = True

    def end(self, feedback: dict[str, Any]) -> None:
        """The episode is over, whether or not the server is still there to hear of it."""
        if self._in_episode:
            self._in_episode = False
            self._link.start_clock()
            with suppress(ServerError), self._closed_on_failure():
                self._server.end(feedback)

    def close(self) -> None:
        self._connected = self._in_episode = False
        self._link.close()

    def _answers(self) -> bool:
        if self._connected:
            with suppress(ServerAway), self._closed_on_failure():
                self._server.probe()
        return self._connected

    def _persist(self, exchange: Callable[[], _T], sends: int) -> _T:
        if self._given_up:
            raise self._given_up
        link, say_at, said = self._link, None, False
        while True:
            try:
                with turn(link.address, self._server.settings.in_flight, link.left() / 2), self._closed_on_failure():
                    if not self._connected:
                        self._connect()
                    if said:
                        _say(f"The model server at {link.address} answers.")
                    sends, say_at, said = sends - 1, None, False
                    return exchange()
            except ServerAway as away:
                if not sends:
                    raise
                if link.patience() < 2 * _PAUSE_S:
                    raise link.absent(away.cause) from None
                say_at = say_at or time.monotonic() + _SAY_AWAY_AFTER_S
                if not said and (said := time.monotonic() >= say_at):
                    _say(f"Waiting up to {link.patience():.0f} s for the model server at {link.address} ({away.cause})")
            time.sleep(_PAUSE_S)

    def _connect(self) -> None:
        self._link.open()
        metadata = self._server.greet()
        if self._metadata not in ("", present := metadata_text(metadata)):
            self._given_up = self._link.fault(
                f"gave the metadata {self._metadata:.300}, and now gives {present:.300}. One score is one model's: "
                "serve the first again, or evaluate this one in a run of its own."
            )
            raise self._given_up
        self._metadata, self.provider = present, provider_text(self._server, metadata)
        self._connected = self._link.known = True

    @contextmanager
    def _closed_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _saying_if_slow(self) -> Iterator[None]:
        note = f"The model server at {self._link.address} has not answered yet. No attempt is claimed until it does."
        timer = threading.Timer(_SAY_SILENT_AFTER_S, _say, [note])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
