"""A blocking client that resends safely: however often a request is sent, the node runs it at most once."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, cast

import numpy as np
import zmq

from simwire_bus.errors import Code, Refusal, SimwireError, UsageError, shortened
from simwire_bus.wire import messages
from simwire_bus.wire.actions import as_lists, unbatched
from simwire_bus.wire.codec import Encoder, Part, check_size, decode
from simwire_bus.wire.limits import ACTOR_KEY_VARIABLE, ENDPOINT_VARIABLE, MAX_TEXT_LENGTH, WIRE_VERSION
from simwire_bus.wire.log import checked_log
from simwire_bus.wire.sockets import connect, new_socket, receive, send

_LOOK_SECONDS = 0.1
_Self = TypeVar("_Self", bound="Client")


class NoReply(SimwireError):
    """The node did not answer in time. The request may or may not have run."""


class Client:
    """A connection to one node, for one thread.

    `endpoint` and `key` default to SIMWIRE_ENDPOINT and SIMWIRE_ACTOR_KEY. A request is sent again every
    `resend_after` seconds, and raises NoReply after `timeout` seconds. A refused request raises Refusal.
    """

    def __init__(
        self, endpoint: str | None = None, key: str | None = None, *, timeout: float = 600.0, resend_after: float = 5.0
    ) -> None:
        self._endpoint = given_or_set(endpoint, ENDPOINT_VARIABLE)
        self._key = given_or_set(key, ACTOR_KEY_VARIABLE)
        self._timeout = timeout
        self._resend_after = resend_after
        self._episode = ""
        self._seq = 0
        self._resend_at, self._unsent = 0.0, False
        self._socket = new_socket(zmq.REQ)
        self._socket.setsockopt(zmq.REQ_RELAXED, 1)
        self._socket.setsockopt(zmq.REQ_CORRELATE, 1)
        self._socket.rcvtimeo = max(int(1000 * min(_LOOK_SECONDS, timeout, resend_after)), 1)
        connect(self._socket, self._endpoint)
        self._encoder = Encoder()

    def describe(self) -> messages.Description:
        """The node's contracts and limits. Moves nothing."""
        return cast(messages.Description, self._request(messages.Describe()))

    def reset(self, *, task: str | None = None, seed: int | None = None, index: int | None = None) -> messages.Started:
        """Start the next scheduled episode or, on a development node, episode `index` of `task` under `seed`."""
        return self._begin_reset(task=task, seed=seed, index=index)()

    def episodes(self) -> Iterator[messages.Started]:
        """Start each scheduled episode in turn. End one before asking for the next."""
        while True:
            try:
                yield self.reset()
            except Refusal as refusal:
                if refusal.code != Code.SCHEDULE_DONE:
                    raise
                return

    def step(
        self,
        actions: Any,
        *,
        usage: Mapping[str, float] | None = None,
        provider: str | None = None,
        log: Mapping[str, Any] | None = None,
    ) -> messages.Progress:
        """Run one action or a chunk.

        `usage` is added to the episode's totals, and `provider` names the model. `log` has numbers, texts and small
        images by name, which are kept with this decision.
        """
        actions = unbatched(actions)
        if not isinstance(actions, np.ndarray):  # each array in a list would be a part of its own
            actions = as_lists(actions)
        return self._call(messages.Step, actions=actions, usage=usage, provider=provider, log=checked_log(log))

    def observe(self) -> messages.Progress:
        """Look without acting, on a track that allows it."""
        return self._call(messages.Observe)

    def restart(self) -> messages.Progress:
        """Go back to the episode's initial state, on a track that allows it."""
        return self._call(messages.Restart)

    def stop(self) -> messages.Progress:
        """End the episode as it stands."""
        return self._call(messages.Stop)

    def abort(self, reason: str) -> messages.Progress:
        """End the episode as a policy error, which is neither a success nor a failure to solve.

        A client that has started no episode ends the one that another process left running.
        """
        if not self._episode and (node := self.describe())["episode"]:
            self._episode, self._seq = node["episode"], node["next_seq"]
        return self._call(messages.Abort, reason=shortened(str(reason), MAX_TEXT_LENGTH))

    def close(self) -> None:
        """Drop the connection. The node and its episode go on."""
        self._socket.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin_reset(self, **fields: Any) -> Callable[[], messages.Started]:
        """Send a reset, and return what waits for its reply."""
        parts = self._send(messages.Reset(self.describe()["episode"], **fields))

        def finish() -> messages.Started:
            started = cast(messages.Started, self._reply_to(parts))
            self._episode, self._seq = started["episode"], started["next_seq"]
            return started

        return finish

    def _call(self, kind: type[messages.Call], **fields: Any) -> messages.Progress:
        return self._begin_call(kind, **fields)()

    def _begin_call(self, kind: type[messages.Call], **fields: Any) -> Callable[[], messages.Progress]:
        """Send a call, and return what waits for its reply. In between, one thread can send to other nodes."""
        parts = self._send(kind(episode=self._episode, seq=self._seq, **fields))

        def finish() -> messages.Progress:
            progress = cast(messages.Progress, self._reply_to(parts))
            self._seq = progress["next_seq"]
            return progress

        return finish

    def _request(self, request: object) -> dict[str, Any]:
        return self._reply_to(self._send(request))

    def _send(self, request: object) -> list[Part]:
        fields = {name: value for name, value in vars(request).items() if value is not None}
        message = {"v": WIRE_VERSION, "verb": messages.VERB_OF[type(request)], "key": self._key, **fields}
        parts: list[Part] = list(map(bytes, self._encoder.encode(message)))
        check_size(parts)  # here too, since the node cannot answer a request with a huge part
        self._send_copy(parts)
        return parts

    def _send_copy(self, parts: list[Part]) -> None:
        self._resend_at = time.monotonic() + self._resend_after
        try:
            send(self._socket, parts)
        except zmq.Again:  # earlier copies still fill the queue
            self._unsent = True
        else:
            self._unsent = False

    def _reply_to(self, parts: list[Part]) -> dict[str, Any]:
        reply = self._exchange(parts)
        if not reply.get("ok"):
            raise Refusal(reply["error"]["code"], reply["error"]["message"])
        if "raw" in (seen := reply.get("observation", ())):
            seen["raw"] = _with_tuples(seen["raw"])
        return reply

    def _exchange(self, parts: list[Part]) -> dict[str, Any]:
        """Wait for the reply to parts that have been sent once."""
        deadline = time.monotonic() + self._timeout
        while time.monotonic() < deadline:
            if self._unsent:  # a REQ socket then refuses to receive
                time.sleep(min(_LOOK_SECONDS, self._resend_after))
            elif reply := receive(self._socket, wait=True):
                return decode(reply)
            self._while_waiting()
            if self._resend_at <= time.monotonic() < deadline:
                self._send_copy(parts)
        raise NoReply(f"no reply from {self._endpoint} in {self._timeout:g} s: is `simwire serve` running there?")

    def _while_waiting(self) -> None:
        """A chance for a subclass to give up early, by raising."""


def _with_tuples(raw: Any) -> Any:
    """An env's own observation, whose tuples travel as lists."""
    if isinstance(raw, dict):
        return {key: _with_tuples(value) for key, value in raw.items()}
    return tuple(map(_with_tuples, raw)) if isinstance(raw, list) else raw


def given_or_set(value: str | None, variable: str) -> str:
    value = (value or os.environ.get(variable, "")).strip()
    if not value:
        raise UsageError(f"{variable} is not set: run this under `simwire eval`, or set it as `simwire serve` prints")
    return value
