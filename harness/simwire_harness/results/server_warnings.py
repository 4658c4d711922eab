"""The warnings of a run's bridges, which each episode's provider text carries."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec

from simwire_bus.stored.summary.schema import Row

_MOST_WARNINGS = 20


class _BridgeProvider(msgspec.Struct):
    server: str
    warnings: list[str]
    wanted_seed: int | None = None


def server_warnings(rows: Iterable[Row], seed: int) -> list[str]:
    """List the bridges' warnings, each once, in the order of the episodes.

    Any other policy's provider is free text, and has none. `seed` is the run's, which no bridge is told.
    """
    found: dict[str, None] = {}
    for provider in dict.fromkeys(row.provider for row in rows if row.provider):
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            bridge = msgspec.json.decode(provider, type=_BridgeProvider)
            found |= dict.fromkeys(bridge.warnings)
            if bridge.wanted_seed not in (None, seed):
                asks = f"the model server at {bridge.server} asks for the seed {bridge.wanted_seed}"
                found[f"{asks}, and the run has {seed}. For its own evaluator's episodes, pass that as --seed."] = None
    return list(found)[:_MOST_WARNINGS]
