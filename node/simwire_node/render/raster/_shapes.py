"""Geoms as triangles, divided as MuJoCo divides them: lighting is per vertex, so the division shows."""

import functools
import itertools
import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np
from blake3 import blake3

from simwire_node.render.raster._coverage import BLOCK, RUN
from simwire_node.render.raster._memory import CachedConcatenation
from simwire_node.render.raster._scene import BOX, PLANE, CannotDrawError, Doubles, Floats, Indices, Ints

_TYPE = mujoco.mjtGeom
_DRAWN = {"PLANE", "BOX", "SPHERE", "ELLIPSOID", "CYLINDER", "CAPSULE", "MESH"}
_MOST_PLANE_CELLS = 198
_MESH, _CAPSULE = int(_TYPE.mjGEOM_MESH), int(_TYPE.mjGEOM_CAPSULE)
_HIGH_SIDES = np.array(list(itertools.product((False, True), repeat=3)) * 2).T
_JOINER = CachedConcatenation(4)

# Below, a surface is an array of (triangle, corner, 6): position in the geom's frame, then normal.


@dataclass(frozen=True)
class Triangles:
    """All geoms of a scene in order, in blocks of 16 triangles. Block 0 is blank, so that 0 can mean no triangle."""

    corners: Floats  # (block, corner, axis, lane), flat; padding has no area
    details: Floats  # (triangle, 16), flat: for each corner x, y, z, normal z, and normal x and y as int16; one spare
    first_blocks: Indices  # one for each geom, then the end
    bounds: Floats  # (box, axis, lane), flat, with the corners twice: a box around a geom, then one around each run
    first_bounds: Indices  # where each geom's start
    coordinates: Floats  # (triangle, corner, 3), flat, of the geoms that do not take their texture by position
    first_coordinates: Indices  # where each geom's start, then the end


class _Mesh(NamedTuple):
    """Each array of values is followed by the indices that the faces' corners have in it."""

    vertices: Floats
    faces: Ints
    normals: Floats
    face_normals: Ints
    coordinates: Floats
    face_coordinates: Ints


def check_shapes(forms: Ints) -> None:
    """Refuse geoms that `Shapes` cannot turn into triangles."""
    for (kind, data), size in zip(forms[:, :2].tolist(), forms[:, 4:].view(np.float32).tolist(), strict=True):
        if _TYPE(kind).name.removeprefix("mjGEOM_") not in _DRAWN:
            raise CannotDrawError(f"a geom of type {_TYPE(kind).name}")
        if kind == _MESH and data % 2:
            raise CannotDrawError("the convex hull of a mesh")
        if kind == PLANE and min(size[:2]) <= 0:
            raise CannotDrawError("an infinite plane")


