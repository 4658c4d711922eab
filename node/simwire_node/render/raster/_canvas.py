"""The coloured samples of one lens: a camera's own view, or its view in the mirror."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simwire_node.render.raster._darkening import SUNLIT, darken, sort_sunlit
from simwire_node.render.raster._fragments import collect, paint
from simwire_node.render.raster._layer import Layer
from simwire_node.render.raster._lens import Lens
from simwire_node.render.raster._lighting import RECORD, light_triangles
from simwire_node.render.raster._memory import zeros
from simwire_node.render.raster._scene import Floats, Geoms, Indices, Ints
from simwire_node.render.raster._tiles import blend
from simwire_node.render.raster._world import World

_NO_LOOKUP = np.zeros(12, np.float32)


class Shot(NamedTuple):
    """How a canvas sees and lights one scene."""

    geoms: Geoms
    materials: Floats
    lens: Lens
    lights: Floats
    sun: int  # which light casts shadows, or -1


class Pane(NamedTuple):
    """A transparent geom. `facing` is -1 for a plane that is seen from behind."""

    geom: int
    opacity: float
    facing: int


class _Sunlit(NamedTuple):
    """The still fragments that a shadow would change, as `_darkening` sorts them."""

    starts: Ints
    words: Ints
    floats: Floats  # the same memory


class Painter:
    """Colours what was drawn on layers of one size."""

    def __init__(self, world: World, width: int, height: int) -> None:
        self.world = world
        most, blocks = (width + 1) * (height + 1) * 4 + 16, int(world.triangles.first_blocks[-1])
        self._places, self._triangles = zeros(2, most)
        self._seen, self._slots = np.zeros(blocks, np.int32), np.empty(blocks * 16, np.int32)
        self._order = np.empty(blocks * 16 + 32, np.int32)
        self._records = zeros(blocks * 16, RECORD, dense=True).view(np.float32).ravel()
        self.shown = np.zeros(len(world.mappings), np.bool_)  # the geoms painted since the caller last cleared this

    def draw(self, layer: Layer, shot: Shot, chosen: Indices) -> bool:
        """Draw geoms, and colour the samples that they win. Returns whether there were any."""
        count = self._prepare(layer, shot, chosen)
        if count:
            self._paint(count, layer, shot, self.world.shadow.pages, _NO_LISTS)
        return count > 0

    def draw_still(self, layer: Layer, shot: Shot, chosen: Indices) -> _Sunlit | None:
        """The same, under the shadows of the still geoms alone."""
        count, shadow = self._prepare(layer, shot, chosen), self.world.shadow
        lists = _shadow_lists(count + 16 if shot.sun >= 0 else 0)
        self._paint(count, layer, shot, shadow.kept_pages, lists)
        if shot.sun < 0:
            return None
        words = zeros(count, SUNLIT).ravel()
        sunlit = _Sunlit(np.zeros(shadow.page_count + 1, np.int32), words, words.view(np.float32))
        sort_sunlit(count, self._places, *lists, layer.columns, *sunlit)
        return sunlit

    def _prepare(self, layer: Layer, shot: Shot, chosen: Indices) -> int:
        """List the fragments that geoms win, and light their triangles. Returns the number of fragments."""
        world, shapes = self.world, self.world.triangles
        layer.draw(shapes, shot.geoms, chosen, shot.lens)
        if not len(layer.tiles):
            return 0
        lists = self._places, self._triangles, self._seen
        count = collect(layer.tiles, layer.columns, layer.owner, layer.kept_owner, *lists)
        if not count:
            return 0
        lookup = world.sun.lookup if world.sun and shot.sun >= 0 else _NO_LOOKUP
        geoms = shapes.first_blocks, shot.geoms.poses, shot.materials, world.mappings
        view = shot.lens.rows, shot.lens.eye, shot.lights, shot.sun
        results = self._seen, self._order, self._slots, self._records, self.shown
        light_triangles(shapes.details, *geoms, *view, lookup, *results)
        return count

    def _paint(self, count: int, layer: Layer, shot: Shot, pages: Ints, lists: tuple[Ints, Ints, Floats]) -> None:
        world, textures, sun = self.world, self.world.look.textures, self.world.sun if shot.sun >= 0 else None
        surfaces = self._places, self._triangles, self._slots, self._records, textures.texels, textures.table
        shadow = world.shadow.depth, pages, world.shadow.columns, world.shadow.width if sun else 0
        paint(count, *surfaces, *shadow, sun.lift if sun else 0.0, layer.columns, layer.colour, *lists)


def _shadow_lists(length: int) -> tuple[Ints, Ints, Floats]:
    darks, samples, depths = zeros(3, length)
    return darks, samples, depths.view(np.float32)


_NO_LISTS = _shadow_lists(0)


class Canvas:
    def __init__(self, painter: Painter, width: int, height: int, background: int, dense: bool = False) -> None:
        self.layer = Layer(width, height, background, dense)
        self._painter = painter
        self._shadow = painter.world.shadow
        self._glass: Layer | None = None
        self._sunlit: _Sunlit | None = None

    def draw_still(self, shot: Shot, chosen: Indices) -> None:
        """Start again with these geoms, under the shadows of the still geoms alone."""
        self.layer.clear()
        self._sunlit = self._painter.draw_still(self.layer, shot, chosen)
        self.layer.keep()

    def draw_moving(self, shot: Shot, chosen: Indices, panes: list[Pane]) -> None:
        """Add the other opaque geoms, the shadows of all that moves, and the panes, which come nearest first."""
        layer, shadow = self.layer, self._shadow
        layer.rewind()
        if self._sunlit:
            darken(*self._sunlit, shadow.changed_pages, shadow.pages, shadow.depth, layer.colour, layer.touched)
        self._painter.draw(layer, shot, chosen)
        for pane in panes + panes[::-1]:  # MuJoCo blends each twice
            self._blend(shot, pane)

    def _blend(self, shot: Shot, pane: Pane) -> None:
        layer = self.layer
        glass = self._glass = self._glass or Layer(layer.width, layer.height, background=0)
        shot = shot._replace(lens=replace(shot.lens, facing=shot.lens.facing * pane.facing), sun=-1)
        if self._painter.draw(glass, shot, np.array([pane.geom])):
            opacity = round(pane.opacity * 256)
            blend(glass.tiles, glass.depth, glass.colour, opacity, layer.depth, layer.colour, layer.touched)
            layer.list_touched()
        glass.rewind()
