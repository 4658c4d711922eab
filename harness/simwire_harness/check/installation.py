"""`simwire doctor` and `simwire bank`: whether this installation runs, records and builds as it should."""

import pkgutil
import tempfile
from pathlib import Path

import numpy as np

from simwire_bus.errors import SimwireError, explain, install_command
from simwire_bus.stored.files import check_writable
from simwire_bus.stored.layout import simwire_home
from simwire_bus.stored.run import Settings
from simwire_harness.console import note, say
from simwire_node.render.native.gl import choose_backend
from simwire_node.replay.replayer import Replayer
from simwire_node.spec.family import all_tracks
from simwire_node.spec.resolve import resolve


def examine() -> int:
    failed = False
    for name, check in {"pins": _pins, "gl": _gl, "video": _video, "home": _home}.items():
        try:
            say(f"ok      {name:6} {check()}")
        except Exception as error:  # noqa: BLE001 - one broken part must not hide the others
            say(f"FAILED  {name:6} {explain(error)}")
            failed = True
    return int(failed)


def _pins() -> str:
    receipts = [check() for check in dict.fromkeys(family.check_pin for family, _ in all_tracks().values())]
    versions = ", ".join(f"{name} {version}" for receipt in receipts for name, version in receipt["versions"].items())
    return f"{versions}; {sum(receipt['files'] for receipt in receipts)} files match"


def _gl() -> str:
    backend = choose_backend()
    return f"{backend.name}: {backend.renderer}" + ("; software, so consider --renderer raster" * backend.software)


def _video() -> str:
    try:
        from simwire_evidence.video import VideoWriter, decode_video

        with tempfile.TemporaryDirectory() as folder:
            writer = VideoWriter(Path(folder, "check.mp4"), 64, 64, 1)
            writer.add(np.zeros((64, 64, 3), np.uint8))
            writer.close()
            (_,) = decode_video(Path(folder, "check.mp4"), 1)
    except (ImportError, ValueError, SimwireError) as error:
        fix = install_command("--force-reinstall", "--only-binary", "av", "av")
        raise SimwireError(f"H.264 does not work ({error}). Run: {fix}") from None
    return "H.264 encodes and decodes"


def _home() -> str:
    home = simwire_home()
    try:
        home.mkdir(parents=True, exist_ok=True)
        check_writable(home)
    except OSError as error:
        raise SimwireError(f"cannot write in {home} ({error.strerror}): set SIMWIRE_HOME to another folder") from None
    return f"{home} holds the ledger and caches"


def rebuild_bank(tasks: str, output: Path | None) -> None:
    track = next(track for _, track in all_tracks().values() if track.schedule.bank)
    plan = resolve(Settings(track=track.name, tasks=tasks, dev=True))
    Replayer(plan, pixels=False)  # it checks the pin, and loads the simulator without GL
    rebuild = pkgutil.resolve_name(str(track.schedule.bank))
    say(rebuild(plan.tasks, lambda name: note(f"Rebuilding {name}"), output), "green")
