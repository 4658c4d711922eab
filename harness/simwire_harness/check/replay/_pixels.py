"""Judging frames that were drawn again: equal to the recorded ones, or how far from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from simwire_bus.stored.events import EpisodeStart, Frame
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.pixels import pixel_hash
from simwire_bus.stored.versioned import Unreadable
from simwire_evidence.images import ImageHashes, has_png, load_image
from simwire_evidence.video import decode_video, shows, thumbnail

DEPTH_TOLERANCE_M = 0.005


@dataclass
class PixelTally:
    """How the redrawn frames compare with the recorded ones.

    `pictures` are RGB images and depth maps. The rest is measured over those that differ, where there is a copy.
    """

    pictures: int = 0
    identical: int = 0
    first_difference: str | None = None
    false_video: str | None = None
    """The first frame whose video shows something else, where no PNG let `verify` see that."""
    images_measured: int = 0
    against_video: int = 0
    colour_sum: float = 0.0
    """Of each image's mean absolute difference, in levels of 255."""
    colour_worst: float = 0.0
    depth_maps_measured: int = 0
    depth_sum: float = 0.0
    """Of each depth map's share of pixels that are further apart than DEPTH_TOLERANCE_M."""


def add_up(tallies: Sequence[PixelTally]) -> PixelTally:
    summed = vars(PixelTally()).keys() - {"first_difference", "false_video", "colour_worst"}
    sums: dict[str, Any] = {name: sum(getattr(tally, name) for tally in tallies) for name in summed}
    return PixelTally(**sums, colour_worst=max(tally.colour_worst for tally in tallies))


class PixelJudge:
    """Compares each redrawn frame with its record.

    Measures against the stored PNG or, if the run kept none, the video's frame, which is lossy.
    """

    def __init__(self, directory: RunDirectory, folder: Path, start: EpisodeStart) -> None:
        self.tally = PixelTally()
        self._directory, self._folder, self._fps = directory, folder, start.hz
        self._has_copies = start.evidence != "actions"
        self._videos: dict[str, Iterator[tuple[int, Any]]] = {}

    def compare(self, recorded: Frame, replayed: Frame) -> None:
        for kind in ("images", "depth"):
            stored, drawn = msgspec.convert(getattr(recorded, kind), dict[str, ImageHashes]), getattr(replayed, kind)
            if stored.keys() != drawn.keys():
                raise Unreadable(f"frame {recorded.index} does not have the track's cameras")
            for camera, array in drawn.items():
                self.tally.pictures += 1
                if pixel_hash(array) == stored[camera].pixels:
                    self.tally.identical += 1
                    only_video = kind == "images" and self._has_copies and not has_png(self._directory, stored[camera])
                    if only_video and not self._in_video(camera, recorded.index, array):
                        self.tally.false_video = self.tally.false_video or f"frame {recorded.index} of {camera}"
                    continue
                self.tally.first_difference = self.tally.first_difference or f"frame {recorded.index} of {camera}"
                self._measure(stored[camera], array, camera, recorded.index)

    def _measure(self, hashes: ImageHashes, drawn: NDArray[Any], camera: str, index: int) -> None:
        tally, is_depth, is_stored = self.tally, drawn.ndim == 2, has_png(self._directory, hashes)
        if not is_stored and (is_depth or not self._has_copies):
            return
        lossy = None if is_stored else self._video_frame(camera, index).to_ndarray(format="rgb24")
        stored = load_image(self._directory, hashes) if lossy is None else lossy[: len(drawn), : drawn.shape[1]]
        if stored.shape != drawn.shape:
            raise Unreadable(f"frame {index} of {camera} does not have the track's size")
        apart = np.abs(stored.astype(np.float32) - drawn)
        if is_depth:
            tally.depth_maps_measured += 1
            tally.depth_sum += float((apart > DEPTH_TOLERANCE_M).mean())
        else:
            tally.images_measured += 1
            tally.against_video += not is_stored
            tally.colour_sum += float(apart.mean())
            tally.colour_worst = max(tally.colour_worst, float(apart.mean()))

    def _in_video(self, camera: str, index: int, image: NDArray[Any]) -> bool:
        return shows(self._video_frame(camera, index), thumbnail(image))

    def _video_frame(self, camera: str, index: int) -> Any:
        frames = self._videos.setdefault(camera, enumerate(decode_video(self._folder / f"{camera}.mp4", self._fps)))
        for number, frame in frames:
            if number == index:
                return frame
        raise Unreadable(f"frame {index} of {camera} is missing from its video")
