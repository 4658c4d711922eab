"""Choosing a headless GL backend. Each is tried in a process of its own: a failed one cannot be unloaded."""

import importlib
import json
import os
import sys
from collections.abc import Collection
from ctypes.util import find_library
from dataclasses import dataclass
from subprocess import TimeoutExpired, run

from simwire_bus.errors import SimwireError, explain
from simwire_bus.processes import python_command
from simwire_node.mujoco.native._gpus import DEVICE_VARIABLE, allowed_gpus, egl_gpus

_AUTOMATIC = ("cgl",) if sys.platform == "darwin" else ("egl", "osmesa")
_BACKENDS = ("egl", "osmesa", "glfw", "cgl")
_SOFTWARE = ("llvmpipe", "softpipe", "swiftshader", "swrast")
_PROBE_SECONDS = 120
_SETTINGS = (
    "CUDA_VISIBLE_DEVICES",
    "MUJOCO_EGL",
    "PYOPENGL",
    "EGL_",
    "__EGL",
    "__GL",
    "__NV",
    "LIBGL",
    "MESA",
    "GALLIUM",
    "LD_",
    "DISPLAY",
)
"""How the names of the variables that can break GL begin."""
_MESA_LIBRARIES = ("EGL", "EGL_mesa", "OSMesa")
_EMPTY_MODEL = '<mujoco><visual><quality shadowsize="0"/><global offwidth="64" offheight="64"/></visual></mujoco>'
"""MuJoCo checks GL's version and extensions only when it sets up for a model."""
_CAUSE = "simwire probe failed:"


@dataclass(frozen=True)
class Backend:
    """A GL backend that passed its probe, with what its driver says of itself."""

    name: str
    vendor: str
    renderer: str
    version: str
    device: int | None = None
    """The EGL device, if there was a choice."""

    @property
    def software(self) -> bool:
        return any(name in self.renderer.lower() for name in _SOFTWARE)


@dataclass(frozen=True)
class _Failure:
    cause: str
    hung: bool = False


def choose_backend(worker: int = 0) -> Backend:
    """MUJOCO_GL if it is set, else EGL, else OSMesa. Workers take turns on this job's GPUs, unless one is named."""
    wanted = os.environ.get("MUJOCO_GL", "").strip().lower()
    if wanted and wanted not in _BACKENDS:
        raise SimwireError(f"MUJOCO_GL is {wanted!r}: unset it, or set it to one of {', '.join(_BACKENDS)}")
    failures: dict[str, _Failure] = {}
    for name in (wanted,) if wanted else _AUTOMATIC:
        found = _try(name, worker)
        if isinstance(found, Backend):
            if worker == 0 and (blame := _blame(failures)):
                print(f"Warning: drawing with {name}, since {_causes(failures)}. {blame}.", file=sys.stderr, flush=True)
            return found
        failures[name] = found
    fix = _blame(failures) or _other_backend(failures) or _missing_mesa() or "Check the GL driver"
    raise SimwireError(f"{_causes(failures)}. {fix}, or use --renderer raster, which needs no GL.")


def _try(name: str, worker: int = 0, without: Collection[str] = ()) -> Backend | _Failure:
    command = python_command(f"{__name__}:_probe", name, str(worker))
    env = {variable: value for variable, value in os.environ.items() if variable not in without}
    try:
        probe = run(command, capture_output=True, text=True, errors="replace", timeout=_PROBE_SECONDS, env=env)
    except TimeoutExpired:
        return _Failure(f"no answer in {_PROBE_SECONDS} s", hung=True)
    if probe.returncode == 0:
        return Backend(**json.loads(probe.stdout.splitlines()[-1]))
    said = probe.stdout.partition(_CAUSE)[2] or (probe.stderr.strip().splitlines() or ["it crashed"])[-1]
    return _Failure(" ".join(said.split()).rstrip("."))


def _works(name: str, without: Collection[str] = ()) -> bool:
    return isinstance(_try(name, without=without), Backend)


def _causes(failures: dict[str, _Failure]) -> str:
    return " and ".join(f"GL through {name} fails ({failure.cause})" for name, failure in failures.items())


def _blame(failures: dict[str, _Failure]) -> str | None:
    for name, failure in failures.items():
        if not failure.hung and (guilty := _settings_at_fault(name)):
            settings = " and ".join(f"{variable}={os.environ[variable]}" for variable in guilty)
            return f"It works without {settings}: correct that, or run `unset {' '.join(guilty)}`"
    return None


def _settings_at_fault(name: str) -> list[str]:
    """Variables without which the backend works, none of them innocent."""
    suspects = sorted(variable for variable in os.environ if variable.startswith(_SETTINGS))
    if alone := next((variable for variable in suspects if _works(name, [variable])), None):
        return [alone]
    if len(suspects) < 2 or not _works(name, suspects):
        return []
    for variable in list(suspects):
        if _works(name, set(suspects) - {variable}):
            suspects.remove(variable)
    return suspects


def _other_backend(failed: Collection[str]) -> str | None:
    other = next((name for name in _AUTOMATIC if name not in failed and _works(name)), None)
    return other and f"MUJOCO_GL asks for it, and {other} works: run `unset MUJOCO_GL`"


def _missing_mesa() -> str | None:
    if "egl" not in _AUTOMATIC or all(map(find_library, _MESA_LIBRARIES)):
        return None
    return "Install Mesa with `sudo apt-get install libegl1 libgl1-mesa-dri libosmesa6`"


def load_backend(name: str, device: int | None) -> type:
    """MuJoCo's context class for this backend. A process can load only one."""
    if name in ("egl", "osmesa"):
        os.environ["PYOPENGL_PLATFORM"] = name
    if device is not None:
        os.environ[DEVICE_VARIABLE] = str(device)
    context: type = importlib.import_module(f"mujoco.{name}").GLContext
    return context


def _probe() -> int:
    """The cause is printed apart, since the last words on stderr are those of a half-made context's destructor."""
    name, worker = sys.argv[1:]
    try:
        print(json.dumps(vars(_open_once(name, int(worker)))))
    except Exception as error:  # noqa: BLE001 - the edge of the process
        print(_CAUSE, explain(error), flush=True)
        return 1
    return 0


def _open_once(name: str, worker: int) -> Backend:
    os.environ["MUJOCO_GL"] = "disable"
    context_class = load_backend(name, None)
    gpus = allowed_gpus(egl_gpus()) if name == "egl" and DEVICE_VARIABLE not in os.environ else []
    device = gpus[worker % len(gpus)] if gpus else None
    load_backend(name, device)
    context = context_class(64, 64)
    context.make_current()
    import mujoco
    from OpenGL import GL

    if not GL.glGetString(GL.GL_VERSION):
        raise SimwireError("it made no context" + (", for which it needs a display" if name == "glfw" else ""))
    vendor, renderer, version = (GL.glGetString(key).decode() for key in (GL.GL_VENDOR, GL.GL_RENDERER, GL.GL_VERSION))
    mujoco.MjrContext(mujoco.MjModel.from_xml_string(_EMPTY_MODEL), mujoco.mjtFontScale.mjFONTSCALE_50).free()
    context.free()
    return Backend(name, vendor, renderer, version, device)
