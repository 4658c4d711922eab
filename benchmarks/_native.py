"""Reference frames from MuJoCo's own OpenGL renderer, and how far a picture is from one. It needs no simulator."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import mujoco
import numpy as np

from simwire_node.spec.camera import Camera, Picture


def capture(model: mujoco.MjModel, data: mujoco.MjData, camera: Camera, option=None) -> mujoco.MjvScene:
    """A new scene that holds the present state, as `camera` sees it."""
    view = mujoco.MjvCamera()
    if camera.orbit is None:
        view.type = mujoco.mjtCamera.mjCAMERA_FIXED
        view.fixedcamid = model.camera(camera.source or camera.name).id
    else:
        view.lookat[:] = camera.orbit.lookat
        view.distance, view.azimuth = camera.orbit.distance, camera.orbit.azimuth
        view.elevation = camera.orbit.elevation
    scene = mujoco.MjvScene(model, model.ngeom + model.nsite + 32)
    mujoco.mjv_updateScene(
        model, data, option or mujoco.MjvOption(), mujoco.MjvPerturb(), view, mujoco.mjtCatBit.mjCAT_ALL, scene
    )
    return scene


def psnr(image: np.ndarray, reference: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / max(np.mean((image.astype(float) - reference) ** 2), 1e-10)))


def worst_geom_error(image: np.ndarray, reference: np.ndarray, geom_ids: np.ndarray) -> float:
    """The highest mean absolute error, in levels of 255, among the geoms that cover 30 pixels or more."""
    labels, errors = geom_ids.ravel() + 1, np.abs(image.astype(float) - reference).mean(axis=2).ravel()
    pixels = np.bincount(labels)
    return float((np.bincount(labels, errors)[pixels >= 30] / pixels[pixels >= 30]).max())


class Native:
    """MuJoCo's own OpenGL picture of a scene, by the calls that Gymnasium and `mujoco.Renderer` make."""

    def __init__(self, context: mujoco.MjrContext) -> None:
        self._context = context

    def draw(self, scene: mujoco.MjvScene, camera: Camera) -> Picture:
        return Picture(self._read(scene, camera)[0], self._depth(scene, camera) if camera.depth else None)

    def geom_ids(self, scene: mujoco.MjvScene, camera: Camera) -> np.ndarray:
        """For each pixel, the index in `scene.geoms` of the nearest geom, or -1."""
        colour = self._read_flat(scene, camera)[0].astype(np.int32)
        return colour[..., 0] + (colour[..., 1] << 8) + (colour[..., 2] << 16) - 1

    def away_from_edges(self, scene: mujoco.MjvScene, camera: Camera) -> np.ndarray:
        """The pixels whose native depth does not jump when the view shifts by 1/64 pixel, across or up."""
        here, smooth = self._depth(scene, camera), np.ones((camera.height, camera.width), bool)
        step = (scene.camera[0].frustum_top - scene.camera[0].frustum_bottom) / camera.height / 64
        for fields in (["frustum_center"], ["frustum_bottom", "frustum_top"]):
            before, after = (self._shifted_depth(scene, camera, fields, shift) for shift in (-step, step))
            smooth &= np.abs(before + after - 2 * here) < 0.001
        return smooth

    def _shifted_depth(self, scene: mujoco.MjvScene, camera: Camera, fields: list[str], shift: float) -> np.ndarray:
        settings = [(eye, field, getattr(eye, field)) for eye in scene.camera for field in fields]
        for eye, field, value in settings:
            setattr(eye, field, value + shift)
        depth = self._depth(scene, camera)
        for setting in settings:
            setattr(*setting)
        return depth

    def _depth(self, scene: mujoco.MjvScene, camera: Camera) -> np.ndarray:
        reversed_z = self._read_flat(scene, camera)[1].astype(np.float64)
        near, far = scene.camera[0].frustum_near, scene.camera[0].frustum_far
        return (near * far / (near + reversed_z * (far - near))).astype(np.float32)

    def _read_flat(self, scene: mujoco.MjvScene, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
        """The pass without lighting or multisampling."""
        flags = [int(mujoco.mjtRndFlag.mjRND_SEGMENT), int(mujoco.mjtRndFlag.mjRND_IDCOLOR)]
        scene.flags[flags] = 1
        pixels = self._read(scene, camera, with_depth=True)
        scene.flags[flags] = 0
        return pixels

    def _read(self, scene: mujoco.MjvScene, camera: Camera, with_depth: bool = False) -> tuple[np.ndarray, np.ndarray]:
        viewport = mujoco.MjrRect(0, 0, camera.width, camera.height)
        rgb = np.empty((camera.height, camera.width, 3), np.uint8)
        depth = np.empty((camera.height, camera.width), np.float32)
        mujoco.mjr_render(viewport, scene, self._context)
        mujoco.mjr_readPixels(rgb, depth if with_depth else None, viewport, self._context)
        return rgb[::-1], depth[::-1]


@contextmanager
def native(model: mujoco.MjModel, width: int = 480, height: int = 480) -> Iterator[Native]:
    """Needs MUJOCO_GL set before MuJoCo is imported. One at a time: the GL context stays current."""
    model.vis.global_.offwidth, model.vis.global_.offheight = width, height
    gl = mujoco.GLContext(width, height)
    gl.make_current()
    context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_150)
    try:
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
        context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        yield Native(context)
    finally:
        context.free()
        gl.free()


class Frame(NamedTuple):
    """How close one of the rasteriser's frames is."""

    task: str
    camera: str
    psnr: float
    geom_error: float
    depth_error: float | None


def judge(task: str, ours: Picture, reference: Native, scene: mujoco.MjvScene, camera: Camera) -> Frame:
    theirs, depth_error = reference.draw(scene, camera), None
    geom_error = worst_geom_error(ours.rgb, theirs.rgb, reference.geom_ids(scene, camera))
    if camera.depth:
        depth_error = float(np.abs(ours.depth - theirs.depth)[reference.away_from_edges(scene, camera)].max())
    return Frame(task, camera.name, psnr(ours.rgb, theirs.rgb), geom_error, depth_error)


def side_by_side(theirs: np.ndarray, ours: np.ndarray) -> list[np.ndarray]:
    """Native, raster, and eight times their difference."""
    return [theirs, ours, np.minimum(8 * np.abs(ours.astype(int) - theirs), 255).astype(np.uint8)]
