"""The values that a policy logs with a call: numbers, texts and small images. Both ends check them alike."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simwire_bus.errors import Code, Refusal
from simwire_bus.stored.events import LoggedImage, LoggedValue
from simwire_bus.wire.limits import MAX_LOG_BYTES, MAX_LOG_IMAGES, MAX_LOG_NAMES, MAX_NAME_LENGTH

Sent = float | str | NDArray[Any]


def checked_log(log: object) -> dict[str, Sent] | None:
    """A log as it is sent, or None if it is empty. A tensor becomes a number or an array, and None is left out."""
    if log is None:
        return None
    if not isinstance(log, Mapping) or len(log) > MAX_LOG_NAMES:
        raise _refused(f"must be a dict of at most {MAX_LOG_NAMES} values")
    if not all(isinstance(name, str) and 0 < len(name) <= MAX_NAME_LENGTH for name in log):
        raise _refused(f"must have texts of 1 to {MAX_NAME_LENGTH} characters as its names")
    values = {name: _checked(name, value) for name, value in log.items() if value is not None}
    if (images := sum(isinstance(value, np.ndarray) for value in values.values())) > MAX_LOG_IMAGES:
        raise _refused(f"has {images} images, and the limit is {MAX_LOG_IMAGES} a call")
    if (size := sum(map(_size, values.values()))) > MAX_LOG_BYTES:
        raise _too_large(f"{size:,} bytes of texts and images")
    return values or None


def as_stored(log: Mapping[str, Sent]) -> dict[str, LoggedValue]:
    def stored(value: Sent) -> LoggedValue:
        if isinstance(value, np.ndarray):
            return LoggedImage("uint8" if value.dtype == np.uint8 else "float32", list(value.shape), value.tobytes())
        return value if isinstance(value, str) or math.isfinite(value) else None

    return {name: stored(value) for name, value in log.items()}


def as_sent(log: Mapping[str, LoggedValue]) -> dict[str, Sent]:
    known = {name: math.nan if value is None else value for name, value in log.items()}
    return {name: value.array() if isinstance(value, LoggedImage) else value for name, value in known.items()}


def _checked(name: str, value: Any) -> Sent:
    if isinstance(value, str):
        return value
    if math.prod(getattr(value, "shape", ())) > MAX_LOG_BYTES:
        raise _too_large(f"an image of the shape {tuple(value.shape)} in {name!r}")
    try:
        is_bytes = str(getattr(value, "dtype", "")).endswith("uint8")
        array = np.asarray(value.tolist() if hasattr(value, "tolist") else value)  # as a tensor on any device can
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise _refused(f"has a {type(value).__name__} in {name!r}: log a number, a text, or an image as an array")
    if array.size == 1 and array.ndim < 2:
        return float(array.item())
    if array.ndim == 2 and array.size:
        return array.astype(np.uint8 if is_bytes else "<f4")
    if array.shape[2:] == (3,) and array.size and np.isin(array, np.arange(256)).all():
        return array.astype(np.uint8)
    raise _refused(
        f"has the shape {array.shape} in {name!r}. An image is (H, W) of any numbers, or (H, W, 3) of whole ones "
        "from 0 to 255. Log the items of a vector under names of their own."
    )


def _size(value: Sent) -> int:
    if isinstance(value, float):
        return 0
    return len(value.encode(errors="replace")) if isinstance(value, str) else value.nbytes


def _too_large(what: str) -> Refusal:
    return _refused(f"has {what}, and the limit is {MAX_LOG_BYTES:,} bytes a call: a value of a map takes 4")


def _refused(problem: str) -> Refusal:
    return Refusal(Code.BAD_REQUEST, f"the policy's log {problem}")
