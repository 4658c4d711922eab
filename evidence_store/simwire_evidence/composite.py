"""All of an episode's cameras in one picture: the first on the left, and the others at half its size on the right."""

from collections.abc import Sequence
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

COMPOSITE = "composite"
"""Its video's name, in place of a camera's."""
_ROWS = 2
_BLACK_LUMA, _NO_COLOUR = 16, 128


def compose(images: Sequence[NDArray[np.uint8]], black: int = 0, step: int = 2) -> NDArray[np.uint8]:
    """Lay out RGB or grey images. The small ones keep their shapes, and fill one column after another.

    A column's width is a multiple of `step`, since H.264 needs an even one.
    """
    first, *others = images
    height, width = first.shape[:2]
    cell_height, cell_width = height // _ROWS, width // (2 * step) * step
    columns = [others[start : start + _ROWS] for start in range(0, len(others), _ROWS)]
    picture = np.full((height, width + cell_width * len(columns), *first.shape[2:]), black, np.uint8)
    picture[:, :width] = first
    for number, column in enumerate(columns):
        for row, image in enumerate(column):
            small = _fitted(image, cell_width, cell_height)
            top = (height - cell_height * len(column) + cell_height - small.shape[0]) // 2 + cell_height * row
            left = width + cell_width * number + (cell_width - small.shape[1]) // 2
            picture[top : top + small.shape[0], left : left + small.shape[1]] = small
    return picture


def compose_frames(frames: Sequence[av.VideoFrame]) -> av.VideoFrame:
    """Lay out yuv420p frames, plane by plane. That is much quicker than composing in RGB and converting again."""
    luma, *chroma = ([_pixels(frame.planes[number]) for frame in frames] for number in range(3))
    planes = [compose(luma, _BLACK_LUMA), *(compose(each, _NO_COLOUR, step=1) for each in chroma)]
    frame = av.VideoFrame(planes[0].shape[1], planes[0].shape[0], "yuv420p")
    for plane, pixels in zip(frame.planes, planes, strict=True):
        _pixels(plane)[:] = pixels
    return frame


def _pixels(plane: Any) -> NDArray[np.uint8]:
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: plane.height, : plane.width]


def _fitted(image: NDArray[np.uint8], width: int, height: int) -> NDArray[np.uint8]:
    source = Image.fromarray(image)
    if source.size == (2 * width, 2 * height):
        return np.asarray(source.reduce(2))
    scale = min(width / source.width, height / source.height)
    size = (max(int(source.width * scale), 1), max(int(source.height * scale), 1))
    return np.asarray(source.resize(size, Image.Resampling.BILINEAR))
