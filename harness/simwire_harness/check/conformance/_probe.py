"""A client that can send anything, and that checks every reply against its declaration."""

from typing import Any, cast

import msgspec
import zmq

from simwire_bus.errors import Code, Refusal
from simwire_bus.wire.codec import decode, encode
from simwire_bus.wire.limits import WIRE_VERSION
from simwire_bus.wire.messages import VERBS, Description, ErrorBody
from simwire_bus.wire.sockets import connect, new_socket
from simwire_client import NoReply
from simwire_harness.check.conformance._verdicts import RuleBroken, expect

Reply = dict[str, Any]


class Probe:
    """A bare connection to the node under test.

    It never resends by itself, since a node under test might run the request twice.
    """

    def __init__(self, endpoint: str, key: str, timeout: float) -> None:
        self.parts_received = 0
        self.timeout = timeout
        self.alone = True
        """False if someone else may be playing, who moves the node between two looks."""
        self._endpoint, self._key = endpoint, key
        self._socket = new_socket(zmq.REQ)
        connect(self._socket, endpoint)

    def close(self) -> None:
        self._socket.close()

    def parts(self, verb: str, **fields: Any) -> list[bytes]:
        return [bytes(part) for part in encode({"v": WIRE_VERSION, "verb": verb, "key": self._key, **fields})]

    def send(self, parts: list[bytes]) -> Reply:
        self._socket.send_multipart(parts)
        if not self._socket.poll(int(1000 * min(self.timeout, 1e6))):
            raise NoReply(f"no reply from {self._endpoint} in {self.timeout:g} s: is a node running there?")
        received = self._socket.recv_multipart()
        reply, self.parts_received = decode(received), len(received)
        expect(reply.get("v") == WIRE_VERSION and type(reply.get("ok")) is bool, "a reply lacks v or ok")
        if not reply["ok"]:
            _check_fields(reply.get("error"), ErrorBody)
        return reply

    def ask(self, verb: str, **fields: Any) -> Reply:
        reply = self.send(self.parts(verb, **fields))
        if not reply["ok"]:
            raise Refusal(reply["error"]["code"], f"{verb} was refused: {reply['error']['message']}")
        _check_fields(reply, VERBS[verb][1])
        return reply

    def describe(self) -> Description:
        return cast(Description, self.ask("describe"))

    def position(self) -> Reply:
        """The fields that the next call needs."""
        node = self.describe()
        return {"episode": node["episode"], "seq": node["next_seq"]}

    def call(self, verb: str, **fields: Any) -> Reply:
        return self.ask(verb, **self.position(), **fields)

    def refused(self, code: Code, parts: list[bytes]) -> None:
        """The request gets this code with its flags, and changes nothing unless the code ends the episode."""
        before, wanted = self.position(), Refusal(code, "")
        reply = self.send(parts)
        expect(not reply["ok"], f"a request was accepted that should get {code.value}")
        error = reply["error"]
        expect(error["code"] == code.value, f"a request got {error['code']} that should get {code.value}")
        expect((error["moved"], error["ended"]) == (wanted.moved, wanted.ended), f"{code.value} has wrong flags")
        if wanted.ended:
            expect(not self.describe()["active"], f"the episode goes on after {code.value}")
        elif self.alone:
            expect(self.position() == before, f"the node's episode or next_seq changed with {code.value}")


def _check_fields(value: object, declared: type) -> None:
    try:
        msgspec.convert(value, declared)
    except msgspec.ValidationError as error:
        raise RuleBroken(f"a reply does not fit the schema: {error}") from None
