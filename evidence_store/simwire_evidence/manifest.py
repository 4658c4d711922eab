"""An episode's manifest, which is written last, and reading a run directory that anyone may have made."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from blake3 import blake3

from simwire_bus.errors import UsageError
from simwire_bus.stored.events import EVENT_KINDS, EpisodeStart, Event
from simwire_bus.stored.layout import EVENTS, MANIFEST, RunDirectory, entries
from simwire_bus.stored.records import Counters, Result
from simwire_bus.stored.run import Run
from simwire_bus.stored.versioned import Unreadable, read_record

MAX_EVENT_BYTES = 4 * 2**20
Digest = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
FileName = Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.-]{0,99}\Z")]


@dataclass(frozen=True)
class Manifest:
    """The evidence is complete if there are no `problems`. `counters` are counted from the events themselves."""

    format_version: int
    start: EpisodeStart | None
    result: Result | None
    counters: Counters
    problems: list[str]
    files: dict[FileName, Digest]
    """The BLAKE3 hash of each file beside the manifest."""
    videos: dict[FileName, int]
    """The number of frames in each video."""

    @property
    def has_outcome(self) -> bool:
        return self.result is not None and self.result.success is not None


def read_run(directory: RunDirectory) -> Run:
    if not directory.run_file.exists():
        hint = "name the folder that `simwire eval` printed"
        if directory.root.is_file():
            beside = RunDirectory(directory.root.parent)
            hint = f"name its folder, {beside.root}" if beside.run_file.exists() else "unzip it first"
        raise UsageError(f"{directory.root} is not a simwire run: it has no run.json; {hint}")
    return read_record(directory.run_file, Run)


def episode_folders(directory: RunDirectory) -> list[Path]:
    return [path for path in entries(directory.episodes) if path.is_dir()]


def read_manifest(directory: RunDirectory, folder: Path) -> Manifest:
    return read_record(inside(directory, folder / MANIFEST), Manifest)


def read_events(path: Path) -> Iterator[tuple[int, Event]]:
    """Each event of a stored log, with its number."""
    with path.open("rb") as file:
        for line_number, line in enumerate(iter(lambda: file.readline(MAX_EVENT_BYTES), b""), 1):
            try:
                fields = msgspec.json.decode(line, type=dict[str, Any])
                yield msgspec.convert(fields["number"], int), msgspec.convert(fields, EVENT_KINDS[fields["kind"]])
            except (msgspec.DecodeError, KeyError, TypeError, RecursionError, UnicodeDecodeError):
                raise Unreadable(f"line {line_number} of {path} is not an event") from None


def events_in(folder: Path) -> Iterator[Event]:
    return (event for _, event in read_events(folder / EVENTS))


def inside(directory: RunDirectory, path: Path) -> Path:
    """`path`, if it is a plain file within the run. Neither a stored name nor a link may lead outside."""
    if not path.resolve().is_relative_to(directory.root.resolve()):
        raise Unreadable(f"{path} leads outside the run")
    if not path.is_file():
        raise Unreadable(f"{path} is missing")
    return path


def file_hash(path: Path) -> str:
    return blake3().update_mmap(path).hexdigest()
