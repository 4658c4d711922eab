"""A second thread, for work that the caller does itself if that thread has not begun it in time."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from simwire_node.kernels import CORES

_Result = TypeVar("_Result")


def offer(work: Callable[[], _Result]) -> Future[_Result] | None:
    """Have the second thread do some work once it gets a core. Returns None if there can be no such thread."""
    if CORES > 1:
        try:
            return _pool().submit(work)
        except RuntimeError:  # Python is exiting, or may start no more threads
            _pool.cache_clear()
    return None


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, thread_name_prefix="raster")


def _end_thread() -> None:
    _pool().shutdown()
    _pool.cache_clear()


os.register_at_fork(before=_end_thread)
