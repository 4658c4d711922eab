"""One camera's pictures: what stays still is drawn once, and each frame redoes only the tiles that the rest affects."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simwire_node.render.raster._canvas import Canvas, Shader, TransparentGeom, ViewSettings
from simwire_node.render.raster._depth import DepthMap
from simwire_node.render.raster._lens import Lens, camera_lens, clip_range, mirror_lens
from simwire_node.render.raster._scene import BOX, Floats, Indices, Snapshot, Styles
from simwire_node.render.raster._sky import sky_record
from simwire_node.render.raster._textures import Sky
from simwire_node.render.raster._tiles import resolve
from simwire_node.render.raster._transparency import Mirror, Transparency, deciding_facts, sort_by_transparency
from simwire_node.render.raster._world import World
from simwire_node.spec.camera import Camera, Picture


class _Plan(NamedTuple):
    """What stays the same from frame to frame, while only the poses of moving geoms change."""

    still: Indices
    moving: Indices
    moving_in_mirror: Indices
    lens: Lens
    mirror_lens: Lens
    dimmed: Floats  # the materials in the mirror
    mirror_triangles: tuple[int, int]
    sky: Floats | None


class CameraView:
    """Draws one camera's frames, and keeps what stays the same between them."""

    def __init__(self, world: World, camera: Camera, sky: Sky) -> None:
        self._world, self._sky = world, sky
        self._size = width, height = camera.width, camera.height
        painter = self._painter = Shader(world, width, height)
        self._direct = Canvas(painter, width, height, sky.colour, dense=True)
        self._mirrored = Canvas(painter, width, height, 0)
        self._ranges = DepthMap(width, height) if camera.depth else None
        self._backdrop = np.empty((height, width, 3), np.uint8)
        self._viewpoint: object = None
        self._sorted: tuple[object, Transparency] | None = None
        self._planned: tuple[object, _Plan] | None = None
        self._kept: object = None

    def draw(self, scene: Snapshot, turned: bool, sparse: bool) -> Picture:
        """`sparse` is that of a `ViewSettings`."""
        facts = deciding_facts(scene)
        if self._sorted is None or self._sorted[0] != facts:
            self._sorted = facts, sort_by_transparency(scene)
        transparency = panes, mirror = self._sorted[1]
        # While the camera, a light or the mirror moves, no picture is worth keeping.
        viewpoint = scene.camera.tobytes(), scene.lights.tobytes(), mirror
        steady, self._viewpoint = self._viewpoint in (None, viewpoint), viewpoint
        key = viewpoint, steady, self._world.version, scene.geoms.styles, {pane.geom for pane in panes}
        if self._planned is None or self._planned[0] != key:
            self._planned = key, self._plan(scene, transparency, steady)
        plan, sun = self._planned[1], scene.sun.light if scene.sun and self._world.sun else -1
        shot = ViewSettings(scene.geoms, scene.geoms.styles.materials, plan.lens, scene.lights, sun, sparse)
        mirror_shot = ViewSettings(scene.geoms, plan.dimmed, plan.mirror_lens, scene.lights, sun=-1)
        kept = turned, sun, sparse, (viewpoint, self._world.version, plan.still.tobytes()) if steady else None
        if kept != self._kept:
            self._draw_still(shot._replace(sky=plan.sky) if steady else shot, mirror_shot, mirror, plan.still)
            everywhere = np.arange(self._direct.layer.columns * self._direct.layer.rows)
            self._resolve(everywhere, plan, turned, self._backdrop)
            self._kept = kept
        self._painter.shown.fill(False)
        rgb = self._backdrop.copy()
        self._direct.draw_moving(shot if steady else shot._replace(sky=plan.sky), plan.moving, panes)
        if mirror and (steady or self._painter.shown[mirror.geom]):
            self._mirrored.draw_moving(mirror_shot, plan.moving_in_mirror, panes)
            self._resolve(self._mirrored.layer.tiles, plan, turned, rgb)
        self._resolve(self._direct.layer.tiles, plan, turned, rgb)
        return Picture(rgb, self._depth(shot, plan.moving, panes, clip_range(scene.camera)[1]))

    def _plan(self, scene: Snapshot, transparency: Transparency, steady: bool) -> _Plan:
        (panes, mirror), styles = transparency, scene.geoms.styles
        opaque = styles.materials[:, 3] > 0
        opaque[[pane.geom for pane in panes]] = False
        still = opaque & self._world.still & steady
        chosen = still.nonzero()[0], (moving := (opaque & ~still).nonzero()[0])
        lens = camera_lens(scene.camera, *self._size)
        sky = sky_record(scene.camera, *self._size, self._sky.texture) if self._sky.texture >= 0 else None
        if not mirror:
            return _Plan(*chosen, moving, lens, lens, styles.materials, (0, 0), sky)
        dimmed = styles.materials.copy()
        dimmed[:, :3] *= mirror.reflectance
        reflected = mirror_lens(lens, mirror.plane, mirror.corners)
        triangles = self._reflecting_triangles(styles, mirror.geom)
        return _Plan(*chosen, moving[moving != mirror.geom], lens, reflected, dimmed, triangles, sky)

    def _reflecting_triangles(self, styles: Styles, geom: int) -> tuple[int, int]:
        start, end = (self._world.triangles.first_blocks[geom:][:2] * 16).tolist()
        return start, start + self._world.look.shapes.box_top_triangles if styles.forms[geom, 0] == BOX else end

    def _draw_still(
        self, shot: ViewSettings, mirror_shot: ViewSettings, mirror: Mirror | None, chosen: Indices
    ) -> None:
        self._direct.draw_still(shot, chosen)
        if mirror:
            self._mirrored.draw_still(mirror_shot, chosen[chosen != mirror.geom])
        self._painter.renew_lists()
        if self._ranges:
            self._ranges.clear()
            self._ranges.draw(self._world.triangles, shot.geoms, chosen, shot.lens)
            self._ranges.keep()

    def _resolve(self, tiles: Indices, plan: _Plan, turned: bool, image: NDArray[np.uint8]) -> None:
        if len(tiles):
            direct, reflection = self._direct.layer, (self._mirrored.layer.colour, *plan.mirror_triangles)
            resolve(tiles, direct.columns, direct.colour, direct.owner, *reflection, turned, *self._size, image.ravel())

    def _depth(self, shot: ViewSettings, moving: Indices, panes: list[TransparentGeom], far: float) -> Floats | None:
        """Metres to the nearest surface at each pixel's centre, transparent or not; `far` where there is none."""
        layer, triangles = self._ranges, self._world.triangles
        if layer is None:
            return None
        layer.rewind()
        layer.draw(triangles, shot.geoms, moving, shot.lens)
        for pane in panes:
            layer.draw(triangles, shot.geoms, np.array([pane.geom]), replace(shot.lens, facing=pane.facing))
        metres: Floats = 1 / np.maximum(layer.image()[::-1], np.float32(1 / far))
        return metres
