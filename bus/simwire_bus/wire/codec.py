"""Messages as ZeroMQ parts: one msgpack map, then the raw bytes of each array that the map refers to."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import msgpack
import msgpack_numpy
import numpy as np
from numpy.typing import NDArray

from simwire_bus.errors import Code, Refusal
from simwire_bus.wire import limits

Part = bytes | memoryview
PART_KEY = "$part"
_COPIED_BYTES = 1024
"""A smaller array is quicker to copy than to refer to."""

_DTYPE_NAMES = ["bool", "float16", "float32", "float64"] + [f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)]
_DTYPES = {name: np.dtype(name).newbyteorder("<") for name in _DTYPE_NAMES}
_NAME_OF = {np.dtype(name): name for name in _DTYPE_NAMES}
_INLINE_DTYPES = {(d := dtype.newbyteorder(order)).str: d for dtype in _DTYPES.values() for order in ("<", ">")}


def can_carry(dtype: np.dtype[Any]) -> bool:
    """Whether a message can hold an array of this dtype."""
    return dtype in _NAME_OF


def encode(message: Mapping[str, Any], *, inline: bool = False) -> list[Part]:
    """Turn a message into parts. Contiguous arrays are not copied, so they must never be written again.

    An array that the message has in several places is one part.

    With `inline`, arrays travel inside the map in msgpack-numpy's form, and there is one part.
    """
    return Encoder().encode(message, inline=inline)


class Encoder:
    """A reusable form of `encode`, for a thread that has many messages to send."""

    def __init__(self) -> None:
        self._pack = msgpack.Packer(default=self._plain, unicode_errors="replace").pack
        self._parts: list[Part] = []
        self._references: dict[int, dict[str, Any]] = {}
        self._inline = False

    def encode(self, message: Mapping[str, Any], *, inline: bool = False) -> list[Part]:
        parts = self._parts = [b""]
        self._inline, self._references = inline, {}
        parts[0] = self._pack(message)
        self._parts = []
        return parts

    def _plain(self, value: Any) -> Any:
        if isinstance(value, np.ndarray) and (name := _NAME_OF.get(value.dtype)):
            if self._inline:
                return msgpack_numpy.encode(np.array(value, order="C"))
            if reference := self._references.get(id(value)):
                return reference
            small = value.nbytes < _COPIED_BYTES
            self._parts.append(value.tobytes() if small else np.ascontiguousarray(value).ravel().view(np.uint8).data)
            reference = self._references[id(value)] = {
                PART_KEY: len(self._parts) - 1,
                "dtype": name,
                "shape": value.shape,
            }
            return reference
        if isinstance(value, np.generic):
            return value.item()
        if dataclasses.is_dataclass(value):
            return vars(value)
        raise TypeError(f"a message cannot hold a {type(value).__name__}")


def decode(parts: Sequence[Part], **bounds: int) -> dict[str, Any]:
    """Turn parts into a message whose arrays are views of the parts. Anything malformed is a `bad_message`."""

    def revive(fields: dict[Any, Any]) -> Any:
        if PART_KEY in fields:
            return _array_in_part(fields, parts)
        return _inline_array(fields) if b"nd" in fields else fields

    try:
        message = msgpack.unpackb(parts[0], object_hook=revive, **bounds) if parts else None
    except (ValueError, msgpack.UnpackException):
        raise _bad(
            f"the first part is not one msgpack value, or holds a list of over {limits.MAX_LIST_LENGTH} items, "
            f"a map of over {limits.MAX_MAP_LENGTH} keys, or a key that is not a string"
        ) from None
    if not isinstance(message, dict) or not set(map(type, message)) <= {str}:
        raise _bad("the first part must be a msgpack map with string keys")
    return message


def decode_request(parts: Sequence[Part]) -> dict[str, Any]:
    """Decode what anyone may have sent, within the limits of a request."""
    check_size(parts)
    return decode(parts, max_array_len=limits.MAX_LIST_LENGTH, max_map_len=limits.MAX_MAP_LENGTH, max_ext_len=0)


def check_size(request: Sequence[Part]) -> None:
    if len(request) > limits.MAX_REQUEST_PARTS:
        raise Refusal(Code.TOO_LARGE, f"the request has more parts than the limit of {limits.MAX_REQUEST_PARTS}")
    if (size := sum(map(len, request))) > limits.MAX_REQUEST_BYTES:
        raise Refusal(Code.TOO_LARGE, f"the request has {size} bytes, and the limit is {limits.MAX_REQUEST_BYTES}")


def _array_in_part(fields: dict[Any, Any], parts: Sequence[Part]) -> NDArray[Any]:
    index = fields[PART_KEY]
    if type(index) is not int or not 0 < index < len(parts):
        raise _bad(f"an array's {PART_KEY} must name one of the {len(parts) - 1} parts after the map, counted from 1")
    return _array(parts[index], _DTYPES, fields.get("dtype"), fields.get("shape"))


def _inline_array(fields: dict[Any, Any]) -> Any:
    """Read msgpack-numpy's form ourselves: its own decoder unpickles whatever asks for it."""
    data = fields.get(b"data")
    if not isinstance(data, bytes) or fields.get(b"kind", b"") != b"":
        raise _bad("an inline array must hold plain numbers, as bytes under `data`")
    if fields[b"nd"] is False:
        return _array(data, _INLINE_DTYPES, fields.get(b"type"), []).item()
    return _array(data, _INLINE_DTYPES, fields.get(b"type"), fields.get(b"shape"))


def _array(data: Part, dtypes: Mapping[str, np.dtype[Any]], name: object, shape: object) -> NDArray[Any]:
    if not isinstance(name, str) or name not in dtypes:
        raise _bad(f"an array's dtype must be one of {', '.join(dtypes)}")
    if not (
        isinstance(shape, list)
        and len(shape) <= limits.MAX_ARRAY_DIMENSIONS
        and all(type(length) is int and 0 <= length < 2**31 for length in shape)
        and math.prod(filter(None, shape)) < 2**40
    ):
        raise _bad(f"an array's shape must be a list of at most {limits.MAX_ARRAY_DIMENSIONS} lengths")
    expected = math.prod(shape) * dtypes[name].itemsize
    if expected != len(data):
        raise _bad(f"an array's shape and dtype need {expected} bytes, and its data has {len(data)}")
    array = np.frombuffer(data, dtypes[name])
    return array if len(shape) == 1 else array.reshape(shape)


def _bad(message: str) -> Refusal:
    return Refusal(Code.BAD_MESSAGE, message)
