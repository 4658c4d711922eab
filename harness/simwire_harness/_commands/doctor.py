import tempfile
from pathlib import Path

import click

from simwire_bus._install import install_command


@click.command("doctor")
def command() -> None:
    """Check the pins, GL and video, and name each fix."""
    from simwire_bus._errors import explain

    failed = False
    for name, check in {"pins": _pins, "gl": _gl, "video": _video, "home": _home}.items():
        try:
            click.echo(f"ok      {name:6} {check()}")
        except Exception as error:  # noqa: BLE001 - one broken part must not hide the others
            click.echo(f"FAILED  {name:6} {explain(error)}")
            failed = True
    raise SystemExit(int(failed))


def _pins() -> str:
    from simwire_node._runtime import check_pins

    receipt = check_pins()
    return (
        f"{', '.join(f'{name} {version}' for name, version in receipt.versions.items())}; {receipt.files} files match"
    )


def _gl() -> str:
    from simwire_node._gl import choose_backend

    backend = choose_backend()
    return f"{backend.name}: {backend.renderer}" + ("; software, so consider --renderer raster" * backend.software)


def _video() -> str:
    from simwire_bus._errors import SimwireError

    try:
        import numpy as np

        from simwire_evidence._video import VideoWriter, decode_video

        with tempfile.TemporaryDirectory() as folder:
            writer = VideoWriter(Path(folder, "check.mp4"), 64, 64)
            writer.add(np.zeros((64, 64, 3), np.uint8))
            writer.close()
            (_,) = decode_video(Path(folder, "check.mp4"))
    except (ImportError, ValueError, SimwireError) as error:
        fix = install_command("--force-reinstall", "--only-binary", "av", "av")
        raise SimwireError(f"H.264 does not work ({error}). Run: {fix}") from None
    return "H.264 encodes and decodes"


def _home() -> str:
    from simwire_bus._errors import SimwireError
    from simwire_node._home import simwire_home

    home = simwire_home()
    try:
        home.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        raise SimwireError(f"cannot write in {home} ({error.strerror}): set SIMWIRE_HOME to another folder") from None
    return f"{home} holds the ledger and caches"
