"""The statistics by which LeRobot normalises a dataset's features."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Stats = dict[str, list[Any]]
_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_STRIDE = 3
_LEVELS = np.arange(256) / 255


def column_stats(values: NDArray[Any]) -> Stats:
    """One number for each of the column's dimensions."""
    rows = values.reshape(len(values), -1).astype(np.float64)
    stats = {"min": rows.min(0), "max": rows.max(0), "mean": rows.mean(0), "std": rows.std(0)}
    stats |= dict(zip(_QUANTILES, np.quantile(rows, list(_QUANTILES.values()), axis=0), strict=True))
    return {"count": [len(rows)]} | {name: each.tolist() for name, each in stats.items()}


def histogram(image: NDArray[np.uint8]) -> NDArray[np.int64]:
    """(3, 256) counts of each channel's levels, over every third row and column."""
    sample = image[::_STRIDE, ::_STRIDE]
    return np.stack([np.bincount(sample[..., channel].ravel(), minlength=256) for channel in range(3)])


def image_stats(counts: NDArray[np.int64], frames: int) -> Stats:
    """From summed histograms. Each statistic has the shape (3, 1, 1), and lies between 0 and 1."""
    shares = counts / counts.sum(1, keepdims=True)
    mean, below = shares @ _LEVELS, shares.cumsum(1)
    stats = {
        "min": _LEVELS[(counts > 0).argmax(1)],
        "max": _LEVELS[::-1][(counts[:, ::-1] > 0).argmax(1)],
        "mean": mean,
        "std": np.sqrt((shares * (_LEVELS - mean[:, None]) ** 2).sum(1)),
        **{name: _LEVELS[(below >= share).argmax(1)] for name, share in _QUANTILES.items()},
    }
    return {"count": [frames]} | {name: each.reshape(3, 1, 1).tolist() for name, each in stats.items()}
