"""Sample buffers that can go back, tile by tile, to a picture of what stays still."""

import numpy as np

from simwire_node.render.raster._coverage import rasterise
from simwire_node.render.raster._lens import Lens
from simwire_node.render.raster._scene import Flags, Floats, Geoms, Indices, Ints, aligned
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
_NO_TILES = np.zeros(0, np.int64)


class Layer:
    """Depth at pixel centres or, given a background colour, depth, triangle and colour at four samples a pixel."""

    def __init__(self, width: int, height: int, background: int | None = None) -> None:
        self.width, self.height = width, height
        self._tile_size, samples = (4, _CENTRES) if background is None else (2, _FOUR_SAMPLES)
        self._pattern = aligned(8, 16).view(np.float32).ravel()
        self._pattern[:] = (samples.reshape(2, 1, 16) + np.arange(4)[:, None] * self._tile_size).ravel()
        self.rows = -(-height // self._tile_size)
        self.columns = -(-width // self._tile_size) | 1  # with a power of two, all rows would share a few cache sets
        self._blank = np.array([0] if background is None else [0, 0, background], np.int32)
        tiles = self.columns * self.rows
        self._planes, self._kept = aligned(len(self._blank), tiles * 16), aligned(len(self._blank), tiles * 16)
        if background:
            self._planes[-1] = self._kept[-1] = background
        self._kept_tiles = _NO_TILES
        self.touched: Flags = np.zeros(-(-tiles // 64) * 64, np.bool_)
        self.tiles: Indices = _NO_TILES  # those touched since the last `keep` or `rewind`, in order
        self._room = np.empty(tiles + 1, np.int64)
        self.depth: Floats = self._planes[0].view(np.float32)
        self.kept_depth: Floats = self._kept[0].view(np.float32)
        self.owner: Ints = self._planes[len(self._blank) // 2]
        self.kept_owner: Ints = self._kept[len(self._blank) // 2]
        self.colour: Ints = self._planes[-1]

    def draw(self, triangles: Triangles, geoms: Geoms, chosen: Indices, lens: Lens) -> None:
        shapes = triangles.corners, triangles.first_blocks, triangles.bounds, geoms.poses.ravel(), chosen
        grid = self.width, self.height, self._tile_size, self.columns, self._pattern
        rasterise(*shapes, lens.rows, lens.facing, lens.slope_bias, *grid, self.depth, self.owner, self.touched)
        self.list_touched()

    def list_touched(self) -> None:
        """Bring `tiles` up to date with `touched`."""
        self.tiles = self._room[: list_tiles(self.touched.view(np.int32), self._room)]

    def keep(self) -> None:
        """Make what was drawn since `clear` the picture that `rewind` goes back to."""
        self._kept_tiles = self._take_touched().copy()
        copy_tiles(self._kept_tiles, self._planes, self._kept)

    def rewind(self) -> None:
        if len(self._kept_tiles):
            copy_tiles(self._take_touched(), self._kept, self._planes)
        elif len(self.tiles):
            fill_tiles(self._take_touched(), self._blank, self._planes)

    def clear(self) -> None:
        for planes in (self._kept, self._planes):
            fill_tiles(self._kept_tiles, self._blank, planes)
        self._kept_tiles = _NO_TILES
        self.rewind()

    def _take_touched(self) -> Indices:
        tiles, self.tiles = self.tiles, _NO_TILES
        self.touched[:] = False
        return tiles
