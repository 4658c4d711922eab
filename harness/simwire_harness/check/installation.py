"""`simwire doctor` and `simwire bank`: whether this installation runs, records and builds as it should."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from simwire_bus.errors import SimwireError, UsageError, explain, install_command
from simwire_bus.stored.files import check_writable
from simwire_bus.stored.layout import simwire_home
from simwire_harness.console import note, say
from simwire_harness.process.family_python import do_upkeep, family_python
from simwire_node.serve.setup_jobs import CheckGL, CheckPin, Job, RebuildBank
from simwire_node.spec.family import all_tracks, find_track


def examine(track: str) -> int:
    """Returns the exit status."""
    track = find_track(track)[1].name
    passed = [_check("python", lambda: family_python(track))]
    if passed[0]:
        passed += [_check("pins", lambda: _ask(CheckPin(track))), _check("gl", lambda: _ask(CheckGL(track)))]
    return int(not all([*passed, _check("video", _video), _check("home", _home)]))


def _check(name: str, check: Callable[[], str]) -> bool:
    try:
        say(f"ok      {name:6} {check()}")
    except Exception as error:  # noqa: BLE001 - one broken part must not hide the others
        say(f"FAILED  {name:6} {explain(error)}")
        return False
    return True


def _ask(job: Job) -> str:
    (line,) = do_upkeep(job)
    return line.text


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


def rebuild_bank(name: str, tasks: str, output: Path | None) -> None:
    track = find_track(name)[1]
    if not track.schedule.bank or "@" in name:
        banked = " or ".join(sorted(each.name for _, each in all_tracks().values() if each.schedule.bank))
        raise UsageError(f"--track {name.strip()} has no bank that this simwire builds: choose {banked}")
    for line in do_upkeep(RebuildBank(track.name, tasks, output)):
        if line.is_progress:
            note(line.text)
        else:
            say(line.text, "green")
