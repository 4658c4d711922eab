"""Bridges: Python policies that ask a model server for their actions. Importing this needs no optional package."""

import pkgutil
from typing import TYPE_CHECKING, Any

from simwire_bus._errors import UsageError
from simwire_bus._messages import Description
from simwire_client._bridges._address import SCHEMES, parse_address
from simwire_client._client import Client

if TYPE_CHECKING:
    from simwire_client._bridges._bridge import Bridge


def check_url(url: str) -> None:
    """Raise UsageError unless `url` is the address of one model server. Nothing is contacted."""
    parse_address(url)


def connect(url: str, **settings: Any) -> "Bridge":
    """The factory that the policy host loads: a bridge for its node's track, to a server that has just answered."""
    with Client() as client:
        node = client.describe()
    return open_bridge(url, settings, node)


def open_bridge(url: str, settings: dict[str, Any], node: Description) -> "Bridge":
    address = parse_address(url)
    try:
        from simwire_client._bridges._bridge import Bridge

        server = pkgutil.resolve_name(f"{__name__}.{SCHEMES[address.scheme].server}")
    except ModuleNotFoundError as error:
        raise UsageError(
            f"{address} needs the package {error.name}: run `pip install '.[bridges]'` in simwire's checkout"
        ) from error
    bridge = Bridge(server(address, settings, node))
    bridge.check()
    return bridge
