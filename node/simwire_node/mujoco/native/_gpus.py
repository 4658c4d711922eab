"""Which of EGL's devices this job may draw on.

EGL lists every card, in an order of its own, whatever CUDA_VISIBLE_DEVICES says. But NVIDIA's EGL gives each card's
CUDA device, which only a visible card has. So CUDA itself reads that variable, be it indices or UUIDs.
"""

import ctypes
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from simwire_bus.errors import SimwireError

DEVICE_VARIABLE = "MUJOCO_EGL_DEVICE_ID"
_VISIBLE_VARIABLE = "CUDA_VISIBLE_DEVICES"
_EGL_CUDA_DEVICE_NV = 0x323A
_QUERY = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(ctypes.c_ssize_t))


class Gpu(NamedTuple):
    egl: int
    nvidia: bool
    cuda: int | None


def allowed_gpus(gpus: Sequence[Gpu]) -> list[int]:
    """EGL's numbers for the visible cards, in CUDA's order. Failing those, for other makers' cards."""
    if (visible := os.environ.get(_VISIBLE_VARIABLE)) is None:
        return [gpu.egl for gpu in gpus]
    shown = sorted((gpu.cuda, gpu.egl) for gpu in gpus if gpu.cuda is not None and visible.strip())
    allowed = [egl for _, egl in shown] or [gpu.egl for gpu in gpus if not gpu.nvidia]
    if gpus and not allowed:
        raise SimwireError(
            f"{_VISIBLE_VARIABLE}={visible!r} leaves this job none of EGL's GPUs, and {DEVICE_VARIABLE} names none"
        )
    return allowed


def egl_gpus() -> list[Gpu]:
    """The EGL devices that are hardware and that this user may open."""
    from mujoco.egl import egl_ext as egl
    from OpenGL.EGL.EXT.device_query import eglQueryDeviceStringEXT
    from OpenGL.error import Error

    gpus = []
    for index, device in enumerate(egl.eglQueryDevicesEXT()):
        with suppress(Error):
            display = egl.eglGetPlatformDisplayEXT(egl.EGL_PLATFORM_DEVICE_EXT, device, None)
            usable = egl.eglInitialize(display, None, None) == egl.EGL_TRUE
            if usable and b"device_software" not in eglQueryDeviceStringEXT(device, egl.EGL_EXTENSIONS):
                nvidia = b"NVIDIA" in egl.eglQueryString(display, egl.EGL_VENDOR)
                asked = nvidia and _VISIBLE_VARIABLE in os.environ  # asking loads CUDA, which takes time
                gpus.append(Gpu(index, nvidia, _cuda_device(egl, device) if asked else None))
    return gpus


def _cuda_device(egl: Any, device: Any) -> int | None:
    number = ctypes.c_ssize_t(-1)
    found = _QUERY(egl.eglGetProcAddress("eglQueryDeviceAttribEXT"))(device, _EGL_CUDA_DEVICE_NV, number)
    egl.eglGetError()  # clears it
    return number.value if found and number.value >= 0 else None
