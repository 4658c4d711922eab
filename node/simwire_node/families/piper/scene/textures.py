"""Grey patterns that tile, for a material to tint. Plain arithmetic makes them, so they are the same everywhere."""

from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Pattern = Literal["wood", "planks", "tiles", "plaster", "speckle", "weave"]
_SIZE = 256
_ROWS, _COLUMNS = np.mgrid[:_SIZE, :_SIZE]


@cache
def pattern_image(pattern: Pattern) -> NDArray[np.uint8]:
    shade = {
        "wood": _wood,
        "planks": _planks,
        "tiles": _tiles,
        "plaster": _plaster,
        "speckle": _speckle,
        "weave": _weave,
    }
    grey = np.clip(255 * shade[pattern](), 0, 255).astype(np.uint8)
    return np.repeat(grey[..., None], 3, axis=2)


def _noise(rows: int, columns: int) -> Any:
    """Smooth, from 0 to 1, with this many random values each way."""
    values = np.random.RandomState([rows, columns]).random_sample((rows, columns))
    for count in (rows, columns):
        cell, rest = np.divmod(np.arange(_SIZE) * count, _SIZE)
        share = rest[:, None] / _SIZE
        share = share * share * (3 - 2 * share)
        values = (values[cell] * (1 - share) + values[(cell + 1) % count] * share).T
    return values


def _wood() -> Any:
    rings = (_ROWS * 12 / _SIZE + 1.6 * _noise(5, 2)) % 1
    return 0.76 + 0.16 * np.abs(rings - 0.5) + 0.16 * _noise(96, 5)


def _planks() -> Any:
    plank = _ROWS // 32
    seams = (_ROWS % 32 == 0) | ((_COLUMNS + 96 * plank) % _SIZE == 0)
    return (_wood() - 0.025 * (plank * 3 % 5)) * np.where(seams, 0.65, 1)


def _tiles() -> Any:
    seams = (_ROWS % 128 < 2) | (_COLUMNS % 128 < 2)
    return np.where(seams, 0.6, 0.8 + 0.07 * ((_ROWS // 128 + _COLUMNS // 128) % 2) + 0.1 * _noise(12, 12))


def _plaster() -> Any:
    return 0.9 + 0.05 * _noise(6, 6) + 0.05 * _noise(48, 48)


def _speckle() -> Any:
    return 0.72 + 0.08 * _noise(8, 8) + 0.2 * _noise(64, 64)


def _weave() -> Any:
    return 0.78 + 0.12 * ((_ROWS // 8 + _COLUMNS // 8) % 2) + 0.1 * _noise(32, 32)
