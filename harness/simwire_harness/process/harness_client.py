"""The harness's side of the wire: the client, holding the token."""

import os
from collections.abc import Callable
from typing import cast

import msgspec

from simwire_bus.errors import UsageError
from simwire_bus.stored.records import Attempt, PolicyIdentity, Source
from simwire_bus.wire.limits import TOKEN_VARIABLE
from simwire_bus.wire.messages import Abort, Close, GetStatus, HarnessView, Open, Playing, Status
from simwire_client import Client

_MAX_TOKEN_BYTES = 255
_FIRST_CONTACT_SECONDS = 10.0


class HarnessClient(Client):
    """A connection to a node with the harness's rights.

    `watch` is called while a reply is awaited, and may raise to give up.
    """

    def __init__(self, endpoint: str, token: str, watch: Callable[[], None] = lambda: None) -> None:
        super().__init__(endpoint, token)
        self.endpoint = endpoint.strip()
        self._watch = watch

    def view(self) -> HarnessView:
        """What only the token may know. As the first request to a node, it gives up soon."""
        patience, self._timeout = self._timeout, _FIRST_CONTACT_SECONDS
        try:
            description = self.describe()
        finally:
            self._timeout = patience
        if "evaluator" not in description:
            raise UsageError(f"{TOKEN_VARIABLE} holds an actor key, and this needs the harness's token")
        try:
            return msgspec.convert(description["evaluator"], HarnessView)
        except msgspec.ValidationError as error:
            raise UsageError(f"the node is of another version of simwire ({error}): start it with this one") from None

    def open(
        self,
        policy: PolicyIdentity | None = None,
        halt_after_errors: int | None = None,
        lease_s: float | None = None,
        *,
        credentials: tuple[str, ...] = (),
        ask_again: bool = True,
    ) -> str:
        """Begin a policy's session, and return its actor key."""
        request = Open(policy, halt_after_errors, lease_s, ask_again=ask_again, credentials=credentials)
        return str(self._request(request)["actor_key"])

    def status(self, *, untimed: bool = False) -> Status:
        return cast(Status, self._request(GetStatus(untimed=untimed or None)))

    def attempts(self) -> list[Attempt]:
        return msgspec.convert(self._request(GetStatus(attempts=True))["attempts"], list[Attempt])

    def end_episode(self, playing: Playing, reason: str, source: Source) -> None:
        self._request(Abort(episode=playing["episode"], seq=playing["next_seq"], reason=reason, source=source))

    def close_node(self) -> bool:
        """Shut the node down. True if the close was clean."""
        return bool(self._request(Close())["clean"])

    def _while_waiting(self) -> None:
        self._watch()


def look_at(endpoint: str) -> tuple[HarnessView, str]:
    with HarnessClient(endpoint, token := token_from_environment()) as client:
        return client.view(), token


def token_from_environment(default: str = "") -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or default
    if not token:
        raise UsageError(f"{TOKEN_VARIABLE} is not set: set it to the node's token, as `simwire serve` prints")
    if len(token.encode()) > _MAX_TOKEN_BYTES:
        raise UsageError(f"{TOKEN_VARIABLE} is longer than the limit of {_MAX_TOKEN_BYTES} bytes")
    return token
