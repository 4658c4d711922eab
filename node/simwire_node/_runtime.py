"""What must hold before any env is built: the pins match and a renderer works. Also the receipts that say so."""

import hashlib
import importlib
import importlib.metadata
import os
import platform
import sys
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest import mock

from simwire_bus._errors import SimwireError
from simwire_node._camera import Renderer
from simwire_node._gl import Backend, choose_backend
from simwire_pins._package import Receipt, verify_pins


class Runtime:
    """Make one before importing any module that imports MuJoCo or Meta-World."""

    def __init__(self, renderer: str, worker: int = 0) -> None:
        self.pins = check_pins()
        self._renderer = renderer
        self._worker = worker
        self._drawing: dict[str, Any] | None = None
        with mock.patch.dict(os.environ, MUJOCO_GL="disable"):  # a backend is loaded only once it is known to work
            importlib.import_module("mujoco")
        importlib.import_module("metaworld")

    def prepare_renderer(self) -> dict[str, Any]:
        """Find a GL backend, or load the rasteriser's kernels, and return the renderer's receipt."""
        if self._drawing is None and self._renderer == "raster":
            from simwire_node._raster import warm_up

            warm_up(lambda: print("Compiling the rasteriser for this machine, once ...", file=sys.stderr, flush=True))
            self._drawing = {"name": "raster-v1"}
        elif self._drawing is None:
            self._drawing = {"name": "native", "gl": {**vars(self._backend), "software": self._backend.software}}
        return self._drawing

    def new_renderer(self, model: Any) -> Renderer:
        self.prepare_renderer()
        if self._renderer == "raster":
            from simwire_node._raster import RasterRenderer

            return RasterRenderer(model)
        from simwire_node._native_renderer import NativeRenderer

        return NativeRenderer(model, self._backend)

    def receipts(self) -> dict[str, Any]:
        """`renderer` is None for as long as nothing needs drawing."""
        return {"source": vars(self.pins), "runtime": self._process, "renderer": self._drawing}

    @cached_property
    def _backend(self) -> Backend:
        return choose_backend(self._worker)

    @cached_property
    def _process(self) -> dict[str, str]:
        sources = sorted(Path(__file__).parent.rglob("*.py"))
        return {
            "simwire": importlib.metadata.version("simwire"),
            "node_source_sha256": hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest(),
            "python": platform.python_version(),
            "platform": platform.platform(),
        }


def check_pins() -> Receipt:
    try:
        return verify_pins()
    except ValueError as error:
        raise SimwireError(str(error)) from None
