"""Who is asking, and for what. A request that does not pass here changes nothing."""

import hmac
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from simwire_bus.errors import Code, Refusal
from simwire_bus.stored.files import write_whole
from simwire_bus.wire.limits import ACTOR_KEY_VARIABLE, TOKEN_VARIABLE, WIRE_VERSION
from simwire_bus.wire.messages import EVALUATOR_VERBS, VERBS, Call


class AdmittedRequest(NamedTuple):
    """A request that has passed the gate."""

    request: object
    has_token: bool
    inline: bool


class Gate:
    """Checks each request's key and form.

    Holds the harness's token and the actor key. Only on a development node may the token act as well.
    """

    def __init__(self, token: str, actor_verbs: Sequence[str], *, dev: bool, key_file: Path | None = None) -> None:
        self._token = token.encode()
        self._actor_verbs = list(actor_verbs)
        self._token_verbs = [v for v in VERBS if v in EVALUATOR_VERBS or (dev and v in actor_verbs)]
        self._key_file = key_file
        self.new_actor_key()

    def new_actor_key(self) -> str:
        """Replace the key, so that nothing that an earlier policy sent can still run."""
        key = secrets.token_urlsafe(24)
        if self._key_file:
            self._key_file.parent.mkdir(parents=True, exist_ok=True)
            write_whole(self._key_file, f"{key}\n".encode(), mode=0o600)
        self._actor_key = key.encode()
        return key

    def is_token(self, given: bytes) -> bool:
        return hmac.compare_digest(given, self._token)

    def verbs(self, has_token: bool) -> list[str]:
        return self._token_verbs if has_token else self._actor_verbs

    def admit(self, message: dict[str, Any]) -> AdmittedRequest:
        version, verb, arrays = message.get("v"), message.get("verb"), message.get("arrays")
        if type(version) is not int or version != WIRE_VERSION:
            raise Refusal(Code.UNSUPPORTED_VERSION, f"this node speaks version {WIRE_VERSION}: send that integer as v")
        has_token = self._authenticate(message.get("key"))
        if not isinstance(verb, str) or verb not in VERBS:
            raise Refusal(Code.UNKNOWN_VERB, f"verb must be one of {', '.join(self.verbs(has_token))}")
        if verb not in self.verbs(has_token):
            raise Refusal(Code.FORBIDDEN, f"this key may not {verb}; it may {', '.join(self.verbs(has_token))}")
        if not (arrays is None or (isinstance(arrays, str) and arrays in ("parts", "inline"))):
            raise Refusal(Code.BAD_REQUEST, "arrays must be parts or inline")
        given = {name: value for name, value in message.items() if value is not None}
        if issubclass(VERBS[verb][0], Call) and "episode" not in given:  # as describe gives it while the node is idle
            given = {"episode": "", "seq": 0, **given}
        try:
            return AdmittedRequest(msgspec.convert(given, VERBS[verb][0]), has_token, arrays == "inline")
        except msgspec.ValidationError as error:
            raise Refusal(Code.BAD_REQUEST, f"a field of {verb} is wrong: {_without_input(str(error))}") from None

    def _authenticate(self, key: object) -> bool:
        given = key.encode() if isinstance(key, str) else b""
        has_token, actor = self.is_token(given), hmac.compare_digest(given, self._actor_key)
        if not (has_token or actor):
            raise Refusal(
                Code.UNAUTHENTICATED,
                f"wrong key or token: a policy sends {ACTOR_KEY_VARIABLE}, which changes with each launch and "
                f"session, and the harness sends the {TOKEN_VARIABLE} that the node was started with",
            )
        return has_token


def _without_input(problem: str) -> str:
    """msgspec's messages name types and fields, except that the one about a wrong choice quotes the input."""
    return f"not an allowed value - at {problem.rpartition(' - at ')[2]}" if problem.startswith("Invalid") else problem
