"""Room for the kernels' large arrays."""

import mmap
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

_Part = Sequence[NDArray[np.int32]]


def zeros(rows: int, words: int, dense: bool = False) -> NDArray[np.int32]:
    """Straight from the system, unlike NumPy's: they start on a page, take memory only where written, and give it back.

    Pass `dense` if the written part has no gaps. Huge pages then make it quicker to fill and to reach.
    """
    room = mmap.mmap(-1, max(4 * rows * words, 1), flags=mmap.MAP_PRIVATE)
    if dense:
        with suppress(AttributeError, OSError):  # only some builds of Linux have them
            room.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(room, np.int32, rows * words).reshape(rows, words)


class Joiner:
    """Joins parts end to end, and takes from its last result the parts that come again: tasks share most of theirs.

    A part is a few flat arrays. Each goes into its own result, which must not be written.
    """

    def __init__(self, arrays: int) -> None:
        self._arrays = arrays
        self._last: dict[Hashable, _Part] = {}

    def join(self, makers: Sequence[tuple[Hashable, Callable[[], _Part]]]) -> tuple[_Part, NDArray[np.int64]]:
        """Takes each part's key, and a way to make it. Returns the results, and where parts start and end in each."""
        known = dict(self._last)
        for key, make in makers:
            known[key] = known.get(key) or make()
        parts = [known[key] for key, _ in makers]
        starts = np.cumsum([[0] * self._arrays, *([len(array) for array in part] for part in parts)], axis=0).T
        results = [zeros(1, int(length), dense=True)[0] for length in starts[:, -1]]
        last: dict[Hashable, _Part] = {}
        for index, (key, _) in enumerate(makers):
            last[key] = [result[at[index] : at[index + 1]] for result, at in zip(results, starts, strict=True)]
            for place, array in zip(last[key], parts[index], strict=True):
                place[:] = array
        self._last = last
        return results, starts
