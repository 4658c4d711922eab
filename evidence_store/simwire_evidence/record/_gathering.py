"""Gathering a segment's events with their pixels: from the bus and, where that had a gap, from the journal."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from blake3 import blake3

from simwire_bus.errors import Refusal
from simwire_bus.stored.events import EpisodeStart
from simwire_bus.stored.journal import JournalDamaged, Picture, Record, Segment, read_segment
from simwire_bus.wire.codec import Part, decode
from simwire_evidence.record._subscriber import Subscriber

Message = dict[str, Any]
_encode = msgspec.json.Encoder(enc_hook=lambda array: array.tolist()).encode


@dataclass
class GatheredSegment:
    """A segment's events, with the pixels that were found for them.

    `missing` has the number of each frame event with a picture whose pixels are nowhere to be found.
    """

    records: Sequence[Record]
    damage: list[str] = field(default_factory=list)
    pixels: dict[str, Part] = field(default_factory=dict)
    missing: list[int] = field(default_factory=list)

    def start(self) -> EpisodeStart | None:
        """The episode's start event, if it is the first of these."""
        with suppress(Refusal, msgspec.ValidationError):
            if self.records and (first := decode(self.records[0].parts)).get("kind") == "episode_start":
                return msgspec.json.decode(as_line(first), type=EpisodeStart)
        return None

    def messages(self, segment: Segment) -> Iterator[tuple[Message, Sequence[Picture]]]:
        """Each event, with the journal's hashes of its pictures. Where pixels are missing, others stand in."""
        try:
            for record in self.records:
                pixels = [self.pixels.get(each.digest) or _stand_in(segment, each) for each in record.pictures]
                yield decode(record.whole(pixels)), record.pictures
        except Refusal as damage:
            self.damage.append(str(damage))


def as_line(event: Message) -> bytes:
    return _encode(event) + b"\n"


def gather(segment: Segment, key: bytes | None, subscriber: Subscriber | None) -> GatheredSegment:
    if subscriber and (heard := subscriber.whole(segment)):
        return GatheredSegment([Record(parts) for parts in heard])
    records, damage = list[Record](), []
    try:
        records.extend(read_segment(segment.path, key))
    except JournalDamaged as error:
        damage.append(str(error))
    found = GatheredSegment(records, damage)
    for number, record in enumerate(records, segment.first):
        if record.pictures and subscriber and (parts := subscriber.message(segment.episode, number)):
            found.pixels |= {each.digest: pixels for each, pixels in zip(record.pictures, parts[1:], strict=False)}
    for number, record in enumerate(records, segment.first):
        for picture in record.pictures:
            _take_from_disk(segment, picture, found.pixels)
        if any(picture.digest not in found.pixels for picture in record.pictures):
            found.missing.append(number)
    return found


def stand_in_file(segment: Segment, digest: str) -> Path:
    """Of a picture that was drawn again, and came out otherwise."""
    return segment.beside(f"{digest}.stand-in")


def _take_from_disk(segment: Segment, picture: Picture, found: dict[str, Part]) -> None:
    if picture.digest not in found:
        with suppress(FileNotFoundError):
            if blake3(pixels := segment.pixels_file(picture.digest).read_bytes()).hexdigest() == picture.digest:
                found[picture.digest] = pixels


def _stand_in(segment: Segment, picture: Picture) -> bytes:
    """What a replay drew in its place, or else black."""
    with suppress(FileNotFoundError):
        if len(pixels := stand_in_file(segment, picture.digest).read_bytes()) == picture.size:
            return pixels
    return bytes(picture.size)
