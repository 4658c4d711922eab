"""What must hold before any simulator is built: the pin matches and a renderer works. Also the receipts for both."""

import hashlib
import importlib
import importlib.metadata
import platform
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

from simwire_bus.commit import own_commit
from simwire_bus.stored.contracts import Provenance, RendererReceipt, RuntimeReceipt
from simwire_bus.stored.records import Slot
from simwire_node.episode._hardware import this_machine
from simwire_node.spec.graphics import FrameRenderer
from simwire_node.spec.plan import Plan
from simwire_node.spec.simulator import Simulator

_TRANSFORMS = {"rot180": "image[::-1, ::-1]", "vflip": "image[::-1]", "hflip": "image[:, ::-1]", "native": "none"}


class Runtime:
    """A family's simulator and renderer, loaded into this process after its pin has been checked."""

    def __init__(self, plan: Plan, renderer: str | None = None, worker: int = 0) -> None:
        self._plan, self._pin = plan, plan.family.check_pin()
        if renderer:
            plan.family.require_renderer(renderer)
        self._renderer = plan.family.graphics.new_renderer(renderer or plan.settings.renderer, plan.orientation, worker)

    @property
    def drawing(self) -> RendererReceipt | None:
        return self._renderer.receipt

    def open_renderer(self, *, eager: bool) -> FrameRenderer:
        """The renderer, once it is known to draw the plan's scenes. With `eager`, it is loaded now too."""
        self._renderer.check_scenes(self._initial_states())
        if eager and self._plan.cameras:
            self._renderer.prepare(meanwhile=self._build_ahead)
        self.import_simulator()
        return self._renderer

    def import_simulator(self) -> None:
        """Import it now, so that a simulator that cannot be loaded fails before any episode."""
        importlib.import_module(self._plan.track.builder.partition(":")[0])

    def rehearse(self) -> None:
        """Fill the caches that the first episode would, for nodes that are forked afterwards. No GL is loaded."""
        plan, rasterises = self._plan, self._plan.settings.renderer == "raster"
        self.open_renderer(eager=rasterises)
        if plan.settings.construction == "literal":
            return
        with closing(plan.build(plan.slots[0], plan.seed)) as simulator:
            if rasterises and (cameras := plan.cameras_of(simulator.task)):
                simulator.reset()
                self._renderer.begin(simulator, cameras)
                self._renderer.render(self._renderer.capture(simulator))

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

    def _build_ahead(self) -> None:
        """Use a wait to fill the first episode's caches. An error is left for that episode to meet and to report."""
        with suppress(Exception):
            self.import_simulator()
            if self._plan.settings.construction != "literal":
                self._plan.build(self._plan.slots[0], self._plan.seed).close()

    def _initial_states(self) -> Iterator[Simulator]:
        """The simulator of the first episode of each task that has cameras."""
        plan = self._plan
        for task in filter(plan.cameras_of, plan.tasks):
            unscheduled = Slot(task, 0, plan.track.schedule.tasks[task].bucket)
            slot = next((slot for slot in plan.slots if slot.task == task), unscheduled)
            with closing(plan.build(slot, plan.seed)) as simulator:
                simulator.reset()
                yield simulator

    @cached_property
    def _process(self) -> RuntimeReceipt:
        sources = sorted(Path(__file__).parent.parent.rglob("*.py"))
        return {
            "simwire": importlib.metadata.version("simwire"),
            "commit": own_commit(),
            "node_source_sha256": hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest(),
            "python": platform.python_version(),
            "platform": platform.platform(),
        }
