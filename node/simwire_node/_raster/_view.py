"""One camera's pictures: what stays still is drawn once, and each frame redoes only the tiles that the rest affects."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from simwire_node._camera import Camera, Picture
from simwire_node._raster._canvas import Canvas, Painter, Shot
from simwire_node._raster._layer import Layer
from simwire_node._raster._lens import camera_lens, clip_range, mirror_lens
from simwire_node._raster._roles import Mirror, Roles, assign_roles
from simwire_node._raster._scene import BOX, Flags, Floats, Geoms, Indices, Snapshot
from simwire_node._raster._stage import Stage
from simwire_node._raster._tiles import resolve


class View:
    def __init__(self, stage: Stage, camera: Camera, sky: int) -> None:
        self._stage = stage
        self._size = width, height = camera.width, camera.height
        painter = Painter(stage, width, height)
        self._direct, self._mirrored = Canvas(painter, width, height, sky), Canvas(painter, width, height, 0)
        self._ranges = Layer(width, height) if camera.depth else None
        self._backdrop = np.empty((height, width, 3), np.uint8)
        self._viewpoint: object = None
        self._kept: object = None

    def draw(self, scene: Snapshot) -> Picture:
        roles = assign_roles(scene)
        shot = Shot(scene.geoms, camera_lens(scene.camera, *self._size), scene.lights, shadows=True)
        shot = shot if self._stage.sun else shot.without_shadows()
        # While the camera or a light moves, no picture is worth keeping.
        viewpoint = scene.camera.tobytes(), scene.lights.tobytes(), roles.mirror
        steady, self._viewpoint = self._viewpoint in (None, viewpoint), viewpoint
        still = self._stage.still & steady
        kept = (viewpoint, self._stage.version, (roles.opaque & still).tobytes()) if steady else "nothing"
        if kept != self._kept:
            self._draw_still(shot, roles, still)
            self._kept = kept
        self._direct.draw_moving(shot, np.flatnonzero(roles.opaque & ~still), roles.panes)
        touched = self._direct.layer.touched
        if roles.mirror:
            chosen = _reflected(roles.opaque & ~still, roles.mirror)
            self._mirrored.draw_moving(_in_mirror(shot, roles.mirror), chosen, roles.panes)
            touched = touched | self._mirrored.layer.touched
        rgb = self._backdrop.copy()
        self._resolve(touched.nonzero()[0], scene.geoms, roles.mirror, rgb)
        return Picture(rgb, self._depth(shot, roles, still, clip_range(scene.camera)[1]))

    def _draw_still(self, shot: Shot, roles: Roles, still: Flags) -> None:
        chosen, layer = np.flatnonzero(roles.opaque & still), self._direct.layer
        self._direct.draw_still(shot, chosen)
        self._mirrored.layer.clear()
        if roles.mirror:
            self._mirrored.draw_still(_in_mirror(shot, roles.mirror), _reflected(roles.opaque & still, roles.mirror))
        self._resolve(np.arange(layer.columns * layer.rows), shot.geoms, roles.mirror, self._backdrop)
        if self._ranges:
            self._ranges.clear()
            self._ranges.draw(self._stage.triangles, shot.geoms, chosen, shot.lens)
            self._ranges.keep()

    def _resolve(self, tiles: Indices, geoms: Geoms, mirror: Mirror | None, image: NDArray[np.uint8]) -> None:
        start = end = 0
        if mirror:
            start, end = (self._stage.triangles.first_blocks[mirror.geom :][:2] * 16).tolist()
            if geoms.forms[mirror.geom, 0] == BOX:
                end = start + self._stage.look.shapes.box_top_triangles
        direct = self._direct.layer
        resolve(tiles, direct.colour, direct.owner, self._mirrored.layer.colour, start, end, image)

    def _depth(self, shot: Shot, roles: Roles, still: Flags, far: float) -> Floats | None:
        """Metres to the nearest surface at each pixel's centre, transparent or not; `far` where there is none."""
        layer, triangles = self._ranges, self._stage.triangles
        if layer is None:
            return None
        layer.rewind()
        layer.draw(triangles, shot.geoms, np.flatnonzero(roles.opaque & ~still), shot.lens)
        for pane in roles.panes:
            layer.draw(triangles, shot.geoms, np.array([pane.geom]), replace(shot.lens, facing=pane.facing))
        runs = layer.depth.view(np.complex128).reshape(layer.rows, layer.columns, 4)  # four pixels move as one item
        inverse = runs.transpose(0, 2, 1).copy().view(np.float32).reshape(layer.rows * 4, -1)
        metres: Floats = 1 / np.maximum(inverse[: layer.height, : layer.width][::-1], np.float32(1 / far))
        return metres


def _reflected(geoms: Flags, mirror: Mirror) -> Indices:
    chosen = np.flatnonzero(geoms)
    others: Indices = chosen[chosen != mirror.geom]
    return others


def _in_mirror(shot: Shot, mirror: Mirror) -> Shot:
    """A reflection is the scene with dimmed colours and no shadows, seen from behind the mirror."""
    materials = shot.geoms.materials.copy()
    materials[:, :3] *= mirror.reflectance
    geoms = replace(shot.geoms, materials=materials)
    return Shot(geoms, mirror_lens(shot.lens, mirror.plane), shot.lights, shadows=True).without_shadows()
