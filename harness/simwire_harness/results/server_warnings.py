"""The warnings of a run's bridges, which each episode's provider text carries."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from simwire_bus.stored.summary.schema import Row

_MOST_WARNINGS = 20


class _BridgeProvider(msgspec.Struct):
    server: str
    warnings: list[str]


def server_warnings(rows: Iterable[Row]) -> list[str]:
    """List the bridges' warnings, each once, in the order of the episodes.

    Any other policy's provider is free text, and has none.
    """
    found: dict[str, None] = {}
    for provider in dict.fromkeys(row.provider for row in rows if row.provider):
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            found |= dict.fromkeys(msgspec.json.decode(provider, type=_BridgeProvider).warnings)
    return list(found)[:_MOST_WARNINGS]
