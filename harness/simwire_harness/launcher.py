"""What the `simwire` command does with only the base install: `setup`, and moving to simwire's own environment."""

import argparse
import importlib.metadata
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from simwire.environments.layers import describe_python
from simwire.environments.pythons import SetupOptions, harness_environment, harness_python
from simwire_bus.caller import CallerPython
from simwire_bus.errors import SimwireError, UsageError, install_command, require_extra
from simwire_bus.processes import python_command
from simwire_bus.stored.files import user_path
from simwire_bus.stored.run import Settings
from simwire_bus.wire.limits import PYTHON_VARIABLE

SUMMARIES = {
    "setup": "Prepare a track's simulator now, instead of on first use.",
    "ray": "Run Ray's own command, in the Python that workers need.",
}
"""Of the commands that `launch` runs itself."""
_EXTRAS = ("export", "ray", "view")
_HELP = f"""\
Usage: simwire COMMAND [ARGS]...

  Evaluate robot policies in simulation, with evidence that anyone can check.

  The commands run in simwire's own environment, which is not built yet. The first command builds it, and from
  then on --help lists all the commands and their options.

To begin with:
  simwire setup    {SUMMARIES["setup"]}
  simwire demo     Record the scripted expert on four tasks.
  simwire eval --policy my_policy:Policy --tasks reach-v3,push-v3"""


def launch(arguments: Sequence[str]) -> None:
    """Returns only if the command is to run in this process."""
    words = [word.strip().lower() for word in arguments]
    os.environ.update(CallerPython.environment())
    try:
        if words[:1] == ["setup"]:
            _setup(arguments[1:])
        elif words[:1] == ["ray"]:
            _become(harness_python(None), "simwire_harness.launcher:run_ray", arguments[1:])
        elif not (environment := harness_environment()):
            return
        elif words[:1] == ["--version"]:
            print(f"simwire, version {importlib.metadata.version('simwire')}")
        elif not words or {"-h", "--help"} & set(words):
            if environment.is_built():
                _become(harness_python(None), "simwire_harness.__main__:run", arguments)
            print(_HELP)
        else:
            _become(harness_python(_track_to_play(words)), "simwire_harness.__main__:run", arguments)
    except SimwireError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)


def build_ahead() -> None:
    """The process that builds a track's environment. Whoever needs that next tries again, and reports the error."""
    from simwire_harness.process.family_python import environment_of

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(SimwireError, KeyboardInterrupt):
        if environment := environment_of(sys.argv[1]):
            environment.python()


def run_ray() -> None:
    try:
        require_extra("ray", "ray")
    except SimwireError as error:
        sys.exit(f"Error: {error}")
    from ray.scripts.scripts import cli

    if sys.flags.ignore_environment:  # Ray starts this Python again, and without -E
        os.environ.pop("PYTHONHOME", None)
    cli(prog_name="simwire ray")


def _track_to_play(words: Sequence[str]) -> str | None:
    """None unless the command line says by itself which simulator is needed."""
    parts = [part for word in words for part in word.split("=", 1)]
    if parts[0] not in ("demo", "doctor", "eval", "robustness", "serve") or "--env" in parts:
        return None
    if "--track" in parts[:-1]:
        return None if "--connect" in parts else parts[parts.index("--track") + 1]
    return None if {"--connect", "--manifest", "--parameters"} & set(parts) else Settings.track


def _become(python: str, main: str, arguments: Sequence[str]) -> NoReturn:
    """The command takes over this process, and so its signals, its terminal and its exit status."""
    policy_python = os.environ.get(PYTHON_VARIABLE, "").strip() or sys.executable
    os.execve(python, python_command(main, *arguments, python=python), {**os.environ, PYTHON_VARIABLE: policy_python})


def _setup(arguments: Sequence[str]) -> None:
    from simwire_harness.process.family_python import environment_of, family_python

    asked, before = _setup_parser().parse_args(arguments), SetupOptions.read()
    options = SetupOptions(tuple(sorted({*before.extras, *asked.extras})), asked.python or before.python)
    own, family = harness_environment(options), environment_of(asked.track, options)
    environments = [each for each in (own, family) if each]
    if (asked.extras and not own) or ((asked.python or asked.rebuild) and not environments):
        extras = ",".join(asked.extras or ["node"])
        raise UsageError(
            "the simulator is installed in this Python, so simwire keeps no environment for it. "
            f"In simwire's checkout, run: {install_command(f'.[{extras}]')}"
        )
    for each in environments:
        if asked.python and (version := describe_python(asked.python).version) not in each.pythons:
            raise UsageError(f"{asked.python} is Python {version}, and {each.title} needs {' or '.join(each.pythons)}")
    for each in environments:
        python = each.python(rebuild=asked.rebuild or bool(asked.python and each.is_built_from_another(asked.python)))
        each.compile_bytecode()
        print(f"Ready: {each.title}, whose Python is {python}")
    if options != before:
        options.write()
    family_python(asked.track)  # which fetches the assets
    if not family:
        print(f"There is nothing to build for this track: its simulator is installed in this Python, {sys.executable}")


def _setup_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("simwire setup", description=SUMMARIES["setup"])
    parser.add_argument("--track", default=Settings.track, metavar="NAME", help=f"by default {Settings.track}")
    parser.add_argument(
        "--with",
        dest="extras",
        type=_extras,
        action="extend",
        default=[],
        metavar="EXTRAS",
        help=f"add these extras, now and after upgrades: {', '.join(_EXTRAS)} or all, joined by commas",
    )
    parser.add_argument("--python", type=_python, metavar="PATH", help="the Python to build from, now and later")
    parser.add_argument("--rebuild", action="store_true", help="download and install it anew, if it was damaged")
    return parser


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
