"""Compiling Numba kernels, and keeping their machine code between runs.

The kernels of one package are loaded together, and may use compiled code from that package's folder alone. Numba's own
cache would not do: it misses a change in an inlined function, and fails where it finds no folder to write in.
"""

# mypy: allow-untyped-calls

import fcntl
import functools
import gc
import hashlib
import importlib
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba import extending
from numba.core import codegen, compiler, compiler_machinery, registry, serialize, typed_passes, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import templates

from simwire_bus.stored.layout import simwire_home

_Function = TypeVar("_Function", bound=Callable[..., Any])

_numba: Any = numba  # its type hints leave out what is used here

# Kernels allocate nothing, so they do without reference counts. Fast-math stays off: it would let results vary by host.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True, "nopython": True}
CORES: int = _numba.config.NUMBA_DEFAULT_NUM_THREADS
"""How many this process may run on."""
_DIGEST_SIZE = hashlib.sha256().digest_size


@dataclass(frozen=True)
class _Kernel:
    dispatcher: Any
    signature: str

    @property
    def name(self) -> str:
        return f"{self.dispatcher.__module__.rpartition('.')[2]}.{self.dispatcher.__name__}"

    def read(self, folder: Path) -> bool:
        """Take the machine code from a folder. Returns False if it is missing or damaged."""
        try:
            stored = (folder / self.name).read_bytes()
        except OSError:
            return False
        digest, code = stored[:_DIGEST_SIZE], stored[_DIGEST_SIZE:]
        if digest != hashlib.sha256(code).digest():
            return False
        with global_compiler_lock:
            result = compiler.CompileResult._rebuild(self.dispatcher.targetctx, *pickle.loads(code))
            self.dispatcher.add_overload(result)
        self.dispatcher.disable_compile()
        return True

    def compile(self, folder: Path) -> None:
        """Compile the kernel, and keep its machine code in a folder unless the disk is full."""
        with _quicker():
            self.dispatcher.compile(self.signature)
        self.dispatcher.disable_compile()
        (result,) = self.dispatcher.overloads.values()
        code = serialize.dumps(result._reduce())
        with suppress(OSError):
            (folder / self.name).write_bytes(hashlib.sha256(code).digest() + code)


_waiting: dict[str, list[_Kernel]] = {}
"""The kernels of each package that are not loaded yet."""
_loading = threading.RLock()


class _Pipeline(compiler.CompilerBase):
    """Numba's passes, less those for closures, array expressions and other features that kernels do not use."""

    def define_pipelines(self) -> list[Any]:
        passes = compiler_machinery.PassManager("kernel")
        for each in (
            *(untyped_passes.TranslateByteCode, untyped_passes.FixupArgs, untyped_passes.IRProcessing),
            *(untyped_passes.ReconstructSSA, typed_passes.NopythonTypeInference, typed_passes.PreLowerStripPhis),
            *(typed_passes.AnnotateTypes, typed_passes.NativeLowering, typed_passes.NoPythonBackend),
        ):
            passes.add_pass(each)
        passes.finalize()
        return [passes]


class _Unoptimised(codegen.JITCodeLibrary):
    """LLVM's code for a part of a kernel. It is optimised and turned into machine code only once it is merged."""

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@contextmanager
def _quicker() -> Iterator[None]:
    """Pause the garbage collector, and have Numba remember the type of each call: it works most out several times."""
    functions, collecting = _numba.types.Function, gc.isenabled()
    known: dict[object, Any] = {}
    work_out = _numba.types.functions.BaseFunction.get_call_type

    def look_up(function: Any, context: Any, arguments: Any, keywords: Any) -> Any:
        key = id(function), tuple(arguments), tuple(dict(keywords).items())
        if key not in known:
            known[key] = work_out(function, context, arguments, keywords), function  # which keeps its ID taken
        return known[key][0]

    with global_compiler_lock:
        functions.get_call_type = look_up
        gc.disable()
        try:
            yield
        finally:
            del functions.get_call_type  # it is inherited
            if collecting:
                gc.enable()


