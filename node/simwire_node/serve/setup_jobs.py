"""What `setup`, `doctor` and `bank` have done in a family's Python. Each job replies with lines of text."""

import fcntl
import pkgutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from simwire_bus.errors import SimwireError, explain
from simwire_bus.stored.folders import draft_folder, publish
from simwire_bus.stored.run import Settings
from simwire_bus.wire.channel import answer_jobs
from simwire_node.episode.runtime import Runtime
from simwire_node.spec.family import Assets, find_track
from simwire_node.spec.graphics import Graphics
from simwire_node.spec.resolve import resolve


class FetchAssets(msgspec.Struct, tag=True):
    track: str


class CheckPin(msgspec.Struct, tag=True):
    track: str


class CheckGL(msgspec.Struct, tag=True):
    track: str


class RebuildBank(msgspec.Struct, tag=True):
    track: str
    tasks: str
    output: Path | None


class Line(msgspec.Struct, tag=True):
    text: str
    is_progress: bool = False


Job = FetchAssets | CheckPin | CheckGL | RebuildBank


def main() -> int:
    return answer_jobs(Job, _work)


def _work(job: Job, reply: Callable[[Line], None]) -> None:
    family, track = find_track(job.track)
    match job:
        case FetchAssets() if family.assets:
            _fetch(family.assets, track.name)
        case CheckPin():
            receipt = family.check_pin()
            versions = ", ".join(f"{name} {version}" for name, version in receipt["versions"].items())
            reply(Line(f"{versions}; {receipt['files']} files match" if versions else "none"))
        case CheckGL():
            reply(Line(_native_renderer(family.graphics)))
        case RebuildBank():
            plan = resolve(Settings(track=track.name, tasks=job.tasks, dev=True))
            Runtime(plan).import_simulator()  # once the pin is checked, and without GL
            rebuild = pkgutil.resolve_name(str(track.schedule.bank))
            reply(Line(rebuild(plan.tasks, lambda name: reply(Line(f"Rebuilding {name}", True)), job.output)))


def _native_renderer(graphics: Graphics) -> str:
    renderer = graphics.new_renderer("native", "native")
    renderer.prepare()
    if not (gl := (renderer.receipt or {}).get("gl")):
        return "the simulator draws its own pictures"
    advice = "; software, so consider --renderer raster" if gl["software"] and "raster" in graphics.renderers else ""
    return f"{gl['name']}: {gl['renderer']}{advice}"


def _fetch(assets: Assets, track: str) -> None:
    print(f"Fetching {assets.name} into {assets.folder}. This is done once.", file=sys.stderr, flush=True)
    try:
        with draft_folder(assets.folder.parent) as draft, (draft.parent / f".{assets.name}.lock").open("ab") as lock:
            with suppress(OSError):  # the lock only spares work, and the storage may have none
                fcntl.flock(lock, fcntl.LOCK_EX)
            if not assets.folder.exists():
                assets.fetch(draft)
                publish(draft, assets.folder)
    except OSError as error:
        raise SimwireError(
            f"cannot fetch {assets.name} into {assets.folder} ({explain(error)}). If this machine has no network or "
            f"cannot write there, run `simwire setup --track {track}` on one that shares this SIMWIRE_HOME."
        ) from None
