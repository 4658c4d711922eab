"""What a family declares, and finding the families. A family is a simulator with its tasks."""

import importlib
import os
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from simwire_bus.errors import UsageError
from simwire_bus.stored.contracts import PinReceipt
from simwire_bus.stored.run import Orientation
from simwire_node.spec.camera import Camera
from simwire_node.spec.tasks import Catalog
from simwire_node.spec.track import Track


class DatasetNames(NamedTuple):
    """For an export: the robot's type, other names for action columns, and the robot's own leading native values."""

    robot_type: str
    actions: Mapping[str, str] = {}
    own_state: Sequence[str] = ()


class Staging(NamedTuple):
    """What the conditions need to know of a family."""

    grippers: Sequence[str] = ()
    """The action columns that keep their last command while the robot holds still."""
    robot: Sequence[str] = ()
    """The bodies that, with all that is on them, are no objects of a task, and so need not stay in view."""
    surfaces: Mapping[str, Sequence[str]] = {}
    """The materials of each surface that `texture` changes, such as the floor. A name may have a * in it."""
    paraphrases: Path | None = None
    """A file with a task, a level and a text on each line, and tabs between them."""


@dataclass(frozen=True, kw_only=True)
class Family:
    """Importing the module that declares one must not load its simulator."""

    name: str
    catalog: Catalog
    tracks: tuple[Track, ...]
    check_pin: Callable[[], PinReceipt]
    """Raises SimwireError unless the simulator is the one that scores are defined on. Called before each attempt."""
    expert: str
    """`module:factory` of a policy that solves the tasks from the oracle."""
    dataset: DatasetNames
    views: Mapping[Camera, Orientation] = field(default_factory=dict)
    """The cameras from which a replay may be filmed, each with the turn that makes it upright."""
    facing: Literal["x", "y"] = "y"
    """The world's axis that points away from the robot, which the Up key follows in teleoperation."""
    samples: Mapping[str, str] = field(default_factory=dict)
    """The tasks that `demo` and `conformance` play, if the default track is this family's."""
    staging: Staging = field(default_factory=Staging)


@cache
def all_tracks() -> dict[str, tuple[Family, Track]]:
    """Of the `FAMILY` of each folder in families/, and of each module that SIMWIRE_FAMILIES names."""
    folders = pkgutil.iter_modules([str(Path(__file__).parent.with_name("families"))], "simwire_node.families.")
    modules = [folder.name for folder in folders] + os.environ.get("SIMWIRE_FAMILIES", "").replace(",", " ").split()
    families = (importlib.import_module(module).FAMILY for module in modules)
    return {track.name: (family, track) for family in families for track in family.tracks}


def find_track(name: str) -> tuple[Family, Track]:
    found = all_tracks().get(name.strip().lower().replace("_", "-"))
    if found is None:
        raise UsageError(f"unknown track {name!r}: choose one of {', '.join(sorted(all_tracks()))}")
    return found
