"""The `simwire` entry point. It exists in the base install too, where it moves to simwire's own environment."""

import sys

from simwire_harness.launcher import SUMMARIES, launch


def main() -> None:
    launch(sys.argv[1:])
    run()


def run() -> None:
    """Run the command in this Python, which has all that the harness needs."""
    import click

    from simwire_harness.cli.main import cli

    for name, summary in SUMMARIES.items():  # for the list of commands
        cli.add_command(click.Command(name, help=summary))
    cli(prog_name="simwire")


if __name__ == "__main__":
    main()
