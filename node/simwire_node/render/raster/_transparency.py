"""MuJoCo's rules for which geoms are transparent, and which one is the mirror."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np

from simwire_node.render.raster._canvas import TransparentGeom
from simwire_node.render.raster._lens import Vector, dot
from simwire_node.render.raster._scene import BOX, PLANE, Geoms, Indices, Snapshot, Styles


class Mirror(NamedTuple):
    """A reflective plane, or the top of a reflective box."""

    geom: int
    plane: Vector  # a row that gives a world point's height above the mirror
    corners: list[Vector]
    reflectance: float


class Transparency(NamedTuple):
    panes: list[TransparentGeom]  # nearest first
    mirror: Mirror | None


class _Candidates(NamedTuple):
    """The geoms that these rules may concern, and every geom's half sizes."""

    planes: list[int]
    translucent: list[int]
    reflective: list[int]
    placed: Indices  # those whose poses matter
    sizes: list[list[float]]


def deciding_facts(scene: Snapshot) -> object:
    """All that `sort_by_transparency` depends on, which is much quicker to compare."""
    geoms = scene.geoms
    poses = geoms.poses.take(_suspects(geoms.styles).placed, axis=0)
    return geoms.styles, poses.tobytes(), scene.camera.tobytes(), scene.reflections


def sort_by_transparency(scene: Snapshot) -> Transparency:
    geoms, eye, suspects = scene.geoms, scene.camera[:3].tolist(), _suspects(scene.geoms.styles)
    behind = [geom for geom in suspects.planes if _height(_top(geoms, geom), eye) < 0]
    panes = []
    for geom in sorted({*behind, *suspects.translucent}, key=lambda geom: (_distance(geoms, geom, eye), geom)):
        alpha = float(geoms.styles.materials[geom, 3])
        panes.append(TransparentGeom(geom, 0.3 * alpha, -1) if geom in behind else TransparentGeom(geom, alpha, 1))
    mirrors = [geom for geom in suspects.reflective if geom not in behind]
    return Transparency(panes, _mirror(geoms, mirrors[0], eye) if mirrors and scene.reflections else None)


@functools.lru_cache(maxsize=4)
def _suspects(styles: Styles) -> _Candidates:
    kinds, opaque = styles.forms[:, 0], styles.materials[:, 3] >= 0.995
    reflective = opaque & (styles.materials[:, 7] > 0) & ((kinds == PLANE) | (kinds == BOX))
    visible = styles.materials[:, 3] > 0  # robosuite hides a site by giving it a negative alpha
    groups = visible & (kinds == PLANE), visible & ~opaque, reflective
    planes, translucent, mirrors = (flags.nonzero()[0].tolist() for flags in groups)
    placed = np.array([*planes, *translucent, *mirrors[: len(planes) + 1]], np.int64)
    return _Candidates(planes, translucent, mirrors, placed, styles.forms[:, 4:].view(np.float32).tolist())


def _mirror(geoms: Geoms, geom: int, eye: Vector) -> Mirror | None:
    """Only the first reflective plane or box reflects, and a box only on its top."""
    plane = _top(geoms, geom)
    if _height(plane, eye) < 0:
        return None
    suspects, pose = _suspects(geoms.styles), geoms.poses[geom].reshape(3, 4).tolist()
    x, y, z = suspects.sizes[geom]
    own = itertools.product((-x, x), (-y, y), [0 if geom in suspects.planes else z])
    corners: list[Vector] = [[_height(row, corner) for row in pose] for corner in own]
    return Mirror(geom, plane, corners, float(geoms.styles.materials[geom, 7]))


def _top(geoms: Geoms, geom: int) -> Vector:
    """Of a plane or a box."""
    pose, suspects = geoms.poses[geom].tolist(), _suspects(geoms.styles)
    lift = 0 if geom in suspects.planes else suspects.sizes[geom][2]
    return *pose[2::4], -dot(pose[2::4], pose[3::4]) - lift


def _height(plane: Vector, point: Vector) -> float:
    return dot(plane, point) + plane[3]


def _distance(geoms: Geoms, geom: int, eye: Vector) -> float:
    """From the eye to a sphere around the geom. Planes count as farthest."""
    suspects = _suspects(geoms.styles)
    if geom in suspects.planes:
        return math.inf
    offset, size = [a - b for a, b in zip(geoms.poses[geom, 3::4].tolist(), eye, strict=True)], suspects.sizes[geom]
    return math.sqrt(dot(offset, offset)) - math.sqrt(dot(size, size))
