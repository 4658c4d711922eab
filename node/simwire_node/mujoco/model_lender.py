"""Giving each simulator a model of its own, without copying its meshes and textures every time."""

import copy
from collections import deque
from typing import Any

import numpy as np

_COMPARED_BYTES = 2**16
"""A larger array is written only if it has changed, so that forked nodes go on sharing its pages."""


class ModelLender:
    """Keeps a compiled model as it is, and lends copies. One that comes back is put as it was, and lent again."""

    def __init__(self, original: Any) -> None:
        self._original = original
        fields = {name: getattr(original, name) for name in dir(original)}
        self._arrays = {
            name: each for name, each in fields.items() if type(each) is np.ndarray and each.flags.writeable
        }
        self._returned: deque[Any] = deque(maxlen=1)

    def lend(self) -> Any:
        try:
            model = self._returned.pop()
        except IndexError:
            return copy.copy(self._original)
        if any(getattr(model, name) != getattr(self._original, name) for name in ("opt", "vis", "stat")):
            return copy.copy(self._original)
        for name, original in self._arrays.items():
            array = getattr(model, name)
            if array.nbytes <= _COMPARED_BYTES or not np.array_equal(array, original):
                array[...] = original
        return model

    def take_back(self, model: Any) -> None:
        """The borrower may no longer use it."""
        self._returned.append(model)
