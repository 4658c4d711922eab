"""The command `simwire doctor`."""

import click

from simwire_bus.stored.run import Settings


@click.command("doctor")
@click.option("--track", default=Settings.track, metavar="NAME", help="Check this track's simulator.  [default: mt50]")
def doctor_command(track: str) -> None:
    """Check a simulator's pins, GL and video, and name each fix."""
    from simwire_harness.check.installation import examine

    raise SystemExit(examine(track))
