"""The rules of a client, checked by a relay that stands between it and a real node and makes things go wrong."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import zmq

from simwire_bus.errors import Code, Refusal
from simwire_bus.wire.codec import check_size, decode, decode_request, encode
from simwire_bus.wire.sockets import Socket, connect, new_socket
from simwire_harness.check.conformance._verdicts import RuleResult
from simwire_harness.process.children import Process, how_it_ended
from simwire_harness.process.harness_client import HarnessClient

LATE = "resends the same bytes when a reply is late, and discards the late reply"
LOST = "resends the same bytes when a reply is lost"
VALID = "sends only valid requests, in sequence, despite unknown fields in replies"
CUT = "goes on to the next episode when the node ends one between two calls"
FINISHES = "plays the whole schedule, and exits with status 0"
_CUT_EPISODE = 2
_CALLS = ("step", "observe", "restart", "stop", "abort")


@dataclass
class _Withheld:
    rule: str
    request: list[bytes]
    reply: list[bytes]
    """With its routing envelope."""


@dataclass
class Relay:
    """A proxy between a client and a node that injects faults.

    The first reset's reply is lost, the first call's is late, and the second episode is ended from outside.
    """

    client: HarnessClient
    front: Socket = field(default_factory=lambda: new_socket(zmq.ROUTER))
    _back: Socket = field(default_factory=lambda: new_socket(zmq.REQ))
    _results: dict[str, str] = field(default_factory=dict)
    """For each rule that has been decided, what broke it, or nothing."""
    _withheld: _Withheld | None = None
    _episodes: int = 0
    _cut: bool = False
    _told_done: bool = False
    _stepped: bool = False

    def __post_init__(self) -> None:
        self.front.bind("tcp://127.0.0.1:*")
        connect(self._back, self.client.endpoint)

    def close(self) -> None:
        self.front.close()
        self._back.close()

    def check(self, client: Process, timeout: float, watch: Callable[[], None]) -> Iterator[RuleResult]:
        deadline = time.monotonic() + timeout
        while client.poll() is None and time.monotonic() < deadline and not self._results.get(VALID):
            watch()
            if self.front.poll(50) and self._relay(self.front.recv_multipart(), watch):
                deadline = time.monotonic() + timeout
        end = f"it made no progress in {timeout:g} s (--timeout)"
        if client.poll() is not None:
            end = f"it {how_it_ended(client.returncode)}" + ("" if self._told_done else " before schedule_done")
        if self._withheld:
            self._results[self._withheld.rule] = f"it did not resend: {end}"
        if self._cut:
            self._results.setdefault(CUT, end)
        if self._told_done:
            self._results.setdefault(VALID, "")
        if not self._results.get(VALID):
            finished = self._told_done and client.returncode == 0
            idle = "" if self._stepped else "it never sent an action"
            self._results[FINISHES] = idle if finished else end
        for rule in (LOST, LATE, VALID, CUT, FINISHES):
            problem = self._results.get(rule)
            if problem is None:
                yield RuleResult("skipped", rule, "the client did not get that far")
            else:
                yield RuleResult("FAILED" if problem else "ok", rule, problem)

    def _relay(self, frames: list[bytes], watch: Callable[[], None]) -> bool:
        """Pass one request on. True if it took the schedule forward."""
        if b"" not in frames[:-1]:
            self._results[VALID] = "a request has no empty part before it: use a REQ socket"
            return False
        split = frames.index(b"") + 1
        envelope, request = frames[:split], frames[split:]
        try:
            check_size(request)  # the node would not answer one with a huge part
        except Refusal as refusal:
            self._results[VALID] = f"a request got {refusal.code}: {refusal}"
            return False
        verb, resent = _verb_of(request), self._settle(request)
        if verb in _CALLS and self._episodes == _CUT_EPISODE and (playing := self.client.status()["playing"]):
            self.client.end_episode(playing, "a conformance check", "infrastructure")
            self._cut = True
        self._back.send_multipart(request)
        while not self._back.poll(100):
            watch()
        parts = self._back.recv_multipart()
        reply = decode(parts)
        inline = len(parts) == 1
        answer = [*envelope, *map(bytes, encode({"from_a_later_version": {"a": [1]}, **reply}, inline=inline))]
        rule = LOST if verb == "reset" else LATE if verb in _CALLS else None
        if reply["ok"] and rule and rule not in self._results:
            self._withheld = _Withheld(rule, request, answer)
        else:
            self.front.send_multipart(answer)
        if not resent:
            self._judge(verb, reply)
        return bool(reply["ok"] and rule)

    def _settle(self, request: list[bytes]) -> bool:
        """Whether this is the resending that a withheld reply waits for."""
        withheld, self._withheld = self._withheld, None
        if withheld is None:
            return False
        same = request == withheld.request
        self._results[withheld.rule] = "" if same else "its next request had other bytes: encode once, and keep them"
        if withheld.rule == LATE:
            self.front.send_multipart(withheld.reply)
        return same

    def _judge(self, verb: str, reply: dict[str, Any]) -> None:
        code = None if reply["ok"] else reply["error"]["code"]
        self._stepped |= code is None and verb == "step"
        if code is None and verb == "reset":
            self._episodes = self.client.status()["started"]
            if self._cut:
                self._results[CUT] = ""
        elif code == Code.SCHEDULE_DONE:
            self._told_done = True
        elif code and not (code == Code.EPISODE_OVER and self._cut and CUT not in self._results):
            self._results[VALID] = f"{verb or 'a request'} got {code}: {reply['error']['message']}"


def _verb_of(request: list[bytes]) -> str:
    try:
        return str(decode_request(request).get("verb"))[:40]
    except Refusal:
        return ""
