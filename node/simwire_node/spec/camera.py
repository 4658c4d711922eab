"""Cameras as tracks declare them, and what a renderer has to do."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from simwire_bus.stored.run import Orientation
from simwire_bus.wire.messages import Calibration


@dataclass(frozen=True)
class Orbit:
    """A free camera that looks at a world point (metres) from a distance; angles are in degrees."""

    lookat: tuple[float, float, float]
    distance: float
    azimuth: float
    elevation: float


@dataclass(frozen=True)
class Camera:
    """One view of the scene: the model's own camera of this name, or a free one if `orbit` is given.

    Its images are turned as the run's are, unless it has a `turn` of its own.
    """

    name: str
    width: int
    height: int
    depth: bool = False
    orbit: Orbit | None = None
    turn: Orientation | None = None


class Picture(NamedTuple):
    """Fresh C-contiguous arrays, top row first. Depth is in metres along the optical axis."""

    rgb: NDArray[np.uint8]
    depth: NDArray[np.float32] | None


class Renderer(Protocol):
    """Keeps what it needs of a model, and draws the scenes of any model that looks the same."""

    def draw(self, scene: Any, camera: Camera, turned: bool = False) -> Picture:
        """Draw a scene that `mjv_updateScene` filled for `camera`, in any order, and leave the scene as it is.

        With `turned`, the colours come as `rgb[::-1, ::-1]`.
        """

    def close(self) -> None: ...


class Pictures(NamedTuple):
    """What the cameras saw, by camera name. The arrays are never written again, so they can be sent uncopied."""

    images: dict[str, NDArray[np.uint8]]
    depth: dict[str, NDArray[np.float32]]
    calibration: dict[str, Calibration]
