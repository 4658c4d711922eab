"""What a MuJoCo family declares about its pictures. Importing this does not load MuJoCo."""

import importlib
import os
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from simwire_bus.stored.conditions import LOOKS
from simwire_bus.stored.run import Orientation
from simwire_node.spec.graphics import FrameRenderer, Graphics


@dataclass(frozen=True, kw_only=True)
class MujocoGraphics(Graphics):
    """The graphics of a `MujocoSimulator`, whose scenes simwire draws: with either renderer, from any camera."""

    renderers: ClassVar[tuple[str, ...]] = ("native", "raster")
    perturbations: ClassVar[tuple[str, ...]] = tuple(LOOKS)
    has_depth: ClassVar[bool] = True

    any_size: bool = True
    geom_groups: Sequence[int] = (0, 1, 2)
    site_groups: Sequence[int] = (0, 1, 2)
    """The groups of geoms and of sites that are drawn, from 0 to 5."""
    robot_bodies: Sequence[str] = ()
    """The bodies that, with all that is on them, are no objects of a task, so that a moved camera may lose them."""
    surfaces: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The materials of each surface that `texture` changes, such as the floor. A name may have a * in it."""
    raster_tested: bool = False
    """Whether tests show that `raster` draws every task. If not, a node builds each one to check before it begins."""

    @property
    def surface_names(self) -> Sequence[str]:
        return tuple(self.surfaces)

    def new_renderer(self, name: str, orientation: Orientation, worker: int = 0) -> FrameRenderer:
        _import_mujoco_without_gl()
        renderer: FrameRenderer = pkgutil.resolve_name(f"{__package__}.scene_renderer:SceneRenderer")(
            self, name, orientation, worker
        )
        return renderer


def _import_mujoco_without_gl() -> None:
    """A GL backend is loaded only once it is known to work."""
    wanted = os.environ.get("MUJOCO_GL")
    os.environ["MUJOCO_GL"] = "disable"
    try:
        importlib.import_module("mujoco")
    finally:
        del os.environ["MUJOCO_GL"]
        if wanted is not None:
            os.environ["MUJOCO_GL"] = wanted
