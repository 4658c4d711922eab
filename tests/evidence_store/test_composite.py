"""The layout of all cameras in one picture."""

import av
import numpy as np
import pytest

from simwire_evidence.composite import compose, compose_frames


def plain(level, width, height):
    return np.full((height, width, 3), level, np.uint8)


def box_of(picture, level):
    rows, columns = np.nonzero(picture[..., 0] == level)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


@pytest.mark.parametrize(
    ("sizes", "width", "boxes"),
    [
        ([(640, 480)] * 2, 960, [(640, 120, 960, 360)]),
        ([(640, 480)] * 4, 1280, [(640, 0, 960, 240), (640, 240, 960, 480), (960, 120, 1280, 360)]),
        ([(130, 100), (200, 50)], 194, [(130, 42, 194, 58)]),
    ],
)
def test_every_camera_has_its_place_and_keeps_its_shape(sizes, width, boxes):
    picture = compose([plain(level, *size) for level, size in enumerate(sizes, 1)])
    assert picture.shape == (sizes[0][1], width, 3)
    assert [box_of(picture, level) for level in range(1, len(sizes) + 1)] == [(0, 0, *sizes[0]), *boxes]
    images = [np.full((h, w, 3), (250 - 60 * n, 30, 60 * n), np.uint8) for n, (w, h) in enumerate(sizes)]
    frames = [av.VideoFrame.from_ndarray(image, format="rgb24").reformat(format="yuv420p") for image in images]
    assert np.abs(compose_frames(frames).to_ndarray(format="rgb24") - compose(images).astype(int)).mean() < 2
