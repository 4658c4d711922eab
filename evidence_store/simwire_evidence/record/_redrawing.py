"""Drawing again, by replay, the frames that a kill took from both the node and the recorder."""

import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from simwire_bus.stored.events import EpisodeStart, Frame
from simwire_bus.stored.journal import Segment
from simwire_bus.stored.layout import EVENTS
from simwire_bus.stored.pixels import pixel_hash
from simwire_bus.stored.sealing import read_plain
from simwire_evidence.images import ImageHashes
from simwire_evidence.record._gathering import as_line, gather, stand_in_file
from simwire_evidence.record._pieces import piece, pieces_in

Replay = Callable[[EpisodeStart, Path], Generator[tuple[Frame, Frame], None, None]]
"""Plays again the episode whose event log is in a folder, and yields each recorded frame with the one that it drew."""


def draw_again(start: EpisodeStart, segments: Sequence[Segment], key: bytes | None, replay: Replay) -> None:
    """Put the missing pictures beside their segments. One that has not its recorded hash is only a stand-in."""
    wanted: dict[int, Segment] = {}
    with tempfile.TemporaryDirectory(prefix="simwire-") as folder:
        with Path(folder, EVENTS).open("wb") as log:
            log.writelines(_lines(segments, key, wanted))
        with closing(replay(start, Path(folder))) as frames:
            for recorded, drawn in frames:
                if segment := wanted.pop(recorded.index, None):
                    _save(segment, recorded, drawn)
                if not wanted:
                    break


def _lines(segments: Sequence[Segment], key: bytes | None, wanted: dict[int, Segment]) -> Iterator[bytes]:
    """The whole episode's log. `wanted` is filled with the index and the segment of each frame that is missing."""
    for path in pieces_in(segments[0].path.parent).get(EVENTS, []):
        if path < piece(segments[0], EVENTS):
            yield read_plain(path, key)
    for segment in segments:
        gathered = gather(segment, key, None)
        for event, pictures in gathered.messages(segment):
            if event["kind"] == "frame":
                digests = iter(picture.digest for picture in pictures)
                for kind in ("images", "depth"):
                    event[kind] = {camera: ImageHashes(next(digests), None) for camera in event[kind]}
                if event["number"] in gathered.missing:
                    wanted[event["index"]] = segment
            yield as_line(event)


def _save(segment: Segment, recorded: Frame, drawn: Frame) -> None:
    for stated, arrays in ((recorded.images, drawn.images), (recorded.depth, drawn.depth)):
        for camera in stated.keys() & arrays.keys():
            digest, pixels = stated[camera]["pixels"], np.ascontiguousarray(arrays[camera]).tobytes()
            if pixel_hash(arrays[camera]) == digest:
                segment.save_pixels(digest, pixels)
            else:
                stand_in_file(segment, digest).write_bytes(pixels)
