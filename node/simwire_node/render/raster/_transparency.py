"""MuJoCo's rules for which geoms are transparent, and which one is the mirror."""

import math
from dataclasses import dataclass

import numpy as np

from simwire_node.render.raster._canvas import Pane
from simwire_node.render.raster._lens import Vector, dot
from simwire_node.render.raster._scene import BOX, PLANE, Flags, Geoms, Snapshot


@dataclass(frozen=True)
class Mirror:
    geom: int
    plane: Vector  # a row that gives a world point's height above the mirror
    reflectance: float


@dataclass(frozen=True)
class Transparency:
    opaque: Flags
    panes: list[Pane]  # nearest first
    mirror: Mirror | None


def sort_by_transparency(scene: Snapshot) -> Transparency:
    geoms, eye = scene.geoms, scene.camera[:3].tolist()
    kinds, alphas = geoms.forms[:, 0], geoms.materials[:, 3]
    behind = [geom for geom in (kinds == PLANE).nonzero()[0].tolist() if _height(_top(geoms, geom), eye) < 0]
    opaque = alphas >= 0.995
    for geom in behind:
        opaque[geom] = False
    panes = [
        Pane(geom, 0.3 * float(alphas[geom]), -1) if geom in behind else Pane(geom, float(alphas[geom]), 1)
        for geom in sorted((~opaque).nonzero()[0].tolist(), key=lambda geom: _distance(geoms, geom, eye))
    ]
    return Transparency(opaque, panes, _mirror(geoms, opaque, eye) if scene.reflections else None)


def _mirror(geoms: Geoms, opaque: Flags, eye: Vector) -> Mirror | None:
    """Only the first reflective plane or box reflects, and a box only on its top."""
    for geom in (opaque & (geoms.materials[:, 7] > 0)).nonzero()[0].tolist():
        if geoms.forms[geom, 0] in (PLANE, BOX):
            plane = _top(geoms, geom)
            return Mirror(geom, plane, float(geoms.materials[geom, 7])) if _height(plane, eye) >= 0 else None
    return None


def _size(geoms: Geoms, geom: int) -> list[float]:
    return [float(half) for half in geoms.forms[geom, 4:].view(np.float32)]


def _top(geoms: Geoms, geom: int) -> Vector:
    pose = geoms.poses[geom].tolist()
    lift = _size(geoms, geom)[2] if geoms.forms[geom, 0] == BOX else 0
    return *pose[2::4], -dot(pose[2::4], pose[3::4]) - lift


def _height(plane: Vector, point: Vector) -> float:
    return dot(plane, point) + plane[3]


def _distance(geoms: Geoms, geom: int, eye: Vector) -> float:
    """From the eye to a sphere around the geom. Planes count as farthest."""
    if geoms.forms[geom, 0] == PLANE:
        return math.inf
    offset, size = [a - b for a, b in zip(geoms.poses[geom, 3::4].tolist(), eye, strict=True)], _size(geoms, geom)
    return math.sqrt(dot(offset, offset)) - math.sqrt(dot(size, size))
