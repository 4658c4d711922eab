"""An episode as a slowed MP4 or a GIF, for a slide. A clip is an illustration, and never evidence."""

import itertools
import math
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from simwire_bus.errors import UsageError
from simwire_bus.stored.files import draft_of
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.summary.schema import Row
from simwire_evidence.composite import COMPOSITE, compose
from simwire_evidence.manifest import evidence_of, read_run
from simwire_evidence.video import VideoWriter, decode_video
from simwire_harness.report import _videos
from simwire_harness.results.summary import read_summary, row_named

MAX_SECONDS = 600
_USUAL_RATE, _SPARSE_RATE = 20, 2
"""Frames of the episode in a second of the clip: if it has one for each control, and if it has fewer."""
_LAST_FRAME_SECONDS = 1
_FASTEST = {".gif": 50, ".mp4": 60}
"""Frames a second. Viewers slow a quicker GIF down."""
_SLOWEST_MP4 = 20
_FOR_SHOW = {"preset": "veryfast", "crf": "18"}
_PALETTE_FRAMES = 8


class Clip(NamedTuple):
    camera: str
    seconds: float
    speed: float | None
    """None if the episode has no frame for each control, so that its video keeps no time."""


class _Footage(NamedTuple):
    """One video, or several of one length that are shown side by side."""

    name: str
    frames: int
    paths: list[Path]

    def pictures(self, hz: float, every: int = 1) -> Iterator[NDArray[Any]]:
        decoded = zip(*(decode_video(path, hz) for path in self.paths), strict=False)
        for frames in itertools.islice(decoded, 0, None, every):
            yield compose([np.asarray(frame.to_ndarray(format="rgb24"), np.uint8) for frame in frames])


def write_clip(root: Path, episode: str, file: Path, camera: str | None, speed: float | None) -> Clip:
    if (form := file.suffix.lower()) not in _FASTEST:
        raise UsageError(f"a clip is an MP4 or a GIF: name it {file.stem}.mp4 or {file.stem}.gif")
    row = row_named(read_summary(RunDirectory(root)), episode)
    video, hz = _video_of(row, root, camera)
    keeps_time = video.name == _videos.DEMO or video.frames > row.controls
    rate = hz * speed if speed else min(hz, _USUAL_RATE) if keeps_time else _SPARSE_RATE
    if (seconds := video.frames / rate + _LAST_FRAME_SECONDS) > MAX_SECONDS:
        raise UsageError(f"the clip would last {seconds:,.0f} s, and the limit is {MAX_SECONDS}: raise --speed")
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_of(file)
    try:
        (_write_gif if form == ".gif" else _write_mp4)(draft, video, hz, rate)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    return Clip(video.name, seconds, rate / hz if keeps_time else None)


def _video_of(row: Row, root: Path, camera: str | None) -> tuple[_Footage, float]:
    if row.evidence is None:
        raise UsageError(f"{row.name} was not played, so it has no video")
    directory, folder, manifest = evidence_of(row, root)
    found = [
        *_videos.demo(row, root),
        *_videos.replayed(manifest, [root, directory.root]),
        *_videos.recorded(directory, folder, manifest),
    ]
    if not found:
        advice = " `simwire report DIR --videos all` draws it from the actions."
        raise UsageError(
            f"{row.name} has no video.{advice * bool(manifest.start and manifest.start.evidence == 'actions')}"
        )
    offered = [_Footage(video.name, video.frames, [video.path]) for video in found]
    if len(cameras := [video for video in found if video.name != _videos.DEMO]) > 1:
        offered.append(_Footage(COMPOSITE, min(video.frames for video in cameras), [video.path for video in cameras]))
    for footage in offered:
        if camera is None or footage.name.casefold() == camera.strip().casefold():
            return footage, read_run(directory).actions_of(row.task).hz
    names = ", ".join(each.name for each in offered)
    raise UsageError(f"{row.name} has no video of {camera!r:.80}: choose from {names}")


def _timed(video: _Footage, hz: float, rate: float, ticks: int) -> Iterator[tuple[Image.Image, int]]:
    """The frames that begin at a tick, of `ticks` a second, and for how many each is shown. The last always is."""
    for index, picture in enumerate(video.pictures(hz)):
        lasts = round((index + 1) * ticks / rate) - round(index * ticks / rate)
        if lasts := lasts + ticks * _LAST_FRAME_SECONDS * (index == video.frames - 1):
            yield Image.fromarray(picture), lasts


def _write_mp4(path: Path, video: _Footage, hz: float, rate: float) -> None:
    """At a whole multiple of `rate` where there is one, so that every frame lasts as long."""
    fps = min(round(rate * math.ceil(_SLOWEST_MP4 / rate)), _FASTEST[".mp4"])
    frames = _timed(video, hz, rate, fps)
    first = next(frames)
    with closing(VideoWriter(path, *first[0].size, fps, _FOR_SHOW)) as writer:
        for image, ticks in itertools.chain([first], frames):
            pixels = np.array(image)
            for _ in range(ticks):
                writer.add(pixels)


def _write_gif(path: Path, video: _Footage, hz: float, rate: float) -> None:
    """Write a GIF with one palette, so that what stands still neither flickers nor takes room."""
    ticks, every = 100 if rate <= _FASTEST[".gif"] else _FASTEST[".gif"], max(video.frames // _PALETTE_FRAMES, 1)
    samples = list(video.pictures(hz, every))
    palette = Image.fromarray(np.concatenate(samples)).quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=1)
    frames = [
        (image.quantize(palette=palette, dither=Image.Dither.NONE), 1000 * lasts // ticks)
        for image, lasts in _timed(video, hz, rate, ticks)
    ]
    first, *others = (image for image, _ in frames)
    first.save(path, "GIF", save_all=True, append_images=others, duration=[ms for _, ms in frames], loop=0)
