"""What the harness tells a policy's host as it starts it. Both are always of one version."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import closing

import msgspec

from simwire_bus.wire.channel import Channel


class HostConfig(msgspec.Struct, frozen=True):
    """Load a policy and play it. `arguments` are the keywords of `factory`, as JSON, and may hold credentials."""

    factory: str
    arguments: str = "{}"
    seeded: bool = False
    pdb: bool = False
    timeout: float | None = None
    """How long the harness waits for a decision."""
    batch: list[tuple[str, str]] = []
    """With --batch, each env's endpoint and actor key. The usual two variables then name the first env."""
    endpoint: str | None = None
    """Without --batch, a quicker way to the node that the variable names."""


def start_host(
    config: HostConfig, python: str, start: Callable[..., subprocess.Popen[bytes]]
) -> subprocess.Popen[bytes]:
    """Start a policy host in `python`, and send it its config.

    `start` is called as Popen is. The config goes by a channel, since any user can read a command line.
    """
    channel, process = Channel[None].to_child("simwire_client._host:main", python, None, start)
    with closing(channel):
        channel.send(config)
    return process


def received_config() -> HostConfig:
    with closing(Channel[HostConfig].to_parent(HostConfig)) as channel:
        return channel.receive() or sys.exit("the harness ended before it named a policy")
