"""One camera's pictures: what stays still is drawn once, and each frame redoes only the tiles that the rest affects."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from simwire_node.render.raster._canvas import Canvas, Painter, Pane, Shot
from simwire_node.render.raster._layer import Layer
from simwire_node.render.raster._lens import Lens, camera_lens, clip_range, mirror_lens
from simwire_node.render.raster._scene import BOX, Floats, Geoms, Indices, Snapshot
from simwire_node.render.raster._tiles import resolve
from simwire_node.render.raster._transparency import Mirror, sort_by_transparency
from simwire_node.render.raster._world import World
from simwire_node.spec.camera import Camera, Picture


class CameraView:
    def __init__(self, world: World, camera: Camera, sky: int) -> None:
        self._world = world
        self._size = width, height = camera.width, camera.height
        painter = self._painter = Painter(world, width, height)
        self._direct, self._mirrored = Canvas(painter, width, height, sky), Canvas(painter, width, height, 0)
        self._ranges = Layer(width, height) if camera.depth else None
        self._backdrop = np.empty((height, width, 3), np.uint8)
        self._viewpoint: object = None
        self._lenses: tuple[Lens, Lens] | None = None
        self._kept: object = None

    def draw(self, scene: Snapshot) -> Picture:
        transparency = sort_by_transparency(scene)
        # While the camera, a light or the mirror moves, no picture is worth keeping.
        viewpoint = scene.camera.tobytes(), scene.lights.tobytes(), transparency.mirror
        steady, self._viewpoint = self._viewpoint in (None, viewpoint), viewpoint
        shot, mirror_shot = self._shots(scene, transparency.mirror, steady)
        still = transparency.opaque & self._world.still & steady
        moving = (transparency.opaque & ~still).nonzero()[0]
        kept = (viewpoint, self._world.version, still.tobytes()) if steady else "nothing"
        if kept != self._kept:
            self._draw_still(shot, mirror_shot, transparency.mirror, still.nonzero()[0])
            self._kept = kept
        self._painter.shown[:] = False
        self._direct.draw_moving(shot, moving, transparency.panes)
        rgb = self._backdrop.copy()
        if transparency.mirror and (steady or self._painter.shown[transparency.mirror.geom]):
            self._mirrored.draw_moving(mirror_shot, moving[moving != transparency.mirror.geom], transparency.panes)
            self._resolve(self._mirrored.layer.tiles, scene.geoms, transparency.mirror, rgb)
        self._resolve(self._direct.layer.tiles, scene.geoms, transparency.mirror, rgb)
        return Picture(rgb, self._depth(shot, moving, transparency.panes, clip_range(scene.camera)[1]))

    def _shots(self, scene: Snapshot, mirror: Mirror | None, steady: bool) -> tuple[Shot, Shot]:
        """The direct view and the reflection, which has dimmed colours and no shadows."""
        if self._lenses is None or not steady:
            lens = camera_lens(scene.camera, *self._size)
            self._lenses = lens, mirror_lens(lens, mirror.plane) if mirror else lens
        geoms, dimmed = scene.geoms, scene.geoms.materials.copy()
        dimmed[:, :3] *= mirror.reflectance if mirror else 0
        return (
            Shot(geoms, self._lenses[0], scene.lights, scene.sun.light if scene.sun and self._world.sun else -1),
            Shot(Geoms(geoms.words, geoms.forms, geoms.poses, dimmed), self._lenses[1], scene.lights, sun=-1),
        )

    def _draw_still(self, shot: Shot, mirror_shot: Shot, mirror: Mirror | None, chosen: Indices) -> None:
        layer = self._direct.layer
        self._direct.draw_still(shot, chosen)
        if mirror:
            self._mirrored.draw_still(mirror_shot, chosen[chosen != mirror.geom])
        self._resolve(np.arange(layer.columns * layer.rows), shot.geoms, mirror, self._backdrop)
        if self._ranges:
            self._ranges.clear()
            self._ranges.draw(self._world.triangles, shot.geoms, chosen, shot.lens)
            self._ranges.keep()

    def _resolve(self, tiles: Indices, geoms: Geoms, mirror: Mirror | None, image: NDArray[np.uint8]) -> None:
        if not len(tiles):
            return
        start = end = 0
        if mirror:
            start, end = (self._world.triangles.first_blocks[mirror.geom :][:2] * 16).tolist()
            if geoms.forms[mirror.geom, 0] == BOX:
                end = start + self._world.look.shapes.box_top_triangles
        direct = self._direct.layer
        resolve(tiles, direct.columns, direct.colour, direct.owner, self._mirrored.layer.colour, start, end, image)

    def _depth(self, shot: Shot, moving: Indices, panes: list[Pane], far: float) -> Floats | None:
        """Metres to the nearest surface at each pixel's centre, transparent or not; `far` where there is none."""
        layer, triangles = self._ranges, self._world.triangles
        if layer is None:
            return None
        layer.rewind()
        layer.draw(triangles, shot.geoms, moving, shot.lens)
        for pane in panes:
            layer.draw(triangles, shot.geoms, np.array([pane.geom]), replace(shot.lens, facing=pane.facing))
        runs = layer.depth.view(np.complex128).reshape(layer.rows, layer.columns, 4)  # four pixels move as one item
        inverse = runs.transpose(0, 2, 1).copy().view(np.float32).reshape(layer.rows * 4, -1)
        metres: Floats = 1 / np.maximum(inverse[: layer.height, : layer.width][::-1], np.float32(1 / far))
        return metres
