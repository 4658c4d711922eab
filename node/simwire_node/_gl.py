"""Choosing a headless GL backend. Each is tried in a process of its own: a failed one cannot be unloaded."""

import importlib
import json
import os
import sys
from dataclasses import dataclass
from subprocess import TimeoutExpired, run

from simwire_bus._errors import SimwireError
from simwire_bus._spawn import python_command

_AUTOMATIC = ("cgl",) if sys.platform == "darwin" else ("egl", "osmesa")
_BACKENDS = ("egl", "osmesa", "glfw", "cgl")
_SOFTWARE = ("llvmpipe", "softpipe", "swiftshader", "swrast")
_DEVICE_VARIABLE = "MUJOCO_EGL_DEVICE_ID"
_PROBE_SECONDS = 120


@dataclass(frozen=True)
class Backend:
    name: str
    vendor: str
    renderer: str
    version: str
    device: int | None = None
    """The EGL device, if there was a choice."""

    @property
    def software(self) -> bool:
        return any(name in self.renderer.lower() for name in _SOFTWARE)


def choose_backend(worker: int = 0) -> Backend:
    """MUJOCO_GL if it is set, else EGL, else OSMesa. Workers take turns on the GPUs, unless one is named."""
    wanted = os.environ.get("MUJOCO_GL", "").strip().lower()
    if wanted and wanted not in _BACKENDS:
        raise SimwireError(f"MUJOCO_GL is {wanted!r}: unset it, or set it to one of {', '.join(_BACKENDS)}")
    failures = []
    for name in (wanted,) if wanted else _AUTOMATIC:
        command = python_command(f"{__name__}:_probe", name, str(worker))
        try:
            probe = run(command, capture_output=True, text=True, errors="replace", timeout=_PROBE_SECONDS)
        except TimeoutExpired:
            failures.append(f"{name}: no answer in {_PROBE_SECONDS} s")
            continue
        if probe.returncode == 0:
            return Backend(**json.loads(probe.stdout.splitlines()[-1]))
        failures.append(f"{name}: {(probe.stderr.strip().splitlines() or ['crashed'])[-1]}")
    raise SimwireError(
        f"no GL library works{' for MUJOCO_GL=' + wanted if wanted else ''} ({'; '.join(failures)}). Install Mesa with "
        "`sudo apt-get install libegl1 libgl1-mesa-dri libosmesa6`, or use --renderer raster, which needs no GL."
    )


def load_backend(name: str, device: int | None) -> type:
    """MuJoCo's context class for this backend. A process can load only one."""
    if name in ("egl", "osmesa"):
        os.environ["PYOPENGL_PLATFORM"] = name
    if device is not None:
        os.environ[_DEVICE_VARIABLE] = str(device)
    context: type = importlib.import_module(f"mujoco.{name}").GLContext
    return context


def _probe() -> None:
    name, worker = sys.argv[1:]
    os.environ["MUJOCO_GL"] = "disable"
    context_class = load_backend(name, None)
    gpus = _egl_gpus() if name == "egl" and _DEVICE_VARIABLE not in os.environ else []
    device = gpus[int(worker) % len(gpus)] if gpus else None
    load_backend(name, device)
    context = context_class(64, 64)
    context.make_current()
    from OpenGL import GL

    vendor, renderer, version = (GL.glGetString(key).decode() for key in (GL.GL_VENDOR, GL.GL_RENDERER, GL.GL_VERSION))
    print(json.dumps(vars(Backend(name, vendor, renderer, version, device))))
    context.free()


def _egl_gpus() -> list[int]:
    """The EGL devices that are hardware and that this user may open."""
    from mujoco.egl import egl_ext as egl
    from OpenGL.EGL.EXT.device_query import eglQueryDeviceStringEXT
    from OpenGL.error import Error

    gpus = []
    for index, device in enumerate(egl.eglQueryDevicesEXT()):
        try:
            display = egl.eglGetPlatformDisplayEXT(egl.EGL_PLATFORM_DEVICE_EXT, device, None)
            usable = egl.eglInitialize(display, None, None) == egl.EGL_TRUE
            if usable and b"device_software" not in eglQueryDeviceStringEXT(device, egl.EGL_EXTENSIONS):
                gpus.append(index)
        except Error:
            continue
    return gpus
