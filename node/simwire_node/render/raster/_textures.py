"""A model's textures with their mipmaps, and how each geom wears one."""

import functools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

from simwire_node.render.raster._memory import CachedConcatenation
from simwire_node.render.raster._sampling import CUBE, FLAT, LEVELS, SHARED_CUBE, TABLE_ROW
from simwire_node.render.raster._scene import PLANE, CannotDrawError, Floats, Indices, Ints

_Image = NDArray[np.uint8]  # (face, row, column, RGB and a zero)

_FLAT, _SKYBOX = int(mujoco.mjtTexture.mjTEXTURE_2D), int(mujoco.mjtTexture.mjTEXTURE_SKYBOX)
_RGB = int(mujoco.mjtTextureRole.mjTEXROLE_RGB)
_MESH, _CAPSULE = int(mujoco.mjtGeom.mjGEOM_MESH), int(mujoco.mjtGeom.mjGEOM_CAPSULE)

# For each face of an OpenGL cube map: the directions of its columns, of its rows, and outward.
_X, _Y, _Z = np.eye(3, dtype=np.int64)
_CUBE_AXES = np.array([[-_Z, -_Y, _X], [_Z, -_Y, -_X], [_X, _Z, _Y], [_X, -_Z, -_Y], [_X, -_Y, _Z], [-_X, -_Y, -_Z]])
_LONGEST_EVENLY_MIXED = 25
"""Mesa mixes every odd side unevenly. On shorter ones that would change `raster-v1` on Meta-World and piper."""
_JOINER = CachedConcatenation(2)


class Sky(NamedTuple):
    """What lies behind all geoms: one colour, or a cube texture."""

    colour: int = 0
    texture: int = -1


class Textures:
    """The textures of some models, with their mipmaps.

    `texels` and `table` are what `_sampling` reads.
    """

    def __init__(self, models: Sequence[mujoco.MjModel]) -> None:
        """The materials and textures of each model are numbered after those of the one before."""
        textures: list[tuple[mujoco.MjModel, int]] = []
        self._of_material: list[int] = []
        for model in models:
            own = model.mat_texid[:, _RGB].tolist()
            self._of_material += [texture + len(textures) if texture >= 0 else -1 for texture in own]
            textures += [(model, texture) for texture in range(model.ntex)]
        self._repeat = np.concatenate([model.mat_texrepeat for model in models])
        self._uniform = np.concatenate([model.mat_texuniform for model in models])
        self._flat = np.concatenate([model.tex_type for model in models]) == _FLAT
        self.sky = _sky(models[0])
        self.table = np.zeros((len(textures), TABLE_ROW), np.int32)
        keys = {each: _key(*textures[each]) for each in sorted({*self._of_material, self.sky.texture} - {-1})}
        makers = {key: functools.partial(_texels, *textures[each]) for each, key in keys.items()}
        (self.texels, rows), starts = _JOINER.join(list(makers.items()))
        for each, key in keys.items():
            part = list(makers).index(key)
            self.table[each] = rows.reshape(-1, TABLE_ROW)[part]
            self.table[each, LEVELS:] += starts[0, part]

    def mappings(self, forms: Ints) -> Floats:
        """For each geom: three factors and an offset that lead to texture space, then its texture or -1."""
        sizes = np.maximum(forms[:, 4:].view(np.float32), 1e-12)
        return np.array([self._mapping(form, size) for form, size in zip(forms, sizes, strict=True)], np.float32)

    def _mapping(self, form: Ints, size: Floats) -> list[float]:
        kind, data, material, has_coordinates = form[:4]
        texture = self._of_material[material] if material >= 0 else -1
        if texture < 0:
            return [0, 0, 0, 0, -1]
        _check_wearer(has_coordinates, self._flat[texture])
        if has_coordinates:
            return [1, 1, 0, 0, texture]
        # MuJoCo textures a primitive at unit size, but meshes and the model's planes at their real size.
        real_size = kind == _MESH or (kind == PLANE and data >= 0)
        factors = size if self._uniform[material] else np.ones(3, np.float32)
        if kind == _CAPSULE:  # its coordinates are at unit size already
            size = np.ones(3, np.float32)
        if self._flat[texture]:
            return [*(factors[:2] / size[:2] * self._repeat[material] * [0.5, -0.5]), 0, -0.5, texture]
        return [*(factors if real_size else factors / size), 0, texture]


def check_textures(model: mujoco.MjModel, forms: Ints) -> None:
    """Refuse a model's textures, or their use on geoms, if `Textures` would."""
    _sky(model)
    worn = model.mat_texid[:, _RGB]
    for texture in worn[worn >= 0]:
        _check_channels(model, texture)
    for material, has_coordinates in forms[:, 2:4].tolist():
        if 0 <= material < model.nmat and worn[material] >= 0:
            _check_wearer(has_coordinates, model.tex_type[worn[material]] == _FLAT)


def _check_channels(model: mujoco.MjModel, texture: int) -> None:
    if model.tex_nchannel[texture] != 3:
        raise CannotDrawError("a texture that is not RGB")


def _check_wearer(has_coordinates: int, flat: bool) -> None:
    if has_coordinates and not flat:
        raise CannotDrawError("a cube texture on a mesh with texture coordinates")


