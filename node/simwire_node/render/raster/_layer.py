"""Depth, triangle and colour buffers. They keep the still scene, and restore only the tiles drawn over it."""

from typing import Any

import numpy as np

from simwire_node.render.raster._coverage import rasterise
from simwire_node.render.raster._lens import Lens
from simwire_node.render.raster._memory import zeros
from simwire_node.render.raster._scene import Flags, Floats, Geoms, Indices, Ints
from simwire_node.render.raster._shapes import Triangles
from simwire_node.render.raster._tiles import copy_tiles, fill_tiles, list_tiles

# The samples' x, then y, within a tile: the standard pattern of 4x multisampling on 2 x 2 pixels, or 4 x 4 centres.
_FOUR_SAMPLES = np.array(
    [
        np.add.outer([0, 1, 0, 1], [0.375, 0.875, 0.125, 0.625]),
        np.add.outer([0, 0, 1, 1], [0.125, 0.375, 0.625, 0.875]),
    ],
    np.float32,
).ravel()
_CENTRES = np.array([np.arange(16) % 4 + 0.5, np.arange(16) // 4 + 0.5], np.float32).ravel()
_TILE_PLACES = np.array([(column, row) for row in range(4) for column in range(4)])
_NO_TILES, NO_INTS = np.zeros(0, np.int64), np.zeros(0, np.int32)


class Grid:
    """Where the samples of a picture lie: at pixel centres, or four to a pixel."""

    def __init__(self, width: int, height: int, multisampled: bool) -> None:
        self.width, self.height = width, height
        self._tile_size, samples = (2, _FOUR_SAMPLES) if multisampled else (4, _CENTRES)
        self._pattern = zeros(len(_TILE_PLACES), 32).view(np.float32).ravel()
        self._pattern[:] = (samples.reshape(2, 16) + _TILE_PLACES[..., None] * self._tile_size).ravel()
        self.rows = -(-height // self._tile_size)
        self.columns = -(-width // self._tile_size) | 1  # with a power of two, all rows would share a few cache sets

    def _rasterise(self, triangles: Triangles, geoms: Geoms, chosen: Indices, lens: Lens, *target: Any) -> None:
        shapes = triangles.corners, triangles.first_blocks, triangles.bounds, triangles.first_bounds
        view = lens.rows, lens.facing, lens.slope_bias, lens.window
        grid = self.width, self.height, self._tile_size, self.columns, self._pattern
        arguments = *shapes, geoms.poses.ravel(), chosen, *view, *grid
        rasterise(*arguments, *target)


class Layer(Grid):
    """Depth, triangle and colour at four samples a pixel."""

    def __init__(self, width: int, height: int, background: int, dense: bool = False) -> None:
        super().__init__(width, height, multisampled=True)
        self._blank = np.array([0, 0, background], np.int32)
        tiles = self.columns * self.rows
        self._planes, self._kept = zeros(3, tiles * 16, dense), zeros(3, tiles * 16, dense)
        if background:
            self._planes[-1] = self._kept[-1] = background
        self._kept_tiles = _NO_TILES
        self.touched: Flags = np.zeros(-(-tiles // 64) * 64, np.bool_)
        self._touched_words = self.touched.view(np.int32)
        self.tiles: Indices = _NO_TILES  # those touched since the last `keep` or `rewind`, in order
        self._room = np.empty(tiles + 1, np.int64)
        self.depth: Floats = self._planes[0].view(np.float32)
        self.owner: Ints = self._planes[1]
        self.kept_owner: Ints = self._kept[1]
        self.colour: Ints = self._planes[-1]

    def draw(self, triangles: Triangles, geoms: Geoms, chosen: Indices, lens: Lens) -> None:
        target = self.depth, NO_INTS, NO_INTS, 0, self.owner, self.touched
        self._rasterise(triangles, geoms, chosen, lens, NO_INTS, *target)
        self.list_touched()

    def list_touched(self) -> None:
        """Bring `tiles` up to date with `touched`."""
        self.tiles = self._room[: list_tiles(self._touched_words, self._room)]

    def keep(self) -> None:
        """Make what was drawn since `clear` the picture that `rewind` goes back to."""
        self._kept_tiles = self._take_touched().copy()
        copy_tiles(self._kept_tiles, self._planes, self._kept)

    def rewind(self) -> None:
        if not len(self.tiles):
            return
        if len(self._kept_tiles):
            copy_tiles(self._take_touched(), self._kept, self._planes)
        else:
            fill_tiles(self._take_touched(), self._blank, self._planes)

    def clear(self) -> None:
        for planes in (self._kept, self._planes):
            fill_tiles(self._kept_tiles, self._blank, planes)
        self._kept_tiles = _NO_TILES
        self.rewind()

    def _take_touched(self) -> Indices:
        tiles, self.tiles = self.tiles, _NO_TILES
        self.touched.fill(False)
        return tiles
