"""MuJoCo's own OpenGL renderer, drawing the pixels that Gymnasium's `env.render()` does."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from simwire_bus.errors import SimwireError
from simwire_node.mujoco.native.gl import Backend, load_backend
from simwire_node.spec.camera import Camera, DrawRequest, Picture

_DEPTH_PASS = [int(mujoco.mjtRndFlag.mjRND_SEGMENT), int(mujoco.mjtRndFlag.mjRND_IDCOLOR)]


class NativeRenderer:
    """MuJoCo's OpenGL renderer.

    Owns a GL context, and makes it current for each call: Gymnasium does not, and other envs may be about.
    """

    def __init__(self, model: Any, backend: Backend, swatches: Any = None) -> None:
        """`swatches` is a model whose materials a scene may use too, numbered after those of `model`."""
        size = model.vis.global_
        self._gl = load_backend(backend.name, backend.device)(size.offwidth, size.offheight)
        self._gl.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_150)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        self._swatches = _borrow_materials(self._context, model, swatches) if swatches else None

    def draw(self, scene: Any, camera: Camera, turned: bool = False) -> Picture:
        self._gl.make_current()
        context = self._context
        if camera.width > context.offWidth or camera.height > context.offHeight:
            mujoco.mjr_resizeOffscreen(
                max(camera.width, context.offWidth), max(camera.height, context.offHeight), context
            )
        viewport = mujoco.MjrRect(0, 0, camera.width, camera.height)
        rgb = np.empty((camera.height, camera.width, 3), np.uint8)
        mujoco.mjr_render(viewport, scene, context)
        mujoco.mjr_readPixels(rgb, None, viewport, context)
        depth = self._depth(scene, viewport) if camera.depth else None
        if code := mujoco.mjr_getError():
            raise SimwireError(f"OpenGL reported error {code:#x} while drawing {camera.name}")
        return Picture(_mirrored(rgb) if turned else rgb[::-1].copy(), depth)

    def draw_all(self, requests: Sequence[DrawRequest]) -> list[Picture]:
        return [self.draw(*request) for request in requests]

    def close(self) -> None:
        self._gl.make_current()
        if self._swatches:
            self._swatches.free()
        self._context.free()
        self._gl.free()

    def _depth(self, scene: Any, viewport: Any) -> NDArray[np.float32]:
        """A pass of its own with no multisampling: the colour pass samples depth off the pixel's centre.

        It draws all as opaque, so what robosuite hides by a negative alpha is left out.
        """
        flags, hidden = (
            scene.flags.copy(),
            [(geom, geom.type) for geom in scene.geoms[: scene.ngeom] if geom.rgba[3] < 0],
        )
        scene.flags[_DEPTH_PASS] = 1
        for geom, _ in hidden:
            geom.type = int(mujoco.mjtGeom.mjGEOM_NONE)
        mujoco.mjr_render(viewport, scene, self._context)
        scene.flags[:] = flags
        for geom, kind in hidden:
            geom.type = kind
        buffer = np.empty((viewport.height, viewport.width), np.float32)
        mujoco.mjr_readPixels(None, buffer, viewport, self._context)
        near, far = scene.camera[0].frustum_near, scene.camera[0].frustum_far
        metres = near * far / (near + buffer[::-1].astype(np.float64) * (far - near))
        return np.asarray(metres, np.float32)


def _borrow_materials(context: Any, model: Any, swatches: Any) -> Any:
    """A context of their own uploads the swatches' textures, and `context` lists them after the model's."""
    lender = mujoco.MjrContext(swatches, mujoco.mjtFontScale.mjFONTSCALE_50)
    for name in ("texture", "textureType"):
        getattr(context, name)[model.ntex :][: swatches.ntex] = getattr(lender, name)[: swatches.ntex]
    worn = np.where(swatches.mat_texid < 0, -1, swatches.mat_texid + model.ntex)
    for name, rows in (("texid", worn), ("texuniform", swatches.mat_texuniform), ("texrepeat", swatches.mat_texrepeat)):
        getattr(context, f"mat_{name}")[getattr(model, f"mat_{name}").size :][: rows.size] = rows.ravel()
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    return lender


def _mirrored(rows: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """GL's rows are upside down, so mirroring them turns the image. By channel it is four times as fast as at once."""
    image = np.empty_like(rows)
    for channel in range(3):
        image[:, :, channel] = rows[:, ::-1, channel]
    return image
