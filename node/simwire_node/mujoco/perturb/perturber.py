"""Applying one episode's moved cameras, lights and textures to each of its scenes."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import mujoco
import numpy as np

from simwire_node.mujoco.graphics import MujocoGraphics
from simwire_node.mujoco.perturb._lights import MovedLights
from simwire_node.mujoco.perturb._rotation import Numbers
from simwire_node.mujoco.perturb._surfaces import CoveredSurfaces, surface_materials
from simwire_node.mujoco.perturb._viewpoint import MovedCamera
from simwire_node.spec.camera import Camera
from simwire_node.spec.looks import EpisodeLooks

_GEOM, _SITE, _PLANE = int(mujoco.mjtObj.mjOBJ_GEOM), int(mujoco.mjtObj.mjOBJ_SITE), int(mujoco.mjtGeom.mjGEOM_PLANE)


class ScenePerturber:
    """Changes an episode's scenes before they are drawn. `first` has each camera's scene of the initial state."""

    def __init__(self, looks: EpisodeLooks, graphics: MujocoGraphics, model: Any, first: Mapping[Camera, Any]) -> None:
        materials = surface_materials(model, graphics.surfaces)
        objects = object_places(model, next(iter(first.values())), graphics.robot_bodies, materials)
        self._cameras = {
            camera.name: MovedCamera(drawn, scene, camera, objects, rides=_rides(model, camera))
            for camera, scene in first.items()
            if (drawn := looks.viewpoint(camera.name))
        }
        centre = np.median(objects, axis=0) if len(objects) else np.zeros(3)
        self._lights = MovedLights(looks.lighting, centre) if looks.lighting else None
        self._surfaces = CoveredSurfaces(looks.coverings, model, materials) if looks.coverings else None

    def apply(self, scene: Any, camera: Camera) -> None:
        for change in (self._cameras.get(camera.name), self._lights, self._surfaces):
            if change:
                change.apply(scene)


def object_places(model: Any, scene: Any, robot: Sequence[str], surfaces: Collection[int]) -> Numbers:
    """The centre of each shape and marker that is drawn, and is neither the robot's nor a surface."""
    own: set[int] = set()
    for body in range(1, model.nbody):
        if model.body(body).name in robot or model.body_parentid[body] in own:
            own.add(body)
    bodies = {_GEOM: model.geom_bodyid, _SITE: model.site_bodyid}
    things = (geom for geom in scene.geoms[: scene.ngeom] if geom.objtype in bodies and geom.type != _PLANE)
    places = [t.pos for t in things if bodies[t.objtype][t.objid] not in own and t.matid not in surfaces]
    return np.array(places, np.float64).reshape(-1, 3)


def _rides(model: Any, camera: Camera) -> bool:
    """Whether a joint moves it."""
    return camera.orbit is None and bool(model.body_weldid[model.camera(camera.source or camera.name).bodyid[0]])
