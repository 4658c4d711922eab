"""The sun's shadow map: the still geoms are drawn on it once, and the others when a frame needs them."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from simwire_node.kernels import CORES
from simwire_node.render.raster._depth import DepthMap
from simwire_node.render.raster._layer import NO_INTS
from simwire_node.render.raster._lens import Lens
from simwire_node.render.raster._scene import Geoms, Indices, Ints
from simwire_node.render.raster._shapes import Triangles


@functools.cache
def _second_thread() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, thread_name_prefix="shadows")


def _end_second_thread() -> None:
    _second_thread().shutdown()
    _second_thread.cache_clear()


os.register_at_fork(before=_end_second_thread)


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
        if self._draw and CORES > 1:
            try:
                self._job = _second_thread().submit(self._draw, NO_INTS)
            except RuntimeError:  # Python is exiting, or may start no more threads
                _second_thread.cache_clear()

    def finish(self, needed: Ints = NO_INTS) -> None:
        """Bring the map up to date: in the tiles that `mark_needed` marked, or everywhere."""
        job, self._job = self._job, None
        if job and not job.cancel():
            job.result()
        elif self._draw:
            self._draw(needed)
        if not len(needed):
            self._draw = None
