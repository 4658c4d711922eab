"""Drawing a MuJoCo simulator: a cheap copy of its scene now, and the pixels whenever there is time."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Protocol

import mujoco
import numpy as np
from blake3 import blake3

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.run import Orientation
from simwire_bus.wire.messages import Calibration
from simwire_node.mujoco.graphics import MujocoGraphics
from simwire_node.mujoco.native.gl import Backend, choose_backend
from simwire_node.mujoco.native.renderer import NativeRenderer
from simwire_node.mujoco.perturb.perturber import ScenePerturber
from simwire_node.mujoco.perturb.swatches import swatches
from simwire_node.mujoco.simulator import MujocoState
from simwire_node.spec.camera import Camera, DrawRequest, Picture, Pictures, oriented
from simwire_node.spec.graphics import FrameRenderer
from simwire_node.spec.looks import EpisodeLooks
from simwire_node.spec.simulator import Simulator

_SPARE_GEOMS = 1000
_APPEARANCE = re.compile("(tex|mat|hfield|skin)_|mesh_(vert|normal|texcoord|face)|geom_(type|size|dataid|matid)$")
_MIRRORED = ("rot180", "hflip")
"""A renderer turns these, since reversing each row afterwards would be slow."""
Scenes = list[Any]
"""One mjvScene for each camera."""


class Renderer(Protocol):
    """OpenGL or the rasteriser. It is made for a model, and draws the scenes of any that looks the same."""

    def draw_all(self, requests: Sequence[DrawRequest]) -> list[Picture]:
        """Draw scenes that `mjv_updateScene` filled, in any order, and leave them as they are."""

    def close(self) -> None: ...


class SceneRenderer(FrameRenderer):
    """Draws MuJoCo scenes with the `Renderer` of the given name, which it keeps while the models look the same."""

    def __init__(self, graphics: MujocoGraphics, name: str, orientation: Orientation, worker: int = 0) -> None:
        super().__init__(orientation)
        self._graphics, self._name, self._worker = graphics, name, worker
        self._option, self._no_perturbation = mujoco.MjvOption(), mujoco.MjvPerturb()
        self._option.geomgroup[:] = [group in graphics.geom_groups for group in range(mujoco.mjNGROUP)]
        self._option.sitegroup[:] = [group in graphics.site_groups for group in range(mujoco.mjNGROUP)]
        self._appearance = b""
        self._renderer: Renderer | None = None
        self._mjv_cameras: list[Any] | None = None
        """None until the episode's first capture, since an episode may never ask for a picture."""
        self._spare: list[Scenes] = []
        self._perturber: ScenePerturber | None = None

    def prepare(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        def on_compile() -> None:
            print("Compiling the rasteriser for this machine, once ...", file=sys.stderr, flush=True)
            meanwhile()

        if self.receipt is None and self._name == "raster":
            from simwire_node.render.raster import warm_up

            warm_up(on_compile)
            self.receipt = {"name": "raster-v1"}
        elif self.receipt is None:
            self.receipt = {"name": "native", "gl": {**vars(self._backend), "software": self._backend.software}}

    def check_scenes(self, simulators: Iterable[Simulator]) -> None:
        if self._name != "raster" or self._graphics.raster_tested:
            return
        from simwire_node.render.raster import why_not_drawable

        for simulator in simulators:
            state = simulator.snapshot(())
            if problem := why_not_drawable(state.model, self._new_scene(state, mujoco.MjvCamera())):
                raise UsageError(f"{simulator.task}: {problem}")

    def begin(self, simulator: Simulator, cameras: Sequence[Camera], looks: EpisodeLooks | None = None) -> None:
        if cameras != self._cameras:
            self._spare = []
        super().begin(simulator, cameras, looks)
        self._mjv_cameras = self._perturber = None
        if cameras and looks and looks.levels:
            state = simulator.snapshot(cameras)
            first = {camera: self._new_scene(state, _mjv_camera(state.model, camera)) for camera in cameras}
            if looks.coverings:  # or the rasteriser would take a recoloured table for a moving one, and be slow
                self.close()
            self._perturber = ScenePerturber(looks, self._graphics, state.model, first)

    def capture(self, simulator: Simulator) -> Scenes:
        state = simulator.snapshot(self._cameras)
        model = state.model
        if self._mjv_cameras is None:
            if (appearance := getattr(simulator, "appearance", None) or _appearance(model)) != self._appearance:
                self.close()
                self._renderer, self._appearance = self._new_renderer(model), appearance
            self._mjv_cameras = [_mjv_camera(model, camera) for camera in self._cameras]
        room = model.ngeom + _SPARE_GEOMS
        scenes = self._spare.pop() if self._spare else [mujoco.MjvScene(model, room) for _ in self._cameras]
        for camera, mjv_camera, scene in zip(self._cameras, self._mjv_cameras, scenes, strict=True):
            self._fill(scene, state, mjv_camera)
            if self._perturber:
                self._perturber.apply(scene, camera)
        return scenes

    def render(self, captured: Scenes, control: int = 0) -> Pictures:
        assert self._renderer is not None
        pictures = Pictures({}, {}, {})
        pairs = zip(captured, self._cameras, strict=True)
        requests = [DrawRequest(scene, camera, self._orientation_of(camera) in _MIRRORED) for scene, camera in pairs]
        for (scene, camera, _), picture in zip(requests, self._renderer.draw_all(requests), strict=True):
            orientation, (rgb, depth) = self._orientation_of(camera), picture
            _check(picture, camera)
            if orientation in ("vflip", "hflip"):
                rgb = oriented(rgb, "vflip")
            pictures.images[camera.name] = self._with_noise(rgb, camera, control)
            if depth is not None:
                pictures.depth[camera.name] = depth if orientation == "native" else oriented(depth, orientation)
                pictures.calibration[camera.name] = calibrate(scene, camera, orientation)
        self._spare.append(captured)
        return pictures

    def close(self) -> None:
        renderer, self._renderer, self._appearance, self._spare = self._renderer, None, b"", []
        self._mjv_cameras = None
        if renderer is not None:
            renderer.close()

    def _new_renderer(self, model: Any) -> Renderer:
        self.prepare()
        patterns = swatches() if self._looks and self._looks.coverings else None
        if self._name == "raster":
            from simwire_node.render.raster import RasterRenderer

            return RasterRenderer(model, patterns)
        return NativeRenderer(model, self._backend, patterns)

    @cached_property
    def _backend(self) -> Backend:
        return choose_backend(self._worker)

    def _new_scene(self, state: MujocoState, mjv_camera: Any) -> Any:
        scene = mujoco.MjvScene(state.model, state.model.ngeom + _SPARE_GEOMS)
        self._fill(scene, state, mjv_camera)
        return scene

    def _fill(self, scene: Any, state: MujocoState, mjv_camera: Any) -> None:
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(*state, self._option, self._no_perturbation, mjv_camera, everything, scene)


def calibrate(scene: Any, camera: Camera, orientation: Orientation = "native") -> Calibration:
    """OpenCV intrinsics and camera-to-world pose. A scene holds two eyes, and the picture is taken between them.

    A mirrored picture has one negative focal length, so that its pose is still a rotation.
    """
    left, right = scene.camera[0], scene.camera[1]
    position, forward, up = ((getattr(left, name) + getattr(right, name)) / 2 for name in ("pos", "forward", "up"))
    pose, up = np.eye(4), -up if orientation == "rot180" else up
    pose[:3] = np.column_stack([np.cross(forward, up), -up, forward, position])
    focal = camera.height * left.frustum_near / (left.frustum_top - left.frustum_bottom)
    across, down = (-focal if orientation == mirror else focal for mirror in ("hflip", "vflip"))
    intrinsics = np.array([[across, 0, (camera.width - 1) / 2], [0, down, (camera.height - 1) / 2], [0, 0, 1]])
    return {"intrinsics": intrinsics, "camera_to_world": pose}


def _appearance(model: Any) -> bytes:
    """A digest of all that a renderer keeps of a model. Whatever else shows is in each scene."""
    digest = blake3(repr((model.vis.quality, model.vis.map, model.vis.global_, model.stat.extent)).encode())
    for name in dir(model):
        if _APPEARANCE.match(name):
            digest.update(np.ravel(getattr(model, name)).view(np.uint8).data)
    return digest.digest()


def _mjv_camera(model: Any, camera: Camera) -> Any:
    eye = mujoco.MjvCamera()
    if orbit := camera.orbit:
        eye.type = mujoco.mjtCamera.mjCAMERA_FREE
        eye.lookat, eye.distance = orbit.lookat, orbit.distance
        eye.azimuth, eye.elevation = orbit.azimuth, orbit.elevation
        return eye
    names = [model.camera(index).name for index in range(model.ncam)]
    if (name := camera.source or camera.name) not in names:
        raise SimwireError(f"the model has no camera {name!r}; it has {', '.join(names)}")
    eye.type, eye.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, names.index(name)
    return eye


def _check(picture: Picture, camera: Camera) -> None:
    size = (camera.height, camera.width)
    rgb, depth = picture
    sound_depth = depth is not None and depth.shape == size and depth.dtype == np.float32
    if rgb.shape != (*size, 3) or rgb.dtype != np.uint8 or camera.depth != sound_depth:
        raise SimwireError(f"the renderer returned a malformed frame for {camera.name}: {rgb.dtype} {rgb.shape}")
