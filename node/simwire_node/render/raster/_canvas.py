"""The coloured samples of one lens: a camera's own view, or its view in the mirror."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simwire_node.render.raster._fragments import collect, darken, paint
from simwire_node.render.raster._layer import Layer
from simwire_node.render.raster._lens import Lens
from simwire_node.render.raster._lighting import RECORD, light_triangles
from simwire_node.render.raster._scene import Floats, Geoms, Indices, Ints, aligned
from simwire_node.render.raster._tiles import blend
from simwire_node.render.raster._world import World

_NO_LOOKUP = np.zeros(12, np.float32)


@dataclass(frozen=True)
class Shot:
    """How a canvas sees and lights one scene."""

    geoms: Geoms
    lens: Lens
    lights: Floats
    sun: int  # which light casts shadows, or -1


class Pane(NamedTuple):
    """A transparent geom. `facing` is -1 for a plane that is seen from behind."""

    geom: int
    opacity: float
    facing: int


class _Painted(NamedTuple):
    """A list of fragments, with what it takes to put each in shadow."""

    places: Ints
    darks: Ints
    shadow_texels: Ints
    shadow_depths: Floats


class Painter:
    """Colours what was drawn on layers of one size."""

    def __init__(self, world: World, width: int, height: int) -> None:
        self.world = world
        most, blocks = (width + 1) * (height + 1) * 4 + 16, int(world.triangles.first_blocks[-1])
        places, darks, shadow_texels, self._triangles = (np.empty(most, np.int32) for _ in range(4))
        self._painted = _Painted(places, darks, shadow_texels, np.empty(most, np.float32))
        self._seen, self._slots = np.zeros(blocks, np.int32), np.empty(blocks * 16, np.int32)
        self._records = aligned(blocks * 16, RECORD).view(np.float32).ravel()
        self.shown = np.zeros(len(world.mappings), np.bool_)  # the geoms painted since the caller last cleared this

    def draw(self, layer: Layer, shot: Shot, chosen: Indices, shadow_map: Floats) -> int:
        """Draw geoms, and colour the samples that they win. Returns the number of fragments."""
        world, shapes, textures = self.world, self.world.triangles, self.world.look.textures
        layer.draw(shapes, shot.geoms, chosen, shot.lens)
        if not len(layer.tiles):
            return 0
        (places, *lists), triangles = self._painted, self._triangles
        count = collect(layer.tiles, layer.columns, layer.owner, layer.kept_owner, places, triangles, self._seen)
        sun = world.sun if shot.sun >= 0 else None
        geoms = shapes.first_blocks, shot.geoms.poses, shot.geoms.materials, world.mappings
        view = shot.lens.rows, shot.lens.eye, shot.lights, shot.sun
        results = self._seen, self._slots, self._records, self.shown
        light_triangles(shapes.details, *geoms, *view, sun.lookup if sun else _NO_LOOKUP, *results)
        surfaces = self._slots, self._records, textures.texels, textures.table
        shadow = shadow_map, world.shadow.columns, world.shadow.width if sun else 0, sun.lift if sun else 0.0
        paint(count, places, triangles, *surfaces, *shadow, layer.columns, layer.colour, *lists)
        return count

    def last_painted(self, count: int) -> _Painted:
        end = -(-count // 16) * 16
        places, darks, texels, depths = self._painted
        return _Painted(places[:end].copy(), darks[:end].copy(), texels[:end].copy(), depths[:end].copy())


class Canvas:
    def __init__(self, painter: Painter, width: int, height: int, background: int) -> None:
        self.layer = Layer(width, height, background)
        self._painter = painter
        self._shadow = painter.world.shadow
        self._glass: Layer | None = None
        self._sunlit: _Painted | None = None

    def draw_still(self, shot: Shot, chosen: Indices) -> None:
        """Start again with these geoms, under the shadows of the still geoms alone."""
        self.layer.clear()
        count = self._painter.draw(self.layer, shot, chosen, self._shadow.kept_depth)
        self._sunlit = self._painter.last_painted(count) if count and shot.sun >= 0 else None
        self.layer.keep()

    def draw_moving(self, shot: Shot, chosen: Indices, panes: list[Pane]) -> None:
        """Add the other opaque geoms, the shadows of all that moves, and the panes, which come nearest first."""
        layer, shadow = self.layer, self._shadow
        layer.rewind()
        if self._sunlit:
            fallen = shadow.depth, shadow.tiles, shadow.touched.view(np.int32), shadow.columns
            darken(*self._sunlit, *fallen, layer.columns, layer.colour, layer.touched)
        self._painter.draw(layer, shot, chosen, shadow.depth)
        for pane in panes + panes[::-1]:  # MuJoCo blends each twice
            self._blend(shot, pane)

    def _blend(self, shot: Shot, pane: Pane) -> None:
        layer = self.layer
        glass = self._glass = self._glass or Layer(layer.width, layer.height, background=0)
        shot = replace(shot, lens=replace(shot.lens, facing=shot.lens.facing * pane.facing), sun=-1)
        if self._painter.draw(glass, shot, np.array([pane.geom]), self._shadow.depth):
            opacity = round(pane.opacity * 256)
            blend(glass.tiles, glass.depth, glass.colour, opacity, layer.depth, layer.colour, layer.touched)
            layer.list_touched()
        glass.rewind()
