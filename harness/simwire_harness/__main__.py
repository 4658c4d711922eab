"""The `simwire` entry point. It exists in the base install too, where it moves to the simulator's environment."""

import sys

from simwire.launcher import SETUP_SUMMARY, launch


def main() -> None:
    launch(sys.argv[1:])
    run()


def run() -> None:
    """Run the command in this Python, which has the simulator."""
    import click

    from simwire_harness.cli.main import cli

    cli.add_command(click.Command("setup", help=SETUP_SUMMARY))  # for the list of commands: `launch` runs it
    cli(prog_name="simwire")


if __name__ == "__main__":
    main()
