"""The `simwire` entry point. It exists in the base install too, where it can only say what to install."""

import sys
from importlib.util import find_spec

from simwire_bus.errors import install_command


def main() -> None:
    missing = [name for name in ("click", "msgspec", "rich") if find_spec(name) is None]
    if missing:
        sys.exit(
            f"Error: the simwire command needs the [node] extra, and {missing[0]} is not installed. "
            f"With Python 3.10 or 3.11, run in simwire's checkout: {install_command('.[node]')}"
        )
    from simwire_harness.cli.main import cli

    cli(prog_name="simwire")


if __name__ == "__main__":
    main()
