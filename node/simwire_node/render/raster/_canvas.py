"""The coloured samples of one lens: a camera's own view, or its view in the mirror."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simwire_node.render.raster._darkening import SUNLIT, darken_listed, darken_sorted, mark_needed, sort_sunlit
from simwire_node.render.raster._fragments import collect, paint
from simwire_node.render.raster._layer import NO_INTS, Layer
from simwire_node.render.raster._lens import Lens
from simwire_node.render.raster._lighting import RECORD, light_triangles
from simwire_node.render.raster._memory import zeros
from simwire_node.render.raster._scene import Floats, Geoms, Indices, Ints
from simwire_node.render.raster._sky import SKY, cover_with_sky
from simwire_node.render.raster._tiles import blend
from simwire_node.render.raster._world import World

_NO_LOOKUP = np.zeros(12, np.float32)


class ViewSettings(NamedTuple):
    """How a canvas sees and lights one scene."""

    geoms: Geoms
    materials: Floats
    lens: Lens
    lights: Floats
    sun: int  # which light casts shadows, or -1
    sparse: bool = False  # whether it looks up so few tiles of the shadow map that only those should be drawn
    sky: Floats | None = None  # the record of a skybox, which fills what the geoms leave empty


class TransparentGeom(NamedTuple):
    """A transparent geom. `facing` is -1 for a plane that is seen from behind."""

    geom: int
    opacity: float
    facing: int


class _Sunlit(NamedTuple):
    """The still fragments that a shadow would change, as `_darkening` sorts and marks them."""

    starts: Ints
    words: Ints
    floats: Floats  # the same memory
    needed: Ints  # empty unless the shot is sparse


class Shader:
    """Colours what was drawn on layers of one size."""

    def __init__(self, world: World, width: int, height: int) -> None:
        self.world = world
        self._most_fragments, blocks = (width + 1) * (height + 1) * 4 + 16, int(world.triangles.first_blocks[-1])
        self.renew_lists()
        self._seen, self._slots = np.zeros(blocks, np.int32), np.empty(blocks * 16, np.int32)
        self._order = np.empty(blocks * 16 + 32, np.int32)
        self._records = zeros(blocks * 16 + 1, RECORD, dense=True).view(np.float32).ravel()
        self._slots[SKY] = 0  # the first record is kept for it
        self.shown = np.zeros(len(world.mappings), np.bool_)  # the geoms painted since the caller last cleared this

    def renew_lists(self) -> None:
        """Give back the memory that long lists of fragments took."""
        self._places, self._triangles, darks, samples, depths = zeros(5, self._most_fragments)
        self._shadow_lists = darks, samples, depths.view(np.float32)

    def draw(self, layer: Layer, shot: ViewSettings, chosen: Indices) -> int:
        """Draw geoms, and colour the samples that they win, as if no shadow fell.

        Returns the number of fragments, which stay listed until the next call.
        """
        count, textures, shadow = self._prepare(layer, shot, chosen), self.world.look.textures, self.world.shadows.map
        if count:
            sun = self.world.sun if shot.sun >= 0 else None
            surfaces = self._places, self._triangles, self._slots, self._records, textures.texels, textures.table
            lookup = (shadow.columns, shadow.width, sun.lift) if sun else (0, 0, 0.0)
            paint(count, *surfaces, *lookup, layer.columns, layer.colour, *self._shadow_lists)
        return count

    def cast_still_shadows(self, count: int, layer: Layer, sparse: bool) -> _Sunlit:
        """Cast the still geoms' shadows on the listed fragments.

        Returns those that are left for the moving shadows of later frames.
        """
        shadow, words = self.world.shadows.map, zeros(count, SUNLIT).ravel()
        self._darken(count, layer, shadow.kept_pages)
        needed = zeros(shadow.rows + 4, shadow.columns + 16).ravel() if sparse else NO_INTS
        sunlit = _Sunlit(np.zeros(shadow.page_count + 1, np.int32), words, words.view(np.float32), needed)
        sort_sunlit(count, self._places, *self._shadow_lists, layer.columns, *sunlit[:3])
        self._mark(count, -1, 1, needed)
        return sunlit

    def cast_moving_shadows(self, count: int, layer: Layer, sunlit: _Sunlit) -> None:
        """Cast the moving geoms' shadows on the listed fragments, and on the still ones."""
        self._mark(count, -1, 1 << 16, sunlit.needed)
        self.world.shadows.finish(sunlit.needed)
        self._mark(count, 0xFFFF, 0, sunlit.needed)
        shadow, owners = self.world.shadows.map, (layer.owner, layer.kept_owner)
        self._darken(count, layer, shadow.pages)
        darken_sorted(*sunlit[:3], shadow.copied, shadow.pages, shadow.depth, *owners, layer.colour, layer.touched)
        layer.list_touched()

    def _darken(self, count: int, layer: Layer, pages: Ints) -> None:
        shadow = self.world.shadows.map
        darken_listed(count, self._places, *self._shadow_lists, pages, shadow.depth, layer.columns, layer.colour)

    def _mark(self, count: int, kept: int, flag: int, needed: Ints) -> None:
        if len(needed):
            mark_needed(count, *self._shadow_lists[1:], self.world.shadows.map.columns, kept, flag, needed)

    def _prepare(self, layer: Layer, shot: ViewSettings, chosen: Indices) -> int:
        """List the fragments that geoms win, and light their triangles. Returns the number of fragments."""
        world, shapes = self.world, self.world.triangles
        layer.draw(shapes, shot.geoms, chosen, shot.lens)
        if shot.sky is not None:
            self._records[:RECORD] = shot.sky
            cover_with_sky(layer.owner, layer.touched)
            layer.list_touched()
        if not len(layer.tiles):
            return 0
        lists = self._places, self._triangles, self._seen
        count = collect(layer.tiles, layer.columns, layer.owner, layer.kept_owner, *lists)
        if not count:
            return 0
        lookup = world.sun.lookup if world.sun and shot.sun >= 0 else _NO_LOOKUP
        surfaces = shapes.details, shapes.first_blocks, shapes.coordinates, shapes.first_coordinates
        geoms = shot.geoms.poses, shot.materials, world.mappings
        view = shot.lens.rows, shot.lens.eye, shot.lights, shot.sun, lookup
        results = self._seen, self._order, self._slots, self._records, self.shown
        arguments = *surfaces, *geoms, *view, *results
        light_triangles(*arguments)
        return count


