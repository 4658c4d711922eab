"""The URL of a model server: SCHEME://HOST[:PORT]."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from simwire_bus.errors import UsageError


class Scheme(NamedTuple):
    """A kind of model server. `adapter` is the `module:class` that speaks its protocol."""

    adapter: str
    default_port: int
    batches: bool = False
    shared_memory: bool = False
    """Whether what the server may remember of an episode is one for all its connections."""


SCHEMES = {
    "openpi": Scheme("_openpi:OpenPi", 8000),
    "starvla": Scheme("_starvla:StarVla", 10095, batches=True),
    "groot": Scheme("_groot:Groot", 5555, batches=True, shared_memory=True),
    "vla-eval": Scheme("_vla_eval:VlaEval", 8000),
}
GROOT_TOKEN_VARIABLE = "SIMWIRE_GROOT_API_TOKEN"
STATELESS_ADVICE = 'If it remembers nothing from one request to the next, put "stateless": true in --policy-args.'
_LABEL = r"[\w-]{1,63}"
_HOST_AND_PORT = re.compile(rf"({_LABEL}(?:\.{_LABEL})*\.?|\[[0-9a-f:.]+\])(?::(\d{{1,5}}))?/?", re.ASCII)


@dataclass(frozen=True)
class Address:
    """Where a model server listens. An IPv6 `host` keeps its brackets."""

    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}"


def parse_address(url: str) -> Address:
    """Read a server's URL. A refusal does not repeat what follows the scheme, which may hold a secret."""
    scheme, separator, rest = url.strip().lower().partition("://")
    if not separator or scheme not in SCHEMES:
        known = ", ".join(f"{name}://" for name in SCHEMES)
        given = f", not {scheme}://" if separator else ""
        raise UsageError(f"a model server's URL starts with one of {known}{given}")
    default_port = SCHEMES[scheme].default_port
    match = _HOST_AND_PORT.fullmatch(rest)
    if match is None or not 0 < (port := int(match[2] or default_port)) < 2**16:
        raise UsageError(
            f"write the server's address as {scheme}://HOST:PORT, such as {scheme}://127.0.0.1:{default_port}, "
            "with a port from 1 to 65535 and no user, path or query. Settings go in --policy-args."
        )
    return Address(scheme, match[1], port)
