"""Every track. Each module of this package declares its own in a tuple named TRACKS."""

import importlib
import pkgutil
from functools import cache

from simwire_bus._errors import UsageError
from simwire_node._track import Track


@cache
def all_tracks() -> dict[str, Track]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return {track.name: track for module in modules for track in module.TRACKS}


def find_track(name: str) -> Track:
    track = all_tracks().get(name.strip().lower().replace("_", "-"))
    if track is None:
        raise UsageError(f"unknown track {name!r}: choose one of {', '.join(sorted(all_tracks()))}")
    return track
