"""What the rasteriser needs of an `mjvScene`, copied out of MuJoCo's memory in one go."""

import ctypes
import functools
import math
import weakref
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from simwire_bus.errors import SimwireError

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int32]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]

PLANE, BOX = int(mujoco.mjtGeom.mjGEOM_PLANE), int(mujoco.mjtGeom.mjGEOM_BOX)
_STATIC, _DECOR = int(mujoco.mjtCatBit.mjCAT_STATIC), int(mujoco.mjtCatBit.mjCAT_DECOR)

# The C structs of mjvisualize.h, as 4-byte words.
_GEOM_WORDS, _LIGHT_WORDS, _CAMERA_WORDS = 59, 22, 16
_TYPE, _DATA, _CATEGORY, _MATERIAL, _TEXCOORD, _SIZE, _POSITION, _MATRIX, _RGBA, _LABEL = (
    0,
    1,
    4,
    5,
    6,
    8,
    11,
    14,
    23,
    31,
)
_STYLE = np.array([_TYPE, _DATA, _MATERIAL, _TEXCOORD, *range(_SIZE, _SIZE + 3), _CATEGORY, *range(_RGBA, _LABEL)])
_POSE = np.array([[*range(_MATRIX + 3 * row, _MATRIX + 3 * row + 3), _POSITION + row] for row in range(3)]).ravel()

_FLAG = mujoco.mjtRndFlag
_SHADOW, _REFLECTION, _SKYBOX = int(_FLAG.mjRND_SHADOW), int(_FLAG.mjRND_REFLECTION), int(_FLAG.mjRND_SKYBOX)
_REQUIRED_FLAGS = [
    (flag.name, int(flag), flag == _FLAG.mjRND_CULL_FACE)
    for flag in (
        _FLAG.mjRND_WIREFRAME,
        _FLAG.mjRND_ADDITIVE,
        _FLAG.mjRND_FOG,
        _FLAG.mjRND_SEGMENT,
        _FLAG.mjRND_CULL_FACE,
    )
]


class CannotDrawError(SimwireError):
    """The model, scene or camera has a feature that the rasteriser lacks."""

    def __init__(self, feature: str) -> None:
        super().__init__(f"The raster renderer cannot draw {feature}. Use --renderer native.")


class Styles:
    """All of the geoms but their poses. It seldom changes, so frames share it, and what follows from it."""

    def __init__(self, words: Ints) -> None:
        self.words = words
        self.forms: Ints = words[:, :7].copy()  # type, data ID, material ID, whether it has texture coordinates, sizes
        self.form_bytes = self.forms.tobytes()
        self.materials: Floats = (
            words[:, 8:].copy().view(np.float32)
        )  # RGBA, emission, specular, shininess, reflectance
        kinds, categories = words[:, 0], words[:, 7]
        self.fixed_to_world: Flags = categories == _STATIC  # a hint only: a reset can move these too
        # Planes are left out: a floor would fill the shadow map, to shade only what lies beneath it.
        self.cast_shadows: Flags = (categories != _DECOR) & (kinds != PLANE)


class Geoms(NamedTuple):
    """The style and the pose of each geom of the scene, a row for each."""

    styles: Styles
    poses: Floats  # geom to world, as three rows of 4, in metres


class ShadowLight(NamedTuple):
    """The light that casts shadows."""

    light: int
    position: tuple[float, ...]
    direction: tuple[float, ...]


class Snapshot(NamedTuple):
    geoms: Geoms
    lights: Floats  # a row for each, with the columns that `_lighting` names
    sun: ShadowLight | None
    camera: Floats  # an mjvGLCamera, midway between the eyes
    reflections: bool
    sky: bool


class _SceneMemory:
    """Views of a scene's C arrays. Reaching those through MuJoCo's bindings at each frame would be slow."""

    def __init__(self, scene: mujoco.MjvScene) -> None:
        first, second = (light.pos.ctypes.data for light in scene.lights[:2])
        if second - first != 4 * _LIGHT_WORDS:
            raise CannotDrawError(
                f"the scenes of MuJoCo {mujoco.__version__}, which lays them out otherwise than 3.3.0"
            )
        self.geoms = _view(scene.geoms[0].size, 4 * _SIZE, 4 * scene.maxgeom * _GEOM_WORDS)
        self.lights = _view(scene.lights[0].pos, 0, 4 * len(scene.lights) * _LIGHT_WORDS)
        self.eyes = _view(scene.camera[0].pos, 0, 4 * 2 * _CAMERA_WORDS)
        self.flags = _view(scene.flags, 0, len(scene.flags))
        self.last_eyes, self.camera = b"", np.zeros(0, np.float32)


