"""What a family declares, and finding the families. A family is a simulator with its tasks."""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from simwire_bus.caller import FAMILIES_VARIABLE, CallerPython, family_modules
from simwire_bus.errors import UsageError
from simwire_bus.stored.contracts import BridgePresets, PinReceipt
from simwire_bus.stored.layout import simwire_home
from simwire_bus.stored.run import Orientation
from simwire_node.spec.camera import Camera
from simwire_node.spec.graphics import Graphics
from simwire_node.spec.tasks import Catalog
from simwire_node.spec.track import Track

NUMBA_REQUIREMENT = "numba>=0.60,<0.69"
"""For a family that draws with the rasteriser, or has kernels of its own. Their cache uses Numba's private API."""


class DatasetNames(NamedTuple):
    """For an export: the robot's type, other names for action columns, and the robot's own leading native values."""

    robot_type: str = "unknown"
    actions: Mapping[str, str] = {}
    own_state: Sequence[str] = ()


class Assets(NamedTuple):
    """Files that a family fetches once, before its first use. Other contents need another `name`."""

    name: str
    fetch: Callable[[Path], None]
    """Fills an empty folder, which then becomes `folder`. It runs in the family's Python."""

    @property
    def folder(self) -> Path:
        return simwire_home() / "assets" / self.name


def _no_pin() -> PinReceipt:
    return {"versions": {}, "inventory_sha256": "", "files": 0}


@dataclass(frozen=True, kw_only=True)
class Family:
    """A simulator with its tasks. Every Python imports the module that declares one, with only the base install."""

    name: str
    catalog: Catalog
    tracks: tuple[Track, ...]
    graphics: Graphics = field(default_factory=Graphics)
    """How its pictures are made. By default the simulator draws them."""
    check_pin: Callable[[], PinReceipt] = _no_pin
    """Raises SimwireError unless the simulator is the one that scores are defined on. Called before each attempt."""
    expert: str | None = None
    """`module:factory` of a policy that solves the tasks from the oracle."""
    expert_tasks: Collection[str] | None = None
    """The tasks that it solves, if not all."""
    has_geometry: bool = False
    """Whether its simulators have `geometry`."""
    dataset: DatasetNames = field(default_factory=DatasetNames)
    views: Mapping[Camera, Orientation] = field(default_factory=dict)
    """The cameras that `--cameras` and `replay --camera` offer, each with the orientation that makes it upright."""
    outside: Camera | None = None
    """An upright view of the whole scene, which the viewer shows to a person and never to a policy."""
    facing: Literal["x", "y"] = "y"
    """The world's axis that points away from the robot, which the Up key follows in teleoperation."""
    samples: Mapping[str, str] = field(default_factory=dict)
    """The tasks that `demo` and `conformance` play, if the default track is this family's."""
    paraphrases: Path | None = None
    """For `--perturb wording`: a file with a task, a level and a text on each line, and tabs between them."""
    bridge_presets: BridgePresets = field(default_factory=BridgePresets)
    requirements: Sequence[str] = ()
    """What its simulator needs, as pip takes it. If the user's Python lacks any, simwire builds an environment."""
    bare_requirements: Sequence[str] = ()
    """Further requirements, which are installed without their own."""
    pythons: Sequence[str] = ()
    """The versions that its simulator runs in, such as "3.11", the best first. Empty for any."""
    assets: Assets | None = None
    fork_safe: bool = False
    """Whether a process may be forked after it has built and closed a simulator, which leaves no thread, GL context
    or connection behind. A batch's nodes then share what was loaded. Otherwise each loads its own."""

    def require_expert(self, tasks: Iterable[str] = ()) -> str:
        if self.expert is None:
            raise UsageError(f"the {self.name} family has no expert: choose another --policy, such as random")
        solved = self.catalog.tasks if self.expert_tasks is None else self.expert_tasks
        if lacking := [task for task in tasks if task not in solved]:
            raise UsageError(
                f"the {self.name} family's expert does not play {lacking[0]}: choose --tasks among "
                + ",".join(self.catalog.abridged(solved))
            )
        return self.expert

    def require_renderer(self, name: str) -> None:
        if name not in self.graphics.renderers:
            raise UsageError(f"the {self.name} family draws its own pictures: leave out --renderer {name}")


@cache
def all_tracks() -> dict[str, tuple[Family, Track]]:
    """Of the `FAMILY` of each folder in families/, and of each module that SIMWIRE_FAMILIES names."""
    folders = pkgutil.iter_modules([str(Path(__file__).parent.with_name("families"))], "simwire_node.families.")
    modules = [folder.name for folder in folders]
    if named := family_modules():
        sys.meta_path.append(CallerPython.find())
    families = map(_family_in, modules + named)
    found: dict[str, tuple[Family, Track]] = {}
    for family in families:
        for track in family.tracks:
            owner, earlier = found.setdefault(_selector(track.name), (family, track))
            if earlier is not track:
                raise UsageError(
                    f"the family {family.name} has a track named {track.name}, and so has the family {owner.name}: "
                    "give one of them another name"
                )
    return found


def _selector(name: str) -> str:
    """A track's name in the form that selects it, in which letter case and the kind of dash do not count."""
    return name.strip().lower().replace("_", "-")


def _family_in(module: str) -> Family:
    try:
        family: Family = importlib.import_module(module).FAMILY
    except (ImportError, AttributeError) as error:
        raise UsageError(
            f"cannot import {module}.FAMILY ({error}). Each module in {FAMILIES_VARIABLE} must be installed or on "
            "PYTHONPATH, and at its top may import only its own package, simwire and NumPy."
        ) from None
    return family


def find_track(name: str) -> tuple[Family, Track]:
    """A track and its family. `name@1` is the first of its earlier versions."""
    name, _, version = name.strip().partition("@")
    found = all_tracks().get(_selector(name))
    if found is None:
        raise UsageError(f"unknown track {name!r}: choose one of {', '.join(sorted(all_tracks()))}")
    family, track = found
    versions = {"": track} | {str(number): earlier for number, earlier in enumerate(track.earlier, 1)}
    if version not in versions:
        names = ", ".join(f"{track.name}@{number}" if number else track.name for number in versions)
        raise UsageError(f"the {track.name} track has no earlier version {version[:20]!r}: choose one of {names}")
    return family, versions[version]
