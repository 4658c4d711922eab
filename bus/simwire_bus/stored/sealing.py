"""Sealed files: how a scored run keeps what its track withholds from a policy that searches the disk.

A sealed file is `_MAGIC`, a nonce, a check of the key, and then its bytes XORed with BLAKE3's keystream. The key lies
beside the ledger, and no reader looks for it. This guards against searching, and not against a hostile process of the
same user, which could read the key.
"""

import io
import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from blake3 import blake3

from simwire_bus.errors import SimwireError
from simwire_bus.stored.files import draft_of, sync, write_whole

_MAGIC = b"simwire sealed 1\n"
_KEY_FILE = "key"
_KEY_BYTES, _NONCE_BYTES, _CHECK_BYTES = 32, 16, 8
_HEADER_BYTES = len(_MAGIC) + _NONCE_BYTES + _CHECK_BYTES


class Unreadable(SimwireError):
    """A stored record is missing, damaged, sealed or of a newer format."""


class Sealed(Unreadable):
    """A file is sealed, and the reader has not its key."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is sealed while its scored run plays. If that was killed, `simwire record DIR` unseals it, with "
            "the SIMWIRE_HOME that the run had"
        )


class Seal:
    """The cipher of one sealed file: a keystream that is combined with its bytes."""

    def __init__(self, key: bytes, nonce: bytes | None = None) -> None:
        nonce = nonce or secrets.token_bytes(_NONCE_BYTES)
        self._stream = blake3(nonce, key=key)
        self.header = _MAGIC + nonce + self._stream.digest(_CHECK_BYTES)

    def apply(self, data: bytes | memoryview, offset: int) -> bytes:
        """Seal or unseal the bytes that begin at this offset of the plain file."""
        stream = self._stream.digest(len(data), seek=_CHECK_BYTES + offset)
        return (np.frombuffer(data, np.uint8) ^ np.frombuffer(stream, np.uint8)).tobytes()


def read_key(ledger: Path) -> bytes | None:
    try:
        key = (ledger / _KEY_FILE).read_bytes()
    except (FileNotFoundError, PermissionError):  # the run is another home's, or another user's
        return None
    if len(key) != _KEY_BYTES:
        raise Unreadable(f"{ledger / _KEY_FILE} is damaged. If no run of this ledger is sealed, delete it")
    return key


def make_key(ledger: Path) -> bytes:
    """The ledger's key, which only its owner can read. Of several processes that make it at once, the first wins."""
    if key := read_key(ledger):
        return key
    ledger.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(prefix=".", dir=ledger)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(secrets.token_bytes(_KEY_BYTES))
        sync(Path(name))
        with suppress(FileExistsError):
            os.link(name, ledger / _KEY_FILE)
    finally:
        Path(name).unlink()
    sync(ledger)
    return (ledger / _KEY_FILE).read_bytes()


def sealed_chunks(chunks: Iterable[bytes], key: bytes | None) -> Iterator[bytes]:
    """What to write for a file of these chunks. With no key it stays plain."""
    if key is None:
        yield from chunks
        return
    seal, offset = Seal(key), 0
    yield seal.header
    for chunk in chunks:
        yield seal.apply(chunk, offset)
        offset += len(chunk)


def sealed(data: bytes, key: bytes | None) -> bytes:
    return b"".join(sealed_chunks([data], key))


def is_sealed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def read_plain(path: Path, key: bytes | None) -> bytes:
    """The content of a file that may be sealed."""
    data = path.read_bytes()
    if not data.startswith(_MAGIC):
        return data
    if len(data) <= _HEADER_BYTES:
        return b""
    seal = key and Seal(key, data[len(_MAGIC) :][:_NONCE_BYTES])
    if not seal or not data.startswith(seal.header):
        raise Sealed(path)
    return seal.apply(memoryview(data)[_HEADER_BYTES:], 0)


def open_plain(path: Path, key: bytes | None) -> BinaryIO:
    """Open a file that may be sealed, or be unsealed at this very moment."""
    file = path.open("rb")
    if file.read(len(_MAGIC)) != _MAGIC:
        file.seek(0)
        return file
    file.close()
    return io.BytesIO(read_plain(path, key))


def seal_in_place(path: Path, key: bytes) -> None:
    draft_of(path).unlink(missing_ok=True)  # a killed `unseal_in_place` leaves a plain one
    if not is_sealed(path):
        write_whole(path, sealed(path.read_bytes(), key))


def unseal_in_place(path: Path, key: bytes | None) -> None:
    if is_sealed(path):
        write_whole(path, read_plain(path, key))
