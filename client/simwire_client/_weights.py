"""A digest of a live model's weights, which tells one checkpoint from another."""

import hashlib
import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from simwire_client._modules import find_modules, is_module

_FULL_ELEMENTS = 2**24
"""A model with up to this many numbers is read in full."""
_SAMPLE_ELEMENTS = 4096
"""Of a larger one, about this many are read from each tensor, evenly spaced."""


def weights_digest(model: object) -> str | None:
    """The SHA-256 of the `state_dict` of the model and of its modules, or None if they hold nothing."""
    owners, owner = find_modules(model), getattr(model, "__self__", model)
    if not is_module(owner) and callable(getattr(owner, "state_dict", None)):
        owners.append(owner)
    states = [state for state in map(_state, owners) if state]
    if not states:
        return None
    sampled = sum(_size(value) for state in states for _, value in state) > _FULL_ELEMENTS
    return hashlib.sha256(b"".join(sorted({_digest(state, sampled) for state in states}))).hexdigest()


def _state(owner: Any) -> list[tuple[str, Any]]:
    with suppress(Exception):  # weights that cannot be read are unknown, which is no reason to refuse a model
        return list(_leaves("", owner.state_dict()))
    return []


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The named values in a nested state. Of a sharded tensor, they are the parts that this process holds."""
    if isinstance(value, (Mapping, list, tuple)):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _leaves(f"{name}/{key}", item)
    elif hasattr(type(value), "local_shards"):
        yield from _leaves(name, [shard.tensor for shard in value.local_shards()])
    else:
        yield name, value.to_local() if hasattr(type(value), "to_local") else value


def _size(value: Any) -> int:
    with suppress(AttributeError, RuntimeError):  # it is no tensor, or a lazy one
        return int(math.prod(value.shape))
    return 0


def _digest(state: list[tuple[str, Any]], sampled: bool) -> bytes:
    digest = hashlib.sha256()
    for name, value in state:
        plain = value if isinstance(value, (int, float, str, bytes)) else getattr(value, "dtype", None)
        digest.update(repr((name, plain, size := _size(value))).encode())
        if size:
            step = size // _SAMPLE_ELEMENTS | 1 if sampled else 1  # odd, so as not to stay in one column
            with suppress(Exception):  # a tensor with no data to read, as on the meta device, counts by its size
                digest.update(_content(value, step))
    return digest.digest()


def _content(tensor: Any, step: int) -> bytes:
    """The bytes of every `step`th element. Only those leave the device."""
    torch = sys.modules.get("torch")
    if not (torch and isinstance(tensor, torch.Tensor)):
        sample = np.asarray(tensor.reshape(-1)[::step])
        return b"" if sample.dtype.hasobject else sample.tobytes()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    elif tensor.layout != torch.strided:
        tensor = tensor.to_sparse().coalesce().values()
    dense = tensor.detach().reshape(-1)[::step].cpu().clone(memory_format=torch.contiguous_format)
    return bytes(dense.view(torch.uint8).numpy())
