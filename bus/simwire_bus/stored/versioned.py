"""Reading and writing versioned JSON records."""

import codecs
from pathlib import Path
from typing import TypeVar

import msgspec

from simwire_bus.stored.credentials import Redactor, credentials_in
from simwire_bus.stored.files import write_whole
from simwire_bus.stored.format1 import completed
from simwire_bus.stored.records import FORMAT_VERSION
from simwire_bus.stored.sealing import Unreadable, read_plain, sealed

__all__ = ["MAX_RECORD_BYTES", "Unreadable", "read_record", "write_record"]

MAX_RECORD_BYTES = 128 * 2**20
T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format_version: int


def read_record(path: Path, kind: type[T], key: bytes | None = None, *, redacted: bool = True) -> T:
    """Earlier releases stored a policy's credentials. They are taken out here, so that nothing passes them on."""
    try:
        if path.stat().st_size > MAX_RECORD_BYTES or not path.is_file():
            raise Unreadable(f"{path} is not a file of at most {MAX_RECORD_BYTES // 2**20} MiB")
        data = read_plain(path, key).removeprefix(codecs.BOM_UTF8)
        version = msgspec.json.decode(data, type=_Versioned).format_version
        if version > (newest := getattr(kind, "FORMAT", FORMAT_VERSION)):
            raise Unreadable(f"{path} has format {version}, and this simwire reads up to {newest}: upgrade it")
        credentials = credentials_in(data) if redacted else None
        if version == newest and not credentials:
            return msgspec.json.decode(data, type=kind)  # which takes half the memory of going through dicts
        fields = msgspec.json.decode(data, type=dict)
        return msgspec.convert(completed(Redactor(credentials).record(fields) if credentials else fields), kind)
    except OSError as error:
        raise Unreadable(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
        raise Unreadable(f"{path} is damaged or cut short: {str(error)[:200]}") from None


def write_record(path: Path, record: object, *, exclusive: bool = False, key: bytes | None = None) -> None:
    """Write a record as JSON, whole or not at all. With a `key`, the file is sealed."""
    write_whole(path, sealed(msgspec.json.format(msgspec.json.encode(record)) + b"\n", key), exclusive=exclusive)
