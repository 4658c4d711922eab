"""How a family's pictures are made: what it declares, and the renderer that turns snapshots into pictures."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from simwire_bus.errors import SimwireError
from simwire_bus.stored.contracts import RendererReceipt
from simwire_bus.stored.run import Orientation
from simwire_node.spec.camera import Camera, Pictures, oriented
from simwire_node.spec.looks import EpisodeLooks
from simwire_node.spec.sensor_noise import with_noise
from simwire_node.spec.simulator import Simulator

Images = Mapping[str, NDArray[np.uint8]]


class FrameRenderer(ABC):
    """Turns snapshots into the pictures that a policy is shown. One serves all of a node's episodes, in turn."""

    receipt: RendererReceipt | None = None
    """What draws, for the evidence. None for as long as nothing has needed drawing."""

    def __init__(self, orientation: Orientation) -> None:
        self._orientation = orientation
        self._cameras: Sequence[Camera] = ()
        self._looks: EpisodeLooks | None = None

    @abstractmethod
    def prepare(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Load whatever draws and set `receipt`, so that a renderer that cannot work fails before any episode.

        If that has another process work for long, `meanwhile` is called while it does.
        """

    def check_scenes(self, simulators: Iterable[Simulator]) -> None:  # noqa: B027 - most can draw any scene
        """Raise UsageError if one of these cannot be drawn. Each is built and reset only if it is asked for."""

    def begin(self, simulator: Simulator, cameras: Sequence[Camera], looks: EpisodeLooks | None = None) -> None:
        """Draw an episode from now on. Its simulator is in the initial state."""
        self._cameras, self._looks = cameras, looks

    @abstractmethod
    def capture(self, simulator: Simulator) -> Any:
        """Keep all that is needed to draw the present state, pixel for pixel, after the simulator has moved on."""

    @abstractmethod
    def render(self, captured: Any, control: int = 0) -> Pictures:
        """Draw what was captured after `control` controls, which is then used up."""

    def close(self) -> None:  # noqa: B027 - most have nothing to free
        """Free what it holds. It may be used again."""

    def _orientation_of(self, camera: Camera) -> Orientation:
        return camera.turn or self._orientation

    def _with_noise(self, image: NDArray[np.uint8], camera: Camera, control: int) -> NDArray[np.uint8]:
        sensor = self._looks.sensor if self._looks else None
        return with_noise(image, sensor, camera.name, control) if sensor else image


class OwnPixelsRenderer(FrameRenderer):
    """Checks, copies and orients the images that a simulator drew itself."""

    def prepare(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        self.receipt = {"name": "simulator"}

    def capture(self, simulator: Simulator) -> Images | Callable[[], Images]:
        snapshot = simulator.snapshot(self._cameras)
        return snapshot if callable(snapshot) else self._copied(snapshot)

    def render(self, captured: Images | Callable[[], Images], control: int = 0) -> Pictures:
        images = self._copied(captured()) if callable(captured) else captured
        return Pictures({c.name: self._with_noise(images[c.name], c, control) for c in self._cameras}, {}, {})

    def _copied(self, images: Any) -> Images:
        """A simulator may draw its next frame into the same array."""
        copies = {}
        for camera in self._cameras:
            image = images.get(camera.name) if isinstance(images, Mapping) else None
            shape = (camera.height, camera.width, 3) if camera.width else (*getattr(image, "shape", ())[:2], 3)
            if not isinstance(image, np.ndarray) or (image.dtype, image.shape) != (np.uint8, shape):
                found = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else "no array"
                raise SimwireError(f"the simulator's snapshot has {found} for {camera.name}, and not uint8 {shape}")
            copies[camera.name] = oriented(image, self._orientation_of(camera))
        return copies


@dataclass(frozen=True, kw_only=True)
class Graphics:
    """The graphics of a simulator that draws its own pixels. A subclass stands for a way in which simwire draws."""

    renderers: ClassVar[tuple[str, ...]] = ("native",)
    perturbations: ClassVar[tuple[str, ...]] = ("noise",)
    """The values of `--renderer`, and the kinds of `--perturb` that change pictures, that it can honour."""
    has_depth: ClassVar[bool] = False

    any_size: bool = False
    """Whether `snapshot` draws a camera at whatever size it is given, so that `--cameras` may choose one."""

    @property
    def surface_names(self) -> Sequence[str]:
        """The surfaces that `texture` changes."""
        return ()

    def new_renderer(self, name: str, orientation: Orientation, worker: int = 0) -> FrameRenderer:
        """Make one of `renderers`, which does no work yet. It is called before the simulator's module is imported."""
        return OwnPixelsRenderer(orientation)
