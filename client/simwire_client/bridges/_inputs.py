"""From a track's observation to a model's inputs: images, flipped, cropped and resized in that order, and state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cv2
import msgspec
import numpy as np
import PIL
from PIL import Image

from simwire_bus.errors import UsageError
from simwire_bus.wire.messages import Array, Description
from simwire_client.bridges._settings import BridgeSettings, ImageSettings, Shape

RESIZER_VERSIONS = {"opencv": cv2.__version__, "pillow": PIL.__version__}
_FLIP_CODES = {"vertical": 0, "horizontal": 1, "both": -1}
_INTERPOLATIONS = {"opencv-linear": cv2.INTER_LINEAR, "opencv-area": cv2.INTER_AREA}


@dataclass(frozen=True)
class Inputs:
    """One observation, prepared for a model. Images are (H, W, 3) RGB uint8, and `state` may be empty."""

    image: Array
    state: Array
    instruction: str
    step: int
    env: int = 0
    more_images: dict[str, Array] = field(default_factory=dict)
    delayed: bool = False
    """Whether the run has a delay."""


class Preprocessor:
    """Turns observations into a model's inputs. Building one checks the settings against the track.

    `state` names the fields to join, or is None for all.
    """

    def __init__(self, settings: BridgeSettings, state: Sequence[str] | None, node: Description) -> None:
        self._track, self._track_with_state = node["track"], node["bridge_presets"].get("track_with_state")
        cameras, fields = node["observation"]["cameras"], node["observation"]["state"]
        if node["observation"]["images"] != "always":
            raise UsageError(f"a model server needs an image at each step, which the {self._track} track does not give")
        if not cameras:
            raise UsageError(
                "a model server needs an image at each step, and this run shows none. Use a track with cameras and no "
                "--state-only-smoke, or give --env-args that make an env show pixels."
            )
        self._has_state, self._cameras, self._dtype = bool(fields), cameras, settings.state_dtype
        more = {key: _with_defaults(image, settings) for key, image in settings.more_images.items()}
        settings.more_images = {**more}
        self._more = {key: self._transform(image) for key, image in more.items()}
        unused = [name for name in cameras if name not in {image.camera for image in more.values()}] or list(cameras)
        if settings.camera is None and len(unused) > 1:
            raise UsageError(
                f"the {self._track} track has several cameras: set camera to one of {', '.join(unused)}, "
                "and name in more_images any others that the model takes"
            )
        self.camera = settings.camera = settings.camera or unused[0]
        first = ImageSettings(camera=self.camera, flip=settings.flip, crop=settings.crop)
        self._first = self._transform(_with_defaults(first, settings))
        self.frame, self.image_size = cameras[self.camera], self._first.size
        names = [self._known("state field", name, list(fields)) for name in (fields if state is None else state)]
        self.state = {name: fields[name] for name in names}
        self.state_size = sum(math.prod(shape) for shape in self.state.values())

    def __call__(
        self, observation: dict[str, Any], instruction: str, step: int, env: int = 0, *, delayed: bool = False
    ) -> Inputs:
        values = [value for name in self.state for value in np.ravel(observation["state"][name])]
        images = observation["images"]
        more = {key: view.apply(images) for key, view in self._more.items()}
        return Inputs(self._first.apply(images), np.array(values, self._dtype), instruction, step, env, more, delayed)

    def blank_observation(self) -> dict[str, Any]:
        """An observation of the track's shapes that shows nothing."""
        return {
            "images": {name: zeros((frame["height"], frame["width"], 3)) for name, frame in self._cameras.items()},
            "state": {name: np.zeros(shape) for name, shape in self.state.items()},
        }

    def require_state(self, needed_by: str, advice: str) -> None:
        if not self.state:
            raise UsageError(f"{needed_by} needs state, and {self.why_no_state}, or {advice}")

    @property
    def why_no_state(self) -> str:
        if self._has_state:
            return 'the setting "state": [] withholds it: leave that out'
        other = f"--track {self._track_with_state}" if self._track_with_state else "a track that has"
        return f"the {self._track} track has none: use {other}"

    def _transform(self, image: ImageSettings) -> "_ImageTransform":
        frame = self._cameras[self._known("camera", image.camera, list(self._cameras))]
        height, width = frame["height"], frame["width"]
        top, bottom, left, right = image.crop or (0, height, 0, width)
        if not (top < bottom <= height and left < right <= width):
            raise UsageError(
                f"crop is [top, bottom, left, right] = {[top, bottom, left, right]}, which is no part of the "
                f"{self._track} track's frame of {height} rows and {width} columns; null turns cropping off"
            )
        size = image.size or (bottom - top, right - left)
        return _ImageTransform(image, (size, size) if isinstance(size, int) else size)

    def _known(self, kind: str, name: str, names: list[str]) -> str:
        if name not in names:
            raise UsageError(
                f"the {self._track} track has no {kind} {name!r}; it has {', '.join(names) or 'none'}"
                + (". See the settings camera and more_images; --cameras chooses a track's" if kind == "camera" else "")
            )
        return name


class _ImageTransform(NamedTuple):
    """The flip, crop and resize that make one of the model's images. `size` is its height and width."""

    settings: ImageSettings
    size: tuple[int, ...]

    def apply(self, images: dict[str, Array]) -> Array:
        settings, (height, width) = self.settings, self.size
        if (image := images.get(settings.camera)) is None:
            raise UsageError(f"this task has no camera {settings.camera}: play the tasks that lack it in another run")
        if settings.flip != "none":
            image = cv2.flip(image, _FLIP_CODES[settings.flip])
        if settings.crop:
            top, bottom, left, right = settings.crop
            image = image[top:bottom, left:right]
        if settings.size is None:
            return image
        if settings.resize in _INTERPOLATIONS:
            return cv2.resize(image, (width, height), interpolation=_INTERPOLATIONS[settings.resize])
        return _letterbox(image, height, width)


def _with_defaults(given: str | ImageSettings, first: BridgeSettings) -> ImageSettings:
    image = ImageSettings(camera=given) if isinstance(given, str) else given
    size = first.size if image.size is msgspec.UNSET else image.size
    return msgspec.structs.replace(image, size=size, resize=image.resize or first.resize)


def zeros(shape: Shape) -> Array:
    """A black image, or a state vector of zeros."""
    return np.zeros(shape, np.float32 if isinstance(shape, int) else np.uint8)


def _letterbox(image: Array, height: int, width: int) -> Array:
    """Fit the image in the middle of a black one. Lengths and margins round down, as in openpi's client."""
    shrink = max(image.shape[0] / height, image.shape[1] / width)
    rows, columns = (max(int(length / shrink), 1) for length in image.shape[:2])
    top, left = (height - rows) // 2, (width - columns) // 2
    canvas = zeros((height, width, 3))
    canvas[top : top + rows, left : left + columns] = Image.fromarray(image).resize(
        (columns, rows), Image.Resampling.BILINEAR
    )
    return canvas
