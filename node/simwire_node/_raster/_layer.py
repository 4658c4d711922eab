"""Sample buffers that can go back, tile by tile, to a picture of what stays still."""

import numpy as np

from simwire_node._raster._coverage import rasterise
from simwire_node._raster._lens import Lens
from simwire_node._raster._scene import Flags, Floats, Geoms, Indices, Ints
from simwire_node._raster._shapes import Triangles
from simwire_node._raster._tiles import copy_tiles, fill_tiles

# The samples' x, then y, within a tile: the standard pattern of 4x multisampling on 2 x 2 pixels, or 4 x 4 centres.
_FOUR_SAMPLES = np.array(
    [
        np.add.outer([0, 1, 0, 1], [0.375, 0.875, 0.125, 0.625]),
        np.add.outer([0, 0, 1, 1], [0.125, 0.375, 0.625, 0.875]),
    ],
    np.float32,
).ravel()
_CENTRES = np.array([np.arange(16) % 4 + 0.5, np.arange(16) // 4 + 0.5], np.float32).ravel()
_NO_TILES = np.zeros(0, np.int64)


def _planes(count: int, samples: int) -> Ints:
    """Zeroed planes whose tiles start on cache lines. Pages that are never written take no memory."""
    room = np.zeros(count * samples + 16, np.int32)
    return room[-room.ctypes.data % 64 // 4 :][: count * samples].reshape(count, samples)


class Layer:
    """Depth at pixel centres or, given a background colour, depth, triangle and colour at four samples a pixel."""

    def __init__(self, width: int, height: int, background: int | None = None) -> None:
        self.width, self.height = width, height
        self._tile_size, self._pattern = (4, _CENTRES) if background is None else (2, _FOUR_SAMPLES)
        self.columns, self.rows = -(-width // self._tile_size), -(-height // self._tile_size)
        self._blank = np.array([0] if background is None else [0, 0, background], np.int32)
        tiles = self.columns * self.rows
        self._planes, self._kept = _planes(len(self._blank), tiles * 16), _planes(len(self._blank), tiles * 16)
        if background:
            self._planes[-1] = self._kept[-1] = background
        self._kept_tiles = _NO_TILES
        self.touched: Flags = np.zeros(-(-tiles // 4) * 4, np.bool_)
        self.depth: Floats = self._planes[0].view(np.float32)
        self.kept_depth: Floats = self._kept[0].view(np.float32)
        self.owner: Ints = self._planes[len(self._blank) // 2]
        self.kept_owner: Ints = self._kept[len(self._blank) // 2]
        self.colour: Ints = self._planes[-1]

    def draw(self, triangles: Triangles, geoms: Geoms, chosen: Indices, lens: Lens) -> None:
        shapes = triangles.corners, triangles.first_blocks, triangles.bounds, geoms.poses.ravel(), chosen
        grid = self.width, self.height, self._tile_size, self._pattern
        rasterise(*shapes, lens.rows, lens.facing, lens.slope_bias, *grid, self.depth, self.owner, self.touched)

    def touched_tiles(self) -> Indices:
        return self.touched.nonzero()[0]

    def keep(self) -> None:
        """Make what was drawn since `clear` the picture that `rewind` goes back to."""
        self._kept_tiles = self._take_touched()
        copy_tiles(self._kept_tiles, self._planes, self._kept)

    def rewind(self) -> None:
        if len(self._kept_tiles):
            copy_tiles(self._take_touched(), self._kept, self._planes)
        else:
            fill_tiles(self._take_touched(), self._blank, self._planes)

    def clear(self) -> None:
        fill_tiles(self._kept_tiles, self._blank, self._kept)
        self.touched[self._kept_tiles] = True
        self._kept_tiles = _NO_TILES
        self.rewind()

    def _take_touched(self) -> Indices:
        tiles = self.touched_tiles()
        self.touched[:] = False
        return tiles
