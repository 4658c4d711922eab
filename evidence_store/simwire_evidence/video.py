"""H.264 video at the control rate, one frame for each recorded frame, in a form that browsers play."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from simwire_bus.stored.action_space import exact_rate
from simwire_bus.stored.versioned import Unreadable

_BT601 = 6
_EVIDENCE = {"preset": "ultrafast", "crf": "21"}
_FAST_START = {"movflags": "faststart"}
_BLOCK = 8
_MOST_LEVELS_APART = 12


class VideoWriter:
    """Writes an MP4, with no B-frames and on one thread, so that files can be joined and other cores stay free."""

    def __init__(
        self, path: Path, width: int, height: int, fps: float, encoding: Mapping[str, str] = _EVIDENCE
    ) -> None:
        self._container = av.open(str(path), "w", format="mp4", options=_FAST_START)
        self._stream = self._container.add_stream("libx264", rate=exact_rate(fps), options=dict(encoding))
        self._stream.width, self._stream.height, self._stream.pix_fmt = even(width), even(height), "yuv420p"
        self._stream.codec_context.thread_count = 1
        self._stream.codec_context.colorspace = _BT601
        self._reformatter = av.video.reformatter.VideoReformatter()
        self._count, self._tick = 0, 1 / exact_rate(fps)

    def add(self, image: NDArray[np.uint8]) -> av.VideoFrame:
        """Encode an RGB image, and return it as the yuv420p frame that it became."""
        if image.shape[0] % 2 or image.shape[1] % 2:
            image = np.pad(image, ((0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)), "edge")
        frame = self._reformatter.reformat(av.VideoFrame.from_numpy_buffer(image, format="rgb24"), format="yuv420p")
        self.add_frame(frame)
        return frame

    def add_frame(self, frame: av.VideoFrame) -> None:
        frame.pts, frame.time_base = self._count, self._tick
        self._container.mux(self._stream.encode(frame))
        self._count += 1

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))


def even(side: int) -> int:
    """A side of an image, as a video has it. That halves its colours, so an odd side gets its last line twice."""
    return side + side % 2


def join_videos(pieces: Sequence[Path], path: Path, fps: float) -> int:
    """Join VideoWriter's files without encoding them again, and return the number of frames.

    A piece that a loss of power tore is left out, which the count shows.
    """
    count, tick = 0, 1 / exact_rate(fps)
    path.touch()
    with av.open(str(path), "w", format="mp4", options=_FAST_START) as joined:
        for piece in pieces:
            with suppress(av.InvalidDataError, av.EOFError, IndexError), av.open(str(piece)) as source:
                if not joined.streams:
                    joined.add_stream_from_template(source.streams.video[0])
                for packet in source.demux():
                    if packet.size:
                        packet.stream, packet.time_base = joined.streams.video[0], tick
                        packet.pts = packet.dts = count
                        packet.duration = 1
                        joined.mux(packet)
                        count += 1
    return count


def thumbnail(image: NDArray[np.uint8]) -> NDArray[np.int16]:
    """The brightness of each block of an image, which lossy coding keeps."""
    return np.asarray(Image.fromarray(image).reduce(_BLOCK).convert("L"), np.int16)


def shows(frame: av.VideoFrame, wanted: NDArray[np.int16]) -> bool:
    """Whether a frame of video is the image of this thumbnail, in every block."""
    found = thumbnail(frame.to_ndarray(format="gray"))  # type: ignore[arg-type]
    return found.shape == wanted.shape and bool(np.abs(found - wanted).max() <= _MOST_LEVELS_APART)


def count_frames(path: Path) -> int:
    try:
        with av.open(str(path), format="mp4") as container:
            return container.streams.video[0].frames
    except (av.FFmpegError, IndexError):
        raise Unreadable(f"{path} cannot be decoded as video") from None


def decode_video(path: Path, fps: float) -> Iterator[av.VideoFrame]:
    """Every frame of one of our videos, checking that each lies at its place in time."""
    rate = float(exact_rate(fps))
    try:
        with av.open(str(path), format="mp4") as container:
            for index, frame in enumerate(container.decode(video=0)):
                if abs(frame.time - index / rate) > 1e-4:
                    raise Unreadable(f"frame {index} of {path} is not at {index}/{fps} s")
                yield frame
    except (av.FFmpegError, IndexError):
        raise Unreadable(f"{path} cannot be decoded as video") from None
