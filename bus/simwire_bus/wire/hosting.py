"""What the harness tells a policy's host as it starts it. Both are always of one version."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec


class HostOrder(msgspec.Struct, frozen=True):
    """Load a policy and play it. `arguments` are the keywords of `factory`, as JSON, and may hold credentials."""

    factory: str
    arguments: str = "{}"
    seeded: bool = False
    pdb: bool = False
    timeout: float | None = None
    """How long the harness waits for a decision."""
    batch: list[tuple[str, str]] = []
    """With --batch, each env's endpoint and actor key. The usual two variables then name the first env."""


@contextmanager
def handed_over(order: HostOrder) -> Iterator[int]:
    """A file descriptor for the host to inherit. Its file has no name, whereas any user can read a command line."""
    with tempfile.TemporaryFile() as file:
        file.write(msgspec.json.encode(order))
        file.seek(0)
        yield file.fileno()


def received(descriptor: int) -> HostOrder:
    with os.fdopen(descriptor, "rb") as file:
        return msgspec.json.decode(file.read(), type=HostOrder)
