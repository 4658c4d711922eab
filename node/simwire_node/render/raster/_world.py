"""What all cameras share: the scene's triangles, which geoms stay still, and the shadow map."""

from dataclasses import dataclass

import numpy as np

from simwire_node.render.raster._depth import DepthMap
from simwire_node.render.raster._lens import SunLens, clip_range, sun_lens
from simwire_node.render.raster._scene import Flags, Geoms, Snapshot
from simwire_node.render.raster._shapes import Shapes
from simwire_node.render.raster._textures import Textures


@dataclass(frozen=True)
class Look:
    """What is kept of a model."""

    shapes: Shapes
    textures: Textures
    shadow_size: int
    shadow_half_extent: float


class World:
    """Serves scenes whose geoms have the same forms. Which geoms count as still affects speed, and never a pixel."""

    def __init__(self, look: Look, geoms: Geoms) -> None:
        self.look = look
        self.forms = geoms.styles.form_bytes
        self.triangles = look.shapes.triangles(geoms.styles.forms)
        self.mappings = look.textures.mappings(geoms.styles.forms)
        self.shadow = DepthMap(look.shadow_size, look.shadow_size)
        self.sun: SunLens | None = None
        self.still: Flags = geoms.styles.fixed_to_world
        self.version = 0  # goes up whenever a picture of the still geoms becomes stale
        self._geoms = geoms
        self._sun_key: object = None
        self._shadow_version = -1

    def update(self, scene: Snapshot) -> None:
        """A geom that has once changed, if only in a reset, counts as moving from then on."""
        changed = (scene.geoms.words != self._geoms.words).any(axis=1)
        self._geoms = scene.geoms
        if np.count_nonzero(changed & self.still):
            self.still = self.still & ~changed
            self.version += 1
        self._aim_sun(scene)
        if self.sun is not None and (np.count_nonzero(changed) or self._shadow_version != self.version):
            self._cast_shadows(scene.geoms, self.sun)

    def _aim_sun(self, scene: Snapshot) -> None:
        look, (near, far) = self.look, clip_range(scene.camera)
        sun = scene.sun if look.shadow_size else None
        key = None if sun is None else (sun, near, far)
        if key != self._sun_key:
            self._sun_key = key
            self.sun = None if sun is None else sun_lens(sun, look.shadow_half_extent, look.shadow_size, near, far)
            self.version += 1

    def _cast_shadows(self, geoms: Geoms, sun: SunLens) -> None:
        casting = geoms.styles.cast_shadows
        if self._shadow_version != self.version:
            self.shadow.clear()
            self.shadow.draw(self.triangles, geoms, (casting & self.still).nonzero()[0], sun.lens)
            self.shadow.keep()
            self._shadow_version = self.version
        else:
            self.shadow.rewind()
        self.shadow.draw(self.triangles, geoms, (casting & ~self.still).nonzero()[0], sun.lens)
