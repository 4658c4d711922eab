"""Depth at pixel centres, for the sun or a camera, in the pages that `_pages` describes."""

import numpy as np

from simwire_node.render.raster._layer import NO_INTS, Grid
from simwire_node.render.raster._lens import Lens
from simwire_node.render.raster._memory import zeros
from simwire_node.render.raster._pages import PAGE, restore_pages
from simwire_node.render.raster._scene import Floats, Geoms, Indices, Ints
from simwire_node.render.raster._shapes import Triangles

_NO_OWNERS = NO_INTS, np.zeros(0, np.bool_)  # nor flags for touched tiles


class DepthMap(Grid):
    """A depth buffer, as a shadow map needs."""

    def __init__(self, width: int, height: int) -> None:
        super().__init__(width, height, multisampled=False)
        self.page_count = -(-self.rows * self.columns // PAGE)
        # Room for one blank page, the still geoms' pages, and a copy of each. Only what is written takes memory.
        self.depth: Floats = zeros(1 + 2 * self.page_count, PAGE * 16, dense=True).view(np.float32).ravel()
        self.pages: Ints = np.zeros(self.page_count, np.int32)
        self.kept_pages: Ints = np.zeros(self.page_count, np.int32)
        self.copied = np.zeros(1 + self.page_count, np.int32)  # as `writable` lists them
        self._frozen = PAGE

    def draw(self, triangles: Triangles, geoms: Geoms, chosen: Indices, lens: Lens, needed: Ints = NO_INTS) -> None:
        """With `needed`, which `mark_needed` describes, the other tiles may be left out."""
        target = self.depth, self.pages, self.copied, self._frozen, *_NO_OWNERS
        self._rasterise(triangles, geoms, chosen, lens, needed, *target)

    def image(self) -> Floats:
        """Bottom row first."""
        tiles = (
            self.depth.reshape(-1, PAGE * 16).take(self.pages // PAGE, axis=0).ravel()[: self.rows * self.columns * 16]
        )
        runs = tiles.view(np.complex128).reshape(self.rows, self.columns, 4)  # four pixels move as one item
        image: Floats = runs.transpose(0, 2, 1).copy().view(np.float32).reshape(self.rows * 4, -1)
        return image[: self.height, : self.width]

    def keep(self) -> None:
        """Make what was drawn the picture that `rewind` goes back to."""
        self.kept_pages[:] = self.pages
        self._frozen += PAGE * int(self.copied[0])
        self.copied[0] = 0

    def rewind(self) -> None:
        restore_pages(self.copied, self.kept_pages, self.pages)

    def clear(self) -> None:
        self.pages[:] = self.kept_pages[:] = self.copied[0] = 0
        self._frozen = PAGE
