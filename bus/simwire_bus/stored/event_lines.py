"""Reading a stored event log: a line of JSON for each event."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from simwire_bus.stored.credentials import Redactor, credentials_in
from simwire_bus.stored.events import EVENT_KINDS, Event
from simwire_bus.stored.layout import EVENTS
from simwire_bus.stored.sealing import open_plain
from simwire_bus.stored.versioned import Unreadable

MAX_EVENT_BYTES = 4 * 2**20


def read_events(path: Path, key: bytes | None = None) -> Iterator[tuple[int, Event]]:
    """Yield each event of an events.jsonl, with its number."""
    return ((number, event) for number, _, event in _read(path, key))


def events_in(folder: Path, key: bytes | None = None) -> Iterator[Event]:
    return (event for _, _, event in _read(folder / EVENTS, key))


def seconds_covered(folder: Path, key: bytes | None = None) -> float:
    """From the first event to the last."""
    times = [time for _, time, _ in _read(folder / EVENTS, key)]
    return max(times) - min(times) if times else 0.0


def _read(path: Path, key: bytes | None = None) -> Iterator[tuple[int, float, Event]]:
    """Parse the lines, less any credentials that an earlier release stored, as `read_record` does for the manifest."""
    credentials: set[str] = set()
    with open_plain(path, key) as file:
        for line_number, line in enumerate(iter(lambda: file.readline(MAX_EVENT_BYTES), b""), 1):
            try:
                fields = msgspec.json.decode(line, type=dict[str, Any])
                if "claim" in fields:
                    credentials = credentials_in(line)
                if credentials:
                    fields = Redactor(credentials).record(fields)
                number, time = msgspec.convert((fields["number"], fields.get("time", 0)), tuple[int, float])
                yield number, time, msgspec.convert(fields, EVENT_KINDS[fields["kind"]])
            except (msgspec.DecodeError, KeyError, TypeError, RecursionError, UnicodeDecodeError):
                raise Unreadable(f"line {line_number} of {path} is not an event") from None