_memories: weakref.WeakKeyDictionary[mujoco.MjvScene, _SceneMemory] = weakref.WeakKeyDictionary()


def read_scene(scene: mujoco.MjvScene) -> Snapshot:
    if not scene.ngeom:
        raise CannotDrawError("a scene with no geoms")
    if not scene.nlight:
        raise CannotDrawError("a scene with no light")
    if scene.stereo or scene.enabletransform or scene.framewidth:
        raise CannotDrawError("a scene with stereo, a model transform or a frame")
    memory = _memories.get(scene) or _memories.setdefault(scene, _SceneMemory(scene))
    flags = bytes(memory.flags)
    for name, index, wanted in _REQUIRED_FLAGS:
        if flags[index] != wanted:
            raise CannotDrawError(f"a scene with {name} {'off' if wanted else 'on'}")
    lights, sun = _parse_lights(bytes(memory.lights[: 4 * scene.nlight * _LIGHT_WORDS]), bool(flags[_SHADOW]))
    if (eyes := bytes(memory.eyes)) != memory.last_eyes:
        memory.camera, memory.last_eyes = _read_camera(scene), eyes
    geoms = _parse_geoms(bytes(memory.geoms[: 4 * scene.ngeom * _GEOM_WORDS]))
    return Snapshot(geoms, lights, sun, memory.camera, bool(flags[_REFLECTION]), bool(flags[_SKYBOX]))


def _view(field: NDArray[Any], offset: int, size: int) -> memoryview:
    """Bytes that start `offset` before a field of a C struct. The view does not keep their owner alive."""
    return memoryview((ctypes.c_char * size).from_address(field.ctypes.data - offset))


def _parse_geoms(memory: bytes) -> Geoms:
    if any(memory[4 * _LABEL :: 4 * _GEOM_WORDS]):
        raise CannotDrawError("text labels")
    words: Floats = np.ndarray((len(memory) // (4 * _GEOM_WORDS), _GEOM_WORDS), np.float32, memory)
    return Geoms(_parse_styles(words.take(_STYLE, axis=1).tobytes()), words.take(_POSE, axis=1))


@functools.lru_cache(maxsize=4)
def _parse_styles(memory: bytes) -> Styles:
    return Styles(np.frombuffer(memory, np.int32).reshape(-1, len(_STYLE)))


@functools.lru_cache(maxsize=16)
def _parse_lights(memory: bytes, shadows: bool) -> tuple[Floats, ShadowLight | None]:
    values = np.frombuffer(memory, np.float32).reshape(-1, _LIGHT_WORDS)
    _, directional, casting, _ = values.view(np.uint8)[:, 80:84].T
    if shadows and (casting > directional).any():
        raise CannotDrawError("the shadows of a spot light")
    suns = [
        ShadowLight(i, tuple(row[:3]), tuple(row[3:6]))
        for i, row in enumerate(values.tolist())
        if casting[i] and shadows
    ]
    if len(suns) > 1:
        raise CannotDrawError("shadows of more than one light")
    edges = [round(math.cos(math.radians(cutoff)), 9) for cutoff in values[:, 9].tolist()]
    spots = np.column_stack([1 - directional, values[:, :3], values[:, 6:9], edges, values[:, 10]])
    return np.hstack([-values[:, 3:6], values[:, 11:20], spots.astype(np.float32)]), suns[0] if suns else None


def _read_camera(scene: mujoco.MjvScene) -> Floats:
    camera = mujoco.mjv_averageCamera(*scene.camera)
    if camera.orthographic:
        raise CannotDrawError("through an orthographic camera")
    return np.frombuffer(bytes(_view(camera.pos, 0, 4 * _CAMERA_WORDS)), np.float32)
