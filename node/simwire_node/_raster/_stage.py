"""What all cameras share: the scene's triangles, which geoms stay still, and the shadow map."""

from dataclasses import dataclass

import numpy as np

from simwire_node._raster._layer import Layer
from simwire_node._raster._lens import SunLens, clip_range, sun_lens
from simwire_node._raster._scene import Flags, Geoms, Snapshot
from simwire_node._raster._shapes import Shapes
from simwire_node._raster._textures import Textures

# A still geom that changes twice within this many frames is treated as moving from then on. Resets are further apart.
_PATIENCE = 16


@dataclass(frozen=True)
class Look:
    """What is kept of a model."""

    shapes: Shapes
    textures: Textures
    shadow_size: int
    shadow_half_extent: float


class Stage:
    """Serves scenes whose geoms have the same forms. Which geoms count as still affects speed, and never a pixel."""

    def __init__(self, look: Look, geoms: Geoms) -> None:
        self.look = look
        self.forms = geoms.forms.tobytes()
        self.triangles = look.shapes.triangles(geoms.forms)
        self.mappings = look.textures.mappings(geoms.forms)
        self.shadow = Layer(look.shadow_size, look.shadow_size)
        self.sun: SunLens | None = None
        self.still: Flags = geoms.fixed_to_world
        self.version = 0  # goes up whenever a picture of the still geoms becomes stale
        self._geoms = geoms
        self._sun_key: object = None
        self._shadow_version = -1
        self._frame = 0
        self._changed_at = np.full(len(self.still), -_PATIENCE)

    def update(self, scene: Snapshot) -> None:
        changed = (scene.geoms.words != self._geoms.words).any(axis=1)
        self._geoms = scene.geoms
        moved = bool(changed.any())
        self._frame += moved
        disturbed = changed & self.still
        if disturbed.any():
            self.still = self.still & ~(disturbed & (self._frame - self._changed_at < _PATIENCE))
            self._changed_at[disturbed] = self._frame
            self.version += 1
        self._aim_sun(scene)
        if self.sun is not None and (moved or self._shadow_version != self.version):
            self._cast_shadows(scene.geoms, self.sun)

    def _aim_sun(self, scene: Snapshot) -> None:
        look, (near, far) = self.look, clip_range(scene.camera)
        sun = scene.sun if look.shadow_size else None
        key = None if sun is None else (sun.tobytes(), near, far)
        if key != self._sun_key:
            self._sun_key = key
            self.sun = None if sun is None else sun_lens(sun, look.shadow_half_extent, look.shadow_size, near, far)
            self.version += 1

    def _cast_shadows(self, geoms: Geoms, sun: SunLens) -> None:
        casting = geoms.cast_shadows
        if self._shadow_version != self.version:
            self.shadow.clear()
            self.shadow.draw(self.triangles, geoms, np.flatnonzero(casting & self.still), sun.lens)
            self.shadow.keep()
            self._shadow_version = self.version
        else:
            self.shadow.rewind()
        self.shadow.draw(self.triangles, geoms, np.flatnonzero(casting & ~self.still), sun.lens)
