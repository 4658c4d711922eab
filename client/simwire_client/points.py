"""From pixels to places."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_bus.errors import UsageError


def pixel_to_world(observation: Mapping[str, Any], camera: str, u: ArrayLike, v: ArrayLike) -> NDArray[np.float64]:
    """The world point, in metres, of the surface that `camera` sees in column `u` and row `v`, from the top left.

    Fractions go to the nearest pixel. Arrays of columns and rows give an array of points, with shape (..., 3).
    """
    with_depth = observation.get("depth", {})
    if camera not in with_depth:
        raise UsageError(f"this observation has no depth from {camera!r}; it has {', '.join(with_depth) or 'none'}")
    depth, calibration = np.asarray(with_depth[camera]), observation["calibration"][camera]
    height, width = depth.shape
    column, row = np.broadcast_arrays(np.rint(np.asarray(u, float)), np.rint(np.asarray(v, float)))
    if not ((column >= 0) & (column < width) & (row >= 0) & (row < height)).all():
        raise UsageError(f"a pixel is outside the image: u must be from 0 to {width - 1}, and v from 0 to {height - 1}")
    rays = np.stack([column, row, np.ones_like(row)], axis=-1) @ np.linalg.inv(calibration["intrinsics"]).T
    pose = np.asarray(calibration["camera_to_world"])
    seen = rays * depth[row.astype(int), column.astype(int)][..., None]
    return np.asarray(seen @ pose[:3, :3].T + pose[:3, 3], np.float64)