def _key(model: mujoco.MjModel, texture: int) -> Hashable:
    form = [int(field[texture]) for field in (model.tex_width, model.tex_height, model.tex_nchannel, model.tex_type)]
    return *form, blake3(model.tex_data[model.tex_adr[texture] :][: form[0] * form[1] * form[2]].data).digest()


def _texels(model: mujoco.MjModel, texture: int) -> list[Ints]:
    """All levels of a texture, and its row of the table."""
    levels = _mipmaps(_image(model, texture))
    faces, height, width, _ = levels[0].shape
    kind = FLAT if model.tex_type[texture] == _FLAT else SHARED_CUBE if faces == 1 else CUBE
    frame = {FLAT: _repeating_border, CUBE: _cube_border, SHARED_CUBE: _shared_cube_border}[kind]
    framed = [frame(level.view(np.int32)[..., 0]).ravel() for level in levels]
    row = np.zeros(TABLE_ROW, np.int32)
    row[: LEVELS + len(levels)] = kind, width, height, len(levels) - 1, *np.cumsum([0, *map(len, framed[:-1])])
    return [np.concatenate(framed), row]


def _image(model: mujoco.MjModel, texture: int) -> _Image:
    width, height = int(model.tex_width[texture]), int(model.tex_height[texture])
    _check_channels(model, texture)
    face_height = height if model.tex_type[texture] == _FLAT else width
    rgb = model.tex_data[model.tex_adr[texture] :][: width * height * 3].reshape(-1, face_height, width, 3)
    image = np.zeros((*rgb.shape[:3], 4), np.uint8)
    for channel in range(3):
        image[..., channel] = rgb[..., channel]
    return image


def _sky(model: mujoco.MjModel) -> Sky:
    skyboxes = np.flatnonzero(model.tex_type == _SKYBOX).tolist()
    if not skyboxes:
        return Sky()
    colours = _image(model, skyboxes[0]).view(np.int32)
    return Sky(colour=int(colours.max())) if colours.min() == colours.max() else Sky(texture=skyboxes[0])


def _mipmaps(image: _Image) -> list[_Image]:
    levels = [image]
    while max(levels[-1].shape[1:3]) > 1:
        levels.append(_halve(_halve(levels[-1], axis=2), axis=1))
    return levels


def _halve(image: _Image, axis: int) -> _Image:
    """Halve an image along one axis, as Mesa does: a new texel mixes the two old ones nearest to its centre."""
    old = image.shape[axis]
    new = max(old // 2, 1)
    first, share = np.divmod(((2 * np.arange(new) + 1) * old * 128 + new // 2) // new - 128, 256)
    a, b = image.take(first, axis), image.take(first + 1, axis, mode="clip")
    if old % 2 and old > _LONGEST_EVENLY_MIXED:
        share = share.astype(np.uint16).reshape(-1, *[1] * (3 - axis))
        return np.asarray((a * (256 - share) + b * share + 128) >> 8, np.uint8)
    mean: _Image = (a | b) - ((a ^ b) >> 1)
    return mean


def _repeating_border(level: Ints) -> Ints:
    return np.pad(level, ((0, 0), (1, 1), (1, 1)), mode="wrap")


def _cube_border(level: Ints) -> Ints:
    """Six faces, each framed by the texels of its neighbours, so that filtering leaves no seam."""
    framed, (rows, columns, borders) = _repeating_border(level), _seams(level)
    framed[:, rows, columns] = borders
    return framed


def _shared_cube_border(level: Ints) -> Ints:
    """One image for all six faces, then for each face the two outer lines of each side: only those differ."""
    framed, (rows, columns, borders) = _repeating_border(level)[0], _seams(level)
    rims = []
    for border in borders:
        framed[rows, columns] = border
        rims += [rim.flatten() for rim in (framed[:2], framed[-2:], framed[:, :2], framed[:, -2:])]
    return np.concatenate([framed.ravel(), *rims])


def _seams(level: Ints) -> tuple[Indices, Indices, Ints]:
    """The rows and columns of a face's frame, and for each face the neighbours' texels that go there."""
    size = level.shape[1]
    rows, columns, sources = _seam_places(size)
    return rows, columns, np.broadcast_to(level, (6, size, size))[sources]


@functools.lru_cache(maxsize=32)
def _seam_places(size: int) -> tuple[Indices, Indices, tuple[Indices, Indices, Indices]]:
    along, ends = np.tile(np.arange(size + 2), 2), np.repeat([0, size + 1], size + 2)
    rows, columns = np.concatenate([along, ends]), np.concatenate([ends, along])
    on_face = np.stack([2 * columns - size - 1, 2 * rows - size - 1, np.full_like(rows, size)], axis=-1)
    directions = on_face @ _CUBE_AXES
    neighbours = (directions @ _CUBE_AXES[:, 2].T).argmax(axis=-1)
    places = (_CUBE_AXES[neighbours, :2] @ directions[..., None])[..., 0]
    texels = np.clip((places + size) // 2, 0, size - 1)
    return rows, columns, (neighbours, texels[..., 1], texels[..., 0])
