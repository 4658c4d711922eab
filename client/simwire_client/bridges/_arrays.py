"""How each family of servers puts an array into msgpack. One that is sent another family's form raises nothing."""

import io
from collections.abc import Callable
from typing import Any
from zipfile import BadZipFile

import msgpack
import msgpack_numpy
import numpy as np

from simwire_bus.wire.messages import Array

Encoding = Callable[[Array], dict[Any, Any]]


def text_keys(array: Array) -> dict[str, Any]:
    """An array as vla-eval packs it."""
    return {"__ndarray__": True, "data": array.tobytes(), "dtype": array.dtype.str, "shape": array.shape}


def binary_keys(array: Array) -> dict[bytes, Any]:
    """An array as openpi and StarVLA pack it."""
    return {key.encode(): value for key, value in text_keys(array).items()}


def npy_file(array: Array) -> dict[str, Any]:
    """An array as GR00T N1.5 and N1.6 pack it."""
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return {"__ndarray_class__": True, "as_npy": file.getvalue()}


def msgpack_numpy_map(array: Array) -> dict[bytes, Any]:
    """An array as GR00T N1.7 packs it."""
    return dict(msgpack_numpy.encode(np.ascontiguousarray(array)))


def unpack(data: bytes) -> Any:
    """Read a reply with arrays in any of the forms above, or raise ValueError.

    Only numbers become arrays. Whatever else claims to be one stays a map, so nothing is ever unpickled.
    """
    try:
        return msgpack.unpackb(data, object_hook=_decode_array, strict_map_key=False)
    except (msgpack.UnpackException, EOFError, KeyError, TypeError, MemoryError, BadZipFile) as error:
        raise ValueError(repr(error)) from error


def _decode_array(packed: dict[Any, Any]) -> Any:
    fields = {key.decode(errors="replace") if isinstance(key, bytes) else key: value for key, value in packed.items()}
    if "__ndarray_class__" in fields:
        return np.load(io.BytesIO(fields["as_npy"]), allow_pickle=False)
    if "__npgeneric__" in fields:
        return fields["data"]
    dtype = fields.get("dtype") if "__ndarray__" in fields else fields.get("type") if b"nd" in packed else None
    if isinstance(dtype, str) and dtype[1:2] in tuple("biuf"):
        return np.frombuffer(fields["data"], dtype).reshape(fields.get("shape", ()))
    return fields