def inline(function: _Function) -> _Function:
    """A part of a kernel, merged into its callers.

    With `njit`, each part would be compiled to machine code by itself, and again for each constant that it is given.
    """

    @functools.cache
    def translate(arguments: tuple[Any, ...]) -> Any:
        flags: Any = compiler.Flags()
        target = registry.cpu_target
        target.options.parse_as_flags(flags, {"forceinline": True, "no_cpython_wrapper": True, **_OPTIONS})
        flags.no_compile = True
        library = _Unoptimised(target.target_context.codegen(), function.__name__)
        contexts = target.typing_context, target.target_context
        return compiler.compile_extra(*contexts, function, arguments, None, flags, {}, library, _Pipeline)

    class Typing(templates.AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[Any, ...], _: Any) -> Any:
            return translate(arguments).signature

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        part = translate(signature.args)
        context.add_linking_libs([part.library])
        return context.call_internal(builder, part.fndesc, signature, values)

    templates.infer_global(function, _numba.types.Function(Typing))
    extending.lower_builtin(function, _numba.types.VarArg(_numba.types.Any))(lower)
    return function


def kernel(arguments: str) -> Callable[[_Function], _Function]:
    """A function that Python calls, once `load_kernels` has run, with arguments of exactly these Numba types."""

    def register(function: _Function) -> _Function:
        dispatcher = _numba.jit(nogil=True, pipeline_class=_Pipeline, **_OPTIONS)(function)
        _waiting.setdefault(function.__module__.rpartition(".")[0], []).append(_Kernel(dispatcher, f"({arguments},)"))
        return cast(_Function, dispatcher)

    return register


def load_kernels(package: str, on_compile: Callable[[], None] = lambda: None) -> None:
    """Load the imported kernels of a package from the cache, or else compile them.

    `on_compile` is then called first, while a second core has already begun.
    """
    with _loading:
        if not _waiting.get(package):
            return
        folders, kernels = _cache_folders(package), _waiting[package]
        for each in list(kernels):
            if any(map(each.read, folders)):
                kernels.remove(each)
        if kernels:
            with _writable(folders) as folder, _second_core(kernels, folder):
                on_compile()
                _compile(kernels, folder)


def _cache_folders(package: str) -> list[Path]:
    """Where the machine code may be, best first. The name stands for all that the code depends on."""
    sample = _waiting[package][0].dispatcher
    sources = [Path(__file__), *sorted(Path(sample.py_func.__code__.co_filename).parent.glob("*.py"))]
    tools = sys.version, _numba.__version__, sample.targetctx.codegen().magic_tuple()
    digest = hashlib.sha256(repr(tools).encode() + b"".join(path.read_bytes() for path in sources)).hexdigest()
    roots = Path(_numba.config.CACHE_DIR or platformdirs.user_cache_dir("simwire")), simwire_home() / "cache"
    return [root / f"{package.rpartition('.')[2]}-{digest[:16]}" for root in roots]


@contextmanager
def _writable(folders: Sequence[Path]) -> Iterator[Path]:
    """The first of these folders that takes files, or else a temporary one."""
    for folder in folders:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        yield folder
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        yield Path(temporary)


@contextmanager
def _locked(path: Path, wait: bool) -> Iterator[bool]:
    """Yield False if another process holds the lock. Locks only save work, so where there are none, yield True."""
    with ExitStack() as stack:
        free = True
        try:
            lock = stack.enter_context(path.with_name(f"{path.name}.lock").open("a"))
            fcntl.flock(lock, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            free = not isinstance(error, BlockingIOError)
        yield free


def _compile(kernels: list[_Kernel], folder: Path) -> None:
    """Empty a list of kernels: first compile those that no other process has in hand, then wait for the rest."""
    for wait in (False, True):
        for each in list(kernels):
            with _locked(folder / each.name, wait) as free:
                if free:
                    if not each.read(folder):
                        each.compile(folder)
                    kernels.remove(each)


@contextmanager
def _second_core(kernels: Sequence[_Kernel], folder: Path) -> Iterator[None]:
    """Have a child process compile too, from the other end of the list. Whatever it fails at is left to the caller."""
    with _locked(folder / "child", wait=False) as free, ExitStack() as stack:
        if free and len(kernels) > 2 and CORES > 1:
            modules = dict.fromkeys(each.dispatcher.__module__ for each in kernels)
            program = f"import sys; sys.path = {sys.path!r}; import {__name__} as it; it._as_child(*sys.argv[1:])"
            with suppress(OSError):
                child = subprocess.Popen(
                    [sys.executable, "-c", program, str(folder), *modules],
                    env={**os.environ, "MUJOCO_GL": "disable"},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                stack.enter_context(child)
                stack.callback(child.kill)
        yield


def _as_child(folder: str, *modules: str) -> None:
    for module in modules:
        importlib.import_module(module)
    _compile(_waiting[modules[0].rpartition(".")[0]][::-1], Path(folder))
