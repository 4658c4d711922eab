"""The frames of a stored episode."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from simwire_bus.stored.event_lines import events_in
from simwire_bus.stored.events import Frame
from simwire_evidence.images import ImageHashes


def stored_frames(folder: Path) -> Iterator[Frame]:
    """An episode's frame events, with ImageHashes in place of each image and depth map."""
    for event in events_in(folder):
        if isinstance(event, Frame):
            event.images = msgspec.convert(event.images, dict[str, ImageHashes])
            event.depth = msgspec.convert(event.depth, dict[str, ImageHashes])
            yield event
