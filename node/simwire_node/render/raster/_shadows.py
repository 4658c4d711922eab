"""The sun's shadow map: the still geoms are drawn on it once, and the others when a frame needs them."""

import functools
from collections.abc import Callable
from concurrent.futures import Future

from simwire_node.render.raster._depth import DepthMap
from simwire_node.render.raster._layer import NO_INTS
from simwire_node.render.raster._lens import Lens
from simwire_node.render.raster._scene import Geoms, Indices, Ints
from simwire_node.render.raster._second_thread import offer
from simwire_node.render.raster._shapes import Triangles


class Shadows:
    """A scene's shadow map.

    The moving geoms' shadows cost a third of a frame or more, so they are drawn only as far as cameras ask.
    """

    def __init__(self, triangles: Triangles, size: int) -> None:
        self.map = DepthMap(size, size)
        self._triangles = triangles
        self._draw: Callable[[Ints], None] | None = None  # None once the map is whole
        self._job: Future[None] | None = None

    def cast_still(self, geoms: Geoms, chosen: Indices, lens: Lens) -> None:
        self.map.clear()
        self.map.draw(self._triangles, geoms, chosen, lens)
        self.map.keep()

    def set_moving(self, geoms: Geoms, chosen: Indices, lens: Lens) -> None:
        """Say what else the map is to show. Until `finish` is called, only its kept pages may be read."""
        self.map.rewind()
        self._draw = functools.partial(self.map.draw, self._triangles, geoms, chosen, lens)

    def start(self) -> None:
        """Have a second thread draw the whole map, if it gets a core before `finish` is called."""
        if self._draw:
            self._job = offer(functools.partial(self._draw, NO_INTS))

    def finish(self, needed: Ints = NO_INTS) -> None:
        """Bring the map up to date: in the tiles that `mark_needed` marked, or everywhere."""
        job, self._job = self._job, None
        if job and not job.cancel():
            job.result()
        elif self._draw:
            self._draw(needed)
        if not len(needed):
            self._draw = None
