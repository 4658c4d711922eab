"""Bridges: Python policies that ask a model server for their actions. Importing this needs no optional package."""

import atexit
import json
import pkgutil
import sys
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from simwire_bus.errors import SimwireError, UsageError, install_command
from simwire_bus.wire.messages import Description
from simwire_client.bridges._address import SCHEMES, STATELESS_ADVICE, parse_address
from simwire_client.client import Client

if TYPE_CHECKING:
    from simwire_client.bridges._bridge import Bridge


def check_url(url: str, *, batched: bool = False) -> None:
    """Raise UsageError unless `url` is the address of one model server. Nothing is contacted."""
    scheme = parse_address(url).scheme
    if batched and not SCHEMES[scheme].batches:
        raise UsageError(f"{scheme}:// takes one observation a request: use --workers in place of --batch")


def check_sharing(servers: Mapping[str, Mapping[str, Any]], workers: int) -> None:
    """Raise UsageError if workers would share a server's memory. `servers` has the settings by URL."""
    urls = list(servers)
    for url, count in Counter(urls[worker % len(urls)] for worker in range(workers) if urls).items():
        address = parse_address(url)
        if count > 1 and SCHEMES[address.scheme].shared_memory and not servers[url].get("stateless"):
            raise UsageError(
                f"the model server at {address} may remember earlier requests, and would mix up the episodes of "
                f"{count} workers. {STATELESS_ADVICE} Otherwise give --policy a URL for each worker."
            )


def connect(url: str, **settings: Any) -> "Bridge":
    """The factory that the policy host loads: a bridge for its node's track, to a server that has just answered."""
    with Client() as client:
        node = client.describe()
    bridge = open_bridge(url, settings, node)
    atexit.register(bridge.close)  # or the server would log a broken connection
    return bridge


def print_provider() -> int:
    """A process that prints a bridge's provider text, after a handshake and no inference.

    Its arguments are the URL, the settings as JSON, and as JSON the parts of a node's description that a bridge reads.
    """
    url, settings, node = sys.argv[1:]
    try:
        print(_new_bridge(url, json.loads(settings), json.loads(node)).provider_after_handshake())
    except SimwireError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def open_bridge(url: str, settings: dict[str, Any], node: Description) -> "Bridge":
    """A bridge for this node's track, to a server that has answered and taken the settings."""
    bridge = _new_bridge(url, settings, node)
    bridge.check()
    return bridge


def _new_bridge(url: str, settings: dict[str, Any], node: Description) -> "Bridge":
    address = parse_address(url)
    try:
        from simwire_client.bridges._bridge import Bridge

        server = pkgutil.resolve_name(f"{__name__}.{SCHEMES[address.scheme].adapter}")
    except ModuleNotFoundError as error:
        raise UsageError(
            f"{address} needs the package {error.name}: in simwire's checkout, run {install_command('.[bridges]')}"
        ) from error
    return Bridge(server(address, settings, node))
