"""What must hold before any simulator is built: the pin matches and a renderer works. Also the receipts for both."""

import hashlib
import importlib
import importlib.metadata
import os
import platform
import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simwire_bus.stored.contracts import Provenance, RendererReceipt, RuntimeReceipt
from simwire_node.episode._hardware import this_machine
from simwire_node.render.native.gl import Backend, choose_backend
from simwire_node.spec.camera import Renderer
from simwire_node.spec.plan import Plan

if TYPE_CHECKING:
    from simwire_node.render.photographer import Photographer

_TRANSFORMS = {"rot180": "image[::-1, ::-1]", "native": "none"}


class Runtime:
    """Whatever imports MuJoCo or a family's simulator is imported from here, after the pin has been checked."""

    def __init__(self, plan: Plan, renderer: str | None = None, worker: int = 0) -> None:
        self._pin = plan.family.check_pin()
        self._plan, self._renderer, self._worker = plan, renderer or plan.settings.renderer, worker
        self.drawing: RendererReceipt | None = None
        """None for as long as nothing needs drawing."""
        wanted = os.environ.get("MUJOCO_GL")
        os.environ["MUJOCO_GL"] = "disable"  # a backend is loaded only once it is known to work
        try:
            importlib.import_module("mujoco")
        finally:
            del os.environ["MUJOCO_GL"]
            os.environ.update({} if wanted is None else {"MUJOCO_GL": wanted})
        importlib.import_module(plan.track.builder.partition(":")[0])

    def new_photographer(self, *, eager: bool) -> "Photographer":
        """With `eager`, a renderer that cannot work fails now, and not at the first frame."""
        from simwire_node.render.photographer import Photographer

        if eager and self._plan.cameras:
            self._prepare_renderer()
        return Photographer(self._plan.cameras, self._plan.orientation, self._new_renderer)

    def provenance(self) -> Provenance:
        provenance: Provenance = {
            "source": self._pin,
            "runtime": self._process,
            "renderer": self.drawing,
            "construction": self._plan.settings.construction,
            "orientation": {"name": self._plan.orientation, "transform": _TRANSFORMS[self._plan.orientation]},
        }
        if self._plan.measures_delay:
            provenance["machine"] = this_machine()
        return provenance

    def _prepare_renderer(self) -> None:
        """Find a GL backend, or load the rasteriser's kernels."""
        if self.drawing is None and self._renderer == "raster":
            from simwire_node.render.raster import warm_up

            warm_up(lambda: print("Compiling the rasteriser for this machine, once ...", file=sys.stderr, flush=True))
            self.drawing = {"name": "raster-v1"}
        elif self.drawing is None:
            self.drawing = {"name": "native", "gl": {**vars(self._backend), "software": self._backend.software}}

    def _new_renderer(self, model: Any) -> Renderer:
        from simwire_node.render.perturb.swatches import swatches

        self._prepare_renderer()
        patterns = swatches() if "texture" in self._plan.conditions.levels else None
        if self._renderer == "raster":
            from simwire_node.render.raster import RasterRenderer

            return RasterRenderer(model, patterns)
        from simwire_node.render.native.renderer import NativeRenderer

        return NativeRenderer(model, self._backend, patterns)

    @cached_property
    def _backend(self) -> Backend:
        return choose_backend(self._worker)

    @cached_property
    def _process(self) -> RuntimeReceipt:
        sources = sorted(Path(__file__).parent.parent.rglob("*.py"))
        return {
            "simwire": importlib.metadata.version("simwire"),
            "node_source_sha256": hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest(),
            "python": platform.python_version(),
            "platform": platform.platform(),
        }
