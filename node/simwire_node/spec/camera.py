"""Cameras as tracks declare them, and the pictures that they give."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from simwire_bus.stored.run import Orientation
from simwire_bus.wire.messages import Calibration

_Value = TypeVar("_Value", bound=np.generic)
FLIPPED_AXES: dict[Orientation, tuple[int, ...]] = {"native": (), "vflip": (0,), "hflip": (1,), "rot180": (0, 1)}


@dataclass(frozen=True)
class Orbit:
    """A free camera that looks at a world point (metres) from a distance; angles are in degrees."""

    lookat: tuple[float, float, float]
    distance: float
    azimuth: float
    elevation: float


@dataclass(frozen=True)
class Camera:
    """One view of the scene: the simulator's own camera of this name, or a free one if `orbit` is given.

    Its images are turned as the run's are, unless it has a `turn` of its own. Sides of 0 stand for whatever size the
    simulator draws, which only a film allows.
    """

    name: str
    width: int
    height: int
    depth: bool = False
    orbit: Orbit | None = None
    turn: Orientation | None = None
    source: str | None = None
    """The simulator's name for it, if that is another."""


class DrawRequest(NamedTuple):
    """A scene to draw, and the camera that it was made for. With `turned`, the colours are to be `rgb[::-1, ::-1]`."""

    scene: Any
    camera: Camera
    turned: bool = False


class Picture(NamedTuple):
    """One camera's picture, in fresh C-contiguous arrays, top row first. Depth is in metres along the optical axis."""

    rgb: NDArray[np.uint8]
    depth: NDArray[np.float32] | None


class Pictures(NamedTuple):
    """What the cameras saw, by camera name. The arrays are never written again, so they can be sent uncopied."""

    images: dict[str, NDArray[np.uint8]]
    depth: dict[str, NDArray[np.float32]]
    calibration: dict[str, Calibration]


def oriented(image: NDArray[_Value], orientation: Orientation) -> NDArray[_Value]:
    """A C-contiguous copy of an image or a depth map, flipped as the orientation says."""
    return np.flip(image, FLIPPED_AXES[orientation]).copy()
