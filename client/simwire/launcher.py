"""What the `simwire` command does before it has a simulator: `setup`, and moving to the simulator's environment.

It uses only the base install.
"""

import argparse
import importlib.metadata
import os
import shutil
import sys
from collections.abc import Sequence

from simwire._environment import OwnEnvironment, remembered_wishes, set_up, simulator_is_here
from simwire_bus.errors import SimwireError, install_command
from simwire_bus.processes import python_command
from simwire_bus.stored.files import user_path
from simwire_bus.wire.limits import PYTHON_VARIABLE

SETUP_SUMMARY = "Build the simulator's environment now, instead of on first use."
_EXTRAS = ("export", "ray", "view")
_HELP = f"""\
Usage: simwire COMMAND [ARGS]...

  Evaluate robot policies in simulation, with evidence that anyone can check.

  The commands run in the simulator's own environment, which is not built yet. The first command builds it, and from
  then on --help lists all the commands and their options.

To begin with:
  simwire setup    {SETUP_SUMMARY}
  simwire demo     Record the scripted expert on four tasks.
  simwire eval --policy my_policy:Policy --tasks reach-v3,push-v3"""


def launch(arguments: Sequence[str]) -> None:
    """Returns only if the command is to run in this process."""
    words = [word.strip().lower() for word in arguments]
    try:
        if words[:1] == ["setup"]:
            _setup(arguments[1:])
        elif simulator_is_here():
            return
        elif words[:1] == ["--version"]:
            print(f"simwire, version {importlib.metadata.version('simwire')}")
        else:
            environment = OwnEnvironment(remembered_wishes())
            if environment.is_whole() or (words and not {"-h", "--help"} & set(words)):
                _become(str(environment.ensure()), arguments)
            print(_HELP)
    except SimwireError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)


def _become(python: str, arguments: Sequence[str]) -> None:
    """The command takes over this process, and so its signals, its terminal and its exit status."""
    command = python_command("simwire_harness.__main__:run", *arguments, python=python)
    policy_python = os.environ.get(PYTHON_VARIABLE, "").strip() or sys.executable
    os.execve(python, command, {**os.environ, PYTHON_VARIABLE: policy_python})


def _setup(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser("simwire setup", description=SETUP_SUMMARY)
    parser.add_argument(
        "--with",
        dest="extras",
        type=_extras,
        action="extend",
        default=[],
        metavar="EXTRAS",
        help=f"add these extras, now and after upgrades: {', '.join(_EXTRAS)} or all, joined by commas",
    )
    parser.add_argument("--python", type=_python, metavar="PATH", help="the Python 3.11 or 3.10 to build it from")
    parser.add_argument("--rebuild", action="store_true", help="download and install it anew, if it was damaged")
    options = parser.parse_args(arguments)
    if not simulator_is_here():
        python = set_up(tuple(options.extras), options.python, rebuild=options.rebuild)
        print(f"The simulator's environment is ready. Its Python is {python}")
    elif options.extras or options.python or options.rebuild:
        extras = ",".join(options.extras or ["node"])
        parser.error(
            f"the simulator is installed in this Python, so simwire keeps no environment for it. "
            f"In simwire's checkout, run: {install_command(f'.[{extras}]')}"
        )
    else:
        print(f"There is nothing to build: the simulator is installed in this Python, {sys.executable}")


def _extras(text: str) -> list[str]:
    names = text.lower().replace(",", " ").split()
    if unknown := [name for name in names if name not in (*_EXTRAS, "all", "node", "bridges")]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(_EXTRAS)} and all")
    return [extra for extra in _EXTRAS if extra in names or "all" in names]


def _python(text: str) -> str:
    path = user_path(text)
    if not (found := shutil.which(path / "bin" / "python" if path.is_dir() else path)):
        raise argparse.ArgumentTypeError(f"{text} is neither a Python program nor its environment")
    return os.path.abspath(found)  # noqa: PTH100 - Path.resolve would follow the link that picks a version