class Canvas:
    def __init__(self, painter: Shader, width: int, height: int, background: int, dense: bool = False) -> None:
        self.layer = Layer(width, height, background, dense)
        self._painter = painter
        self._glass: Layer | None = None
        self._sunlit: _Sunlit | None = None

    def draw_still(self, shot: ViewSettings, chosen: Indices) -> None:
        """Start again with these geoms, under the shadows of the still geoms alone."""
        self.layer.clear()
        count = self._painter.draw(self.layer, shot, chosen)
        self._sunlit = self._painter.cast_still_shadows(count, self.layer, shot.sparse) if shot.sun >= 0 else None
        self.layer.keep()

    def draw_moving(self, shot: ViewSettings, chosen: Indices, panes: list[TransparentGeom]) -> None:
        """Add the other opaque geoms, the shadows of all that moves, and the panes, which come nearest first."""
        self.layer.rewind()
        count = self._painter.draw(self.layer, shot, chosen)
        if self._sunlit:
            self._painter.cast_moving_shadows(count, self.layer, self._sunlit)
        for pane in panes + panes[::-1]:  # MuJoCo blends each twice
            self._blend(shot, pane)

    def _blend(self, shot: ViewSettings, pane: TransparentGeom) -> None:
        layer = self.layer
        glass = self._glass = self._glass or Layer(layer.width, layer.height, background=0)
        shot = shot._replace(lens=replace(shot.lens, facing=shot.lens.facing * pane.facing), sun=-1, sky=None)
        if self._painter.draw(glass, shot, np.array([pane.geom])):
            opacity = round(pane.opacity * 256)
            blend(glass.tiles, glass.depth, glass.colour, opacity, layer.depth, layer.colour, layer.touched)
            layer.list_touched()
        glass.rewind()
