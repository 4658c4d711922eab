"""What all cameras share: the scene's triangles, which geoms stay still, and the shadow map."""

from dataclasses import dataclass

import numpy as np

from simwire_node.render.raster._lens import ShadowLens, clip_range, sun_lens
from simwire_node.render.raster._memory import trim_heap
from simwire_node.render.raster._scene import Flags, Geoms, Snapshot
from simwire_node.render.raster._shadows import Shadows
from simwire_node.render.raster._shapes import Shapes
from simwire_node.render.raster._textures import Textures

_FIRST_PATIENCE = 3
"""For how many frames a geom must lie unchanged, at the least, before it counts as still again."""
_WORTH_A_REDRAW = 256
"""Blocks of triangles."""


@dataclass(frozen=True)
class ModelResources:
    """What is kept of a model."""

    shapes: Shapes
    textures: Textures
    shadow_size: int
    shadow_half_extent: float


class World:
    """The triangles and shadows that a scene's cameras share.

    Serves scenes whose geoms have the same forms. Which geoms count as still affects speed, and never a pixel.
    """

    def __init__(self, look: ModelResources, geoms: Geoms) -> None:
        self.look = look
        self.forms = geoms.styles.form_bytes
        self.triangles = look.shapes.triangles(geoms.styles.forms)
        self.mappings = look.textures.mappings(geoms.styles.forms)
        trim_heap()
        self.shadows = Shadows(self.triangles, look.shadow_size)
        self.sun: ShadowLens | None = None
        self.still: Flags = geoms.styles.fixed_to_world
        self.version = 0  # goes up whenever a picture of the still geoms becomes stale
        self._geoms = geoms
        self._unchanged_for = np.zeros(len(self.still), np.int64)
        self._patience = np.full(len(self.still), _FIRST_PATIENCE)
        self._sun_key: object = None
        self._shadow_version = -1
        self._set_still(self.still, geoms)

    def update(self, scene: Snapshot) -> None:
        geoms, before = scene.geoms, self._geoms
        restyled = geoms.styles is not before.styles
        if scene.sun is None:
            self._sort_with_rest(geoms)
        elif restyled or geoms.poses.take(self._still_rows, axis=0).tobytes() != self._still_poses:
            self._set_still(self.still & ~self._changed(geoms), geoms)
        self._geoms = geoms
        self._aim_sun(scene)
        if self.sun is None:
            return
        outdated, self._shadow_version = self._shadow_version != self.version, self.version
        if outdated:
            self.shadows.cast_still(geoms, (geoms.styles.cast_shadows & self.still).nonzero()[0], self.sun.lens)
        if outdated or restyled or geoms.poses.tobytes() != before.poses.tobytes():
            self.shadows.set_moving(geoms, self._moving_casters, self.sun.lens)

    def _changed(self, geoms: Geoms) -> Flags:
        now, before = (np.hstack([each.styles.words, each.poses.view(np.int32)]) for each in (geoms, self._geoms))
        changed: Flags = (now != before).any(axis=1)
        return changed

    def _sort_with_rest(self, geoms: Geoms) -> None:
        """Let geoms that have come to rest count as still again. With a sun that would cost a new shadow map each time.

        One that soon moves again has to rest twice as long the next time.
        """
        changed = self._changed(geoms)
        if not changed.any():
            return
        disturbed, soon = changed & self.still, self._unchanged_for < 4 * self._patience
        self._patience[disturbed] = np.where(soon, 2 * self._patience, _FIRST_PATIENCE)[disturbed]
        self._unchanged_for = np.where(changed, 0, self._unchanged_for + 1)
        rested = ~self.still & (self._unchanged_for >= self._patience)
        if disturbed.any() or np.diff(self.triangles.first_blocks)[rested].sum() >= _WORTH_A_REDRAW:
            self._set_still(self.still & ~changed | rested, geoms)

    def _set_still(self, still: Flags, geoms: Geoms) -> None:
        if (still != self.still).any():
            self.still = still
            self.version += 1
        self._still_rows = self.still.nonzero()[0]
        self._still_poses = geoms.poses[self.still].tobytes()
        self._moving_casters = (geoms.styles.cast_shadows & ~self.still).nonzero()[0]

    def _aim_sun(self, scene: Snapshot) -> None:
        look, (near, far) = self.look, clip_range(scene.camera)
        sun = scene.sun if look.shadow_size else None
        key = None if sun is None else (sun, near, far)
        if key != self._sun_key:
            self._sun_key = key
            self.sun = None if sun is None else sun_lens(sun, look.shadow_half_extent, look.shadow_size, near, far)
            self.version += 1
