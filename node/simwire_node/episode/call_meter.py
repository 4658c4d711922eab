"""What a policy reports of its calls, added up over an episode."""

import math
import statistics
from array import array
from typing import NamedTuple

from simwire_bus.errors import Code, Refusal
from simwire_bus.stored.records import Latency
from simwire_bus.wire.limits import (
    MAX_CHUNK,
    MAX_LOG_NAMES,
    MAX_MAP_LENGTH,
    MAX_NAME_LENGTH,
    MAX_SAFE_INTEGER,
    MAX_TEXT_LENGTH,
)
from simwire_bus.wire.messages import Call, Step


class PolicyTime(NamedTuple):
    """From a reply to the next call. Unless it is `known`, the call came at some earlier moment."""

    seconds: float
    known: bool = True


class CallMeter:
    """Adds up the latency and usage of an episode's policy calls.

    Usage and provider stay None unless the policy reports them: unknown is not zero.
    """

    def __init__(self) -> None:
        self.usage: dict[str, float] | None = None
        self.provider: str | None = None
        self._seconds = array("d")
        self._all_known = True
        self._logged: set[str] = set()

    def check(self, call: Call, most_seconds: float = math.inf) -> None:
        """Refuse a call whose reported latency, usage or log is out of bounds.

        `most_seconds` bounds a latency that would become controls, with no horizon to end them.
        """
        usage = call.usage or {}
        for amount in (call.latency_s or 0, *usage.values()):
            if not 0 <= amount <= MAX_SAFE_INTEGER:
                raise Refusal(Code.BAD_REQUEST, "latency_s and the amounts in usage must be from 0 to 2^53 - 1")
        if (call.latency_s or 0) > most_seconds:
            raise Refusal(Code.BAD_REQUEST, f"latency_s cannot be more than the episode's {most_seconds:.6g} s")
        if usage and (
            len(usage.keys() | (self.usage or {})) > MAX_MAP_LENGTH or max(map(len, usage)) > MAX_NAME_LENGTH
        ):
            raise Refusal(
                Code.BAD_REQUEST,
                f"an episode's usage may have {MAX_MAP_LENGTH} names of up to {MAX_NAME_LENGTH} characters",
            )
        if call.log and len(self._logged | call.log.keys()) > MAX_LOG_NAMES:
            raise Refusal(Code.BAD_REQUEST, f"the policy's log may have {MAX_LOG_NAMES} names in one episode")
        if isinstance(call, Step) and not 0 <= call.clipped <= MAX_CHUNK:
            raise Refusal(Code.BAD_REQUEST, f"clipped must be from 0 to {MAX_CHUNK}")

    def add(self, call: Call, wait: PolicyTime, at_least: float = 0.0) -> PolicyTime:
        """Count a call, and return its latency: the policy's own figure, or else how long the node waited."""
        self._logged.update(call.log or ())
        if call.usage is not None:
            self.usage = self.usage or {}
            for name, amount in call.usage.items():
                self.usage[name] = self.usage.get(name, 0) + amount
        if call.provider is not None:
            self.provider = call.provider[:MAX_TEXT_LENGTH]
        seconds, known = wait if call.latency_s is None else (call.latency_s, True)
        latency = PolicyTime(max(seconds, at_least), known)
        self._seconds.append(latency.seconds)
        self._all_known &= latency.known
        return latency

    def latency(self) -> Latency | None:
        """None unless every call's is known: the known ones alone would be the slow ones."""
        seconds = self._seconds if self._all_known else ()
        return Latency(len(seconds), math.fsum(seconds), statistics.median(seconds), max(seconds)) if seconds else None
