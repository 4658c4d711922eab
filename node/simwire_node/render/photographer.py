"""Photographing the simulator: a cheap snapshot now, and its pixels whenever there is time."""

import re
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np
from blake3 import blake3

from simwire_bus.errors import SimwireError
from simwire_bus.stored.run import Orientation
from simwire_bus.wire.messages import Calibration
from simwire_node.render.perturb.retoucher import Retoucher
from simwire_node.spec.camera import Camera, Picture, Pictures, Renderer
from simwire_node.spec.family import Staging
from simwire_node.spec.looks import EpisodeLooks
from simwire_node.spec.simulator import Simulator

_SPARE_GEOMS = 1000
_LOOKS = re.compile("(tex|mat|hfield|skin)_|mesh_(vert|normal|texcoord|face)|geom_(type|size|dataid|matid)$")
Scenes = list[Any]
"""One mjvScene for each camera."""


class Photographer:
    """Keeps one renderer, and its scenes, for as long as the episodes' models look the same."""

    def __init__(
        self, cameras: Sequence[Camera], orientation: Orientation, new_renderer: Callable[[Any], Renderer]
    ) -> None:
        self._cameras = cameras
        self._orientation = orientation
        self._new_renderer = new_renderer
        self._option, self._perturb = mujoco.MjvOption(), mujoco.MjvPerturb()
        self._episode: Callable[[], Simulator | None] = lambda: None
        self._looks = b""
        self._renderer: Renderer | None = None
        self._eyes: list[Any] = []
        self._spare: list[Scenes] = []
        self._retoucher: Retoucher | None = None

    def aim(self, cameras: Sequence[Camera]) -> None:
        """Use these cameras from the next episode on, and draw the scene as it is."""
        self._retoucher = None
        if cameras != self._cameras:
            self._cameras, self._spare, self._episode = cameras, [], lambda: None

    def perturb(self, simulator: Simulator, looks: EpisodeLooks, staging: Staging) -> None:
        """Draw with these looks until the next `aim`. The simulator is in its episode's first state."""
        model, first = simulator.model, {}
        for camera in self._cameras:
            first[camera] = mujoco.MjvScene(model, model.ngeom + _SPARE_GEOMS)
            self._fill(first[camera], simulator, _eye(model, camera))
        if looks.coverings:  # or the rasteriser would take a recoloured table for a moving one, and be slow
            self.close()
        self._retoucher = Retoucher(looks, staging, model, first)

    def snapshot(self, simulator: Simulator) -> Scenes:
        """Keep all that is needed to draw the present state, pixel for pixel."""
        model = simulator.model
        if simulator is not self._episode():
            if (looks := _looks(model)) != self._looks:
                self.close()
                self._renderer, self._looks = self._new_renderer(model), looks
            self._eyes, self._episode = [_eye(model, camera) for camera in self._cameras], weakref.ref(simulator)
        room = model.ngeom + _SPARE_GEOMS
        scenes = self._spare.pop() if self._spare else [mujoco.MjvScene(model, room) for _ in self._cameras]
        for camera, eye, scene in zip(self._cameras, self._eyes, scenes, strict=True):
            self._fill(scene, simulator, eye)
            if self._retoucher:
                self._retoucher.edit(scene, camera)
        return scenes

    def develop(self, snapshot: Scenes, control: int = 0) -> Pictures:
        """Draw a snapshot, which is then used up. It was taken after `control` controls."""
        assert self._renderer is not None
        view = Pictures({}, {}, {})
        for camera, scene in zip(self._cameras, snapshot, strict=True):
            turned = (camera.turn or self._orientation) == "rot180"
            rgb, depth = picture = self._renderer.draw(scene, camera, turned)
            _check(picture, camera)
            view.images[camera.name] = self._retoucher.finish(rgb, camera, control) if self._retoucher else rgb
            if depth is not None:
                view.depth[camera.name] = depth[::-1, ::-1].copy() if turned else depth
                view.calibration[camera.name] = calibrate(scene, camera, turned)
        self._spare.append(snapshot)
        return view

    def close(self) -> None:
        renderer, self._renderer, self._looks, self._spare = self._renderer, None, b"", []
        self._episode = lambda: None
        if renderer is not None:
            renderer.close()

    def _fill(self, scene: Any, simulator: Simulator, eye: Any) -> None:
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(*simulator.snapshot(), self._option, self._perturb, eye, everything, scene)


def calibrate(scene: Any, camera: Camera, turned: bool = False) -> Calibration:
    """OpenCV intrinsics and camera-to-world pose. A scene holds two eyes, and the picture is taken between them."""
    left, right = scene.camera[0], scene.camera[1]
    position, forward, up = ((getattr(left, name) + getattr(right, name)) / 2 for name in ("pos", "forward", "up"))
    pose, up = np.eye(4), -up if turned else up
    pose[:3] = np.column_stack([np.cross(forward, up), -up, forward, position])
    focal = camera.height * left.frustum_near / (left.frustum_top - left.frustum_bottom)
    intrinsics = np.array([[focal, 0, (camera.width - 1) / 2], [0, focal, (camera.height - 1) / 2], [0, 0, 1]])
    return {"intrinsics": intrinsics, "camera_to_world": pose}


def _looks(model: Any) -> bytes:
    """A digest of all that a renderer keeps of a model. Whatever else shows is in each scene."""
    digest = blake3(repr((model.vis.quality, model.vis.map, model.vis.global_, model.stat.extent)).encode())
    for name in dir(model):
        if _LOOKS.match(name):
            digest.update(np.ravel(getattr(model, name)).view(np.uint8).data)
    return digest.digest()


def _eye(model: Any, camera: Camera) -> Any:
    eye = mujoco.MjvCamera()
    if orbit := camera.orbit:
        eye.type = mujoco.mjtCamera.mjCAMERA_FREE
        eye.lookat, eye.distance = orbit.lookat, orbit.distance
        eye.azimuth, eye.elevation = orbit.azimuth, orbit.elevation
        return eye
    names = [model.camera(index).name for index in range(model.ncam)]
    if camera.name not in names:
        raise SimwireError(f"the model has no camera {camera.name!r}; it has {', '.join(names)}")
    eye.type, eye.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, names.index(camera.name)
    return eye


def _check(picture: Picture, camera: Camera) -> None:
    size = (camera.height, camera.width)
    rgb, depth = picture
    sound_depth = depth is not None and depth.shape == size and depth.dtype == np.float32
    if rgb.shape != (*size, 3) or rgb.dtype != np.uint8 or camera.depth != sound_depth:
        raise SimwireError(f"the renderer returned a malformed frame for {camera.name}: {rgb.dtype} {rgb.shape}")