class Shapes:
    """The meshes and tessellation settings of a model."""

    def __init__(self, model: mujoco.MjModel) -> None:
        quality = model.vis.quality
        self._slices, self._stacks, self._quads = quality.numslices, quality.numstacks, quality.numquads
        self._meshes = [_read_mesh(model, mesh) for mesh in range(model.nmesh)]
        self.box_top_triangles: int = 2 * self._quads**2  # a box begins with these

    def triangles(self, forms: Ints) -> Triangles:
        check_shapes(forms)
        makers = [(self._key(form), functools.partial(self._blocks, form)) for form in forms]
        arrays, starts = _JOINER.join([("blank", lambda: _blocks(np.zeros((1, 3, 6)))), *makers])
        corners, details, bounds, coordinates = (array.view(np.float32) for array in arrays)
        first_blocks, _, first_bounds, first_coordinates = starts[:, 1:].copy()
        return Triangles(corners, details, first_blocks // BLOCK, bounds, first_bounds, coordinates, first_coordinates)

    def _key(self, form: Ints) -> Hashable:
        """Everything that a geom's triangles depend on."""
        kind, data = form[:2].tolist()
        if kind == _MESH:
            return int(form[3]), *(
                blake3(array.view(np.uint8).ravel().data).digest() for array in self._meshes[data // 2]
            )
        return kind, data >= 0, form[4:].tobytes(), self._slices, self._stacks, self._quads

    def _blocks(self, form: Ints) -> list[Ints]:
        kind, data, _, has_coordinates = form[:4].tolist()
        surface = self._surface(kind, data, form[4:].view(np.float32).astype(np.float64))
        if kind == _CAPSULE:  # MuJoCo textures its tube and each cap at unit size
            return _blocks(surface, self._surface(kind, data, np.ones(3))[..., :3])
        if kind == _MESH and has_coordinates:
            mesh = self._meshes[data // 2]
            return _blocks(surface, mesh.coordinates.take(mesh.face_coordinates, axis=0))
        return _blocks(surface)

    def _surface(self, kind: int, data: int, size: Doubles) -> Doubles | Floats:
        if kind == PLANE:
            return self._plane(size, own_grid=data >= 0)
        if kind == BOX:
            return _scaled(self._box(), size)
        if kind in (int(_TYPE.mjGEOM_SPHERE), int(_TYPE.mjGEOM_ELLIPSOID)):
            return _scaled(np.concatenate([self._dome(-1), self._dome(1)]), size)
        if kind == int(_TYPE.mjGEOM_CYLINDER):
            return _scaled(np.concatenate([self._disk(-1), self._tube(), self._disk(1)]), size)
        if kind == _CAPSULE:
            radii, lift = np.array([size[0], size[1], (size[0] + size[1]) / 2]), np.array([0, 0, size[2], 0, 0, 0])
            caps = [_scaled(self._dome(side), radii) + side * lift for side in (1, -1)]
            return np.vstack([_scaled(self._tube(), size), *caps])
        return _mesh_surface(self._meshes[data // 2])

    def _plane(self, size: Doubles, own_grid: bool) -> Doubles:
        if not own_grid:
            return _sheet(self._steps(self._quads) * size[0], self._steps(self._quads) * size[1], 0)
        return _sheet(_grid_lines(size[0], size[2]), _grid_lines(size[1], size[2]), 0)

    def _box(self) -> Doubles:
        top = _sheet(self._steps(self._quads), self._steps(self._quads), 1)
        bottom = top * [1, -1, -1, 1, -1, -1]
        to_x, to_y = [2, 0, 1, 5, 3, 4], [0, 2, 1, 3, 5, 4]
        along_y = [face[..., to_y] * [1, -1, 1, 1, -1, 1] for face in (top, bottom)]
        return np.concatenate([top, bottom, top[..., to_x], bottom[..., to_x], *along_y])

    def _dome(self, side: int) -> Doubles:
        rings = self._stacks // 2
        radius, height = _circle(np.arange(rings + 1)[::side] * side / (4 * rings))
        return self._revolve(radius, height, radius, height)

    def _tube(self) -> Doubles:
        height = self._steps(self._stacks)
        return self._revolve(np.ones_like(height), height, np.ones_like(height), np.zeros_like(height))

    def _disk(self, side: int) -> Doubles:
        rings = self._stacks // 2
        radius = np.arange(rings + 1)[::-side] / rings
        return self._revolve(radius, np.full_like(radius, side), np.zeros_like(radius), np.full_like(radius, side))

    def _revolve(self, radius: Doubles, height: Doubles, normal_out: Doubles, normal_up: Doubles) -> Doubles:
        cos, sin = (values[:, None] for values in _circle(np.arange(self._slices + 1) / self._slices))
        parts = np.broadcast_arrays(cos * radius, sin * radius, height, cos * normal_out, sin * normal_out, normal_up)
        return _split_quads(np.stack(parts, axis=-1))

    @staticmethod
    def _steps(count: int) -> Doubles:
        return np.arange(count + 1) * 2 / count - 1


def _circle(turns: Doubles) -> tuple[Doubles, Doubles]:
    """Cosines and sines, rounded so that every maths library gives the same."""
    angles = [math.tau * turn for turn in turns]
    return np.array([round(math.cos(a), 9) for a in angles]), np.array([round(math.sin(a), 9) for a in angles])


def _grid_lines(half_size: float, spacing: float) -> Doubles:
    """Lines across a plane: an even number of whole cells, centred, with the remainder shared between both ends."""
    half_cell = max(spacing, half_size / _MOST_PLANE_CELLS)
    cells = int(half_size / half_cell) // 2 * 2
    return np.array([-half_size, *((np.arange(cells + 1) * 2 - cells) * half_cell), half_size])


def _sheet(xs: Doubles, ys: Doubles, height: float) -> Doubles:
    return _split_quads(np.stack(np.broadcast_arrays(xs[:, None], ys, height, 0.0, 0.0, 1.0), axis=-1))


def _split_quads(grid: Doubles) -> Doubles:
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    triangles: Doubles = np.stack([a, b, d, b, c, d], axis=2).reshape(-1, 3, 6)
    return triangles


def _unit(vectors: Doubles) -> Doubles:
    x, y, z = np.moveaxis(vectors, -1, 0)
    unit: Doubles = vectors / np.maximum(np.sqrt(x * x + y * y + z * z), 1e-18)[..., None]
    return unit


def _scaled(surface: Doubles, size: Doubles) -> Doubles:
    return np.concatenate([surface[..., :3] * size, _unit(surface[..., 3:] / np.maximum(size, 1e-12))], axis=-1)


def _read_mesh(model: mujoco.MjModel, mesh: int) -> _Mesh:
    faces = slice(model.mesh_faceadr[mesh], model.mesh_faceadr[mesh] + model.mesh_facenum[mesh])
    arrays = (
        model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]],
        model.mesh_face[faces],
        model.mesh_normal[model.mesh_normaladr[mesh] :][: model.mesh_normalnum[mesh]],
        model.mesh_facenormal[faces],
        model.mesh_texcoord[model.mesh_texcoordadr[mesh] :][: model.mesh_texcoordnum[mesh]],
        model.mesh_facetexcoord[faces],
    )
    return _Mesh(*(array.copy() for array in arrays))


def _mesh_surface(mesh: _Mesh) -> Floats:
    """A corner takes its face's normal where its own is too far from that, which keeps creases sharp.

    MuJoCo leaves alone the normals of a mesh that has texture coordinates.
    """
    points, smooth = mesh.vertices.take(mesh.faces, axis=0), mesh.normals.take(mesh.face_normals, axis=0)
    if len(mesh.coordinates):
        return np.concatenate([points, smooth], axis=-1)
    flat = _unit(np.cross(points[:, 1] - points[:, 0], points[:, 2] - points[:, 0]))[:, None]
    x, y, z = np.moveaxis(smooth * flat, -1, 0)
    return np.concatenate([points, np.where((x + y + z < 0.8)[..., None], flat, smooth)], axis=-1)


def _blocks(surface: Doubles | Floats, coordinates: Doubles | Floats | None = None) -> list[Ints]:
    """One geom's corners, details, bounds and coordinates, as the words of `Triangles`."""
    padded = np.zeros((-(-len(surface) // 16) * 16, 3, 6), np.float32)
    padded[: len(surface)] = surface
    corners = padded.reshape(-1, 16, 3, 6)[..., :3].transpose(0, 2, 3, 1).copy()
    on_texture = np.zeros((0 if coordinates is None else len(padded) + 1, 3, 3), np.float32)  # read 16 at a time
    if coordinates is not None:
        on_texture[: len(surface), :, : coordinates.shape[2]] = coordinates
    parts = corners, _details(padded), _boxes(surface.astype(np.float32)), on_texture
    return [array.ravel().view(np.int32) for array in parts]


def _details(surface: Floats) -> Floats:
    """A cache line for each triangle."""
    details = np.zeros((len(surface), 16), np.float32)
    corners = details[:, :15].reshape(-1, 3, 5)
    corners[..., :3], corners[..., 3] = surface[..., :3], surface[..., 5]
    corners[..., 4:] = np.rint(surface[..., 3:5] * 32767).astype(np.int16).view(np.float32)
    return details.ravel()


def _boxes(surface: Floats) -> Floats:
    """A box around all triangles, and one around each run of blocks."""
    points = surface[..., :3].reshape(-1, 3)
    starts = np.arange(0, len(points), RUN * 16 * 3)
    low, high = np.minimum.reduceat(points, starts) - 1e-4, np.maximum.reduceat(points, starts) + 1e-4
    low, high = np.vstack([low.min(axis=0), low]), np.vstack([high.max(axis=0), high])
    boxes: Floats = np.where(_HIGH_SIDES, high[..., None], low[..., None])
    return boxes
