"""What a rule comes to, and how that is printed."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from simwire_bus.errors import SimwireError
from simwire_harness.console import say

_STYLES = {"ok": None, "FAILED": "red", "skipped": "yellow"}


class RuleBroken(SimwireError):
    """A rule does not hold."""


class RuleResult(NamedTuple):
    status: Literal["ok", "FAILED", "skipped"]
    rule: str
    why: str = ""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise RuleBroken(otherwise)


def report(verdicts: Iterable[RuleResult]) -> int:
    """Print each verdict as it comes, and return the exit status."""
    counts: Counter[str] = Counter()
    for status, rule, why in verdicts:
        counts[status] += 1
        say(f"{status:8}{rule}{': ' if why else ''}{why}", _STYLES[status])
    say(f"{counts['ok']} passed, {counts['FAILED']} failed, {counts['skipped']} skipped")
    return int(counts["FAILED"] > 0)
