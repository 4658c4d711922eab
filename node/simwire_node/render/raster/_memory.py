"""Room for the kernels' large arrays."""

import ctypes
import mmap
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

_Part = Sequence[NDArray[np.int32]]
_Joined = tuple[_Part, NDArray[np.int64]]


def zeros(rows: int, words: int, dense: bool = False) -> NDArray[np.int32]:
    """Straight from the system, unlike NumPy's: they start on a page, take memory only where written, and give it back.

    Pass `dense` if the written part has no gaps. Huge pages then make it quicker to fill and to reach.
    """
    room = mmap.mmap(-1, max(4 * rows * words, 1), flags=mmap.MAP_PRIVATE)
    if dense:
        with suppress(AttributeError, OSError):  # only some builds of Linux have them
            room.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(room, np.int32, rows * words).reshape(rows, words)


def trim_heap() -> None:
    """Give the system back what freed arrays took, which the GNU C library would otherwise keep."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


class CachedConcatenation:
    """Joins parts end to end, and takes from its last result the parts that come again: tasks share most of theirs.

    A part is a few flat arrays. Each goes into its own result, which must not be written.
    """

    def __init__(self, arrays: int) -> None:
        self._arrays = arrays
        self._last: dict[Hashable, _Part] = {}
        self._joined: tuple[list[Hashable], _Joined] | None = None

    def join(self, makers: Sequence[tuple[Hashable, Callable[[], _Part]]]) -> _Joined:
        """Takes each part's key, and a way to make it. Returns the results, and where parts start and end in each."""
        keys, known = [key for key, _ in makers], dict(self._last)
        if self._joined and self._joined[0] == keys:
            return self._joined[1]
        for key, make in makers:
            known[key] = known.get(key) or make()
        parts = [known[key] for key in keys]
        starts = np.cumsum([[0] * self._arrays, *([len(array) for array in part] for part in parts)], axis=0).T
        results = [zeros(1, int(length), dense=True)[0] for length in starts[:, -1]]
        last: dict[Hashable, _Part] = {}
        for index, key in enumerate(keys):
            last[key] = [result[at[index] : at[index + 1]] for result, at in zip(results, starts, strict=True)]
            for place, array in zip(last[key], parts[index], strict=True):
                place[:] = array
        self._last, self._joined = last, (keys, (results, starts))
        return results, starts
