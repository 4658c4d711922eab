"""Compiling kernels, and keeping the machine code between runs."""

import fcntl
import hashlib
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they do without reference counts. Fast-math stays off: it would let pixels vary by host.
_numba: Any = numba  # its type hints leave out the options and settings used here
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_kernels: list[tuple[Any, str]] = []
_loading = threading.Lock()


def inline(function: _Function) -> _Function:
    """A part of a kernel, merged into its callers."""
    return cast(_Function, _numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def kernel(arguments: str) -> Callable[[_Function], _Function]:
    """A function that Python calls, once `warm_up` has run, with arguments of exactly these Numba types."""

    def register(function: _Function) -> _Function:
        dispatcher = _numba.njit(nogil=True, **_OPTIONS)(function)
        _kernels.append((dispatcher, f"({arguments},)"))
        return cast(_Function, dispatcher)

    return register


def warm_up(on_compile: Callable[[], None]) -> None:
    """Load every kernel from the cache, or compile it. `on_compile` is called once, before the first real compile."""
    with _loading:
        waiting = [(dispatcher, arguments) for dispatcher, arguments in _kernels if not dispatcher.signatures]
        if not waiting:
            return
        with tempfile.TemporaryDirectory() as fallback:
            folder = _cache_folder() or Path(fallback)
            with (folder / "lock").open("a") as lock, event.install_listener("numba:compile", _Notice(on_compile)):
                # Of several processes, one compiles and the others load. On a file system with no locks, all compile.
                with suppress(OSError):
                    fcntl.flock(lock, fcntl.LOCK_EX)
                for dispatcher, arguments in waiting:
                    _load(dispatcher, arguments, folder)


def _cache_folder() -> Path | None:
    """A writable folder for this version of the sources: Numba by itself misses a change in an inlined function."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    root = Path(_numba.config.CACHE_DIR or platformdirs.user_cache_dir("simwire"))
    folder = root / f"raster-{hashlib.sha256(sources).hexdigest()[:16]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "lock").touch()
    except OSError:
        return None
    return folder


def _load(dispatcher: Any, arguments: str, folder: Path) -> None:
    configured, _numba.config.CACHE_DIR = _numba.config.CACHE_DIR, str(folder)
    try:
        dispatcher.enable_caching()
    finally:
        _numba.config.CACHE_DIR = configured
    # Even for cached code, `compile` first imports all of Numba's compiler and much of SciPy: 25 MB and half a second.
    # The way around is private to Numba. If it fails, `compile` does the same job.
    with global_compiler_lock, suppress(AttributeError, TypeError, OSError):
        if cached := dispatcher._cache._load_overload(arguments, dispatcher.targetctx):
            dispatcher.add_overload(cached)
    if not dispatcher.signatures:
        dispatcher.compile(arguments)
    dispatcher.disable_compile()


class _Notice(event.Listener):
    def __init__(self, on_compile: Callable[[], None]) -> None:
        self._pending = [on_compile]

    def on_start(self, _: Any) -> None:
        if self._pending:
            self._pending.pop()()

    def on_end(self, _: Any) -> None:
        pass
