"""Spelling out the command, or the call, that goes on with a run. It has --continue, whatever else is switched on."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from simwire_bus.flags import flag_of
from simwire_harness.run.life_cycle import Caller


def command_caller(command: str, options: Mapping[str, object]) -> Caller:
    """Describe a command as a `Caller`, which can spell out how to continue it.

    `options` are those that were given, also by a parameter file.
    """

    def again(root: Path, switches: Sequence[str]) -> str:
        if "connect" not in options:
            kept = {name: value for name, value in options.items() if name not in ("overwrite", "output_dir")}
            return _line(command, {**kept, "output_dir": root, "continue_": True, **dict.fromkeys(switches, True)})
        connect = _line(command, {**options, "continue_": True})
        if not switches:
            return connect
        return f"start `simwire serve` again with --output-dir {shlex.quote(str(root))} --continue, and then {connect}"

    return Caller(again)


def call_again(root: Path, switches: Sequence[str]) -> str:
    keywords = ", ".join(
        [f"output_dir={str(root)!r}", *(f"{name}=True" for name in dict.fromkeys(["continue_", *switches]))]
    )
    return f"repeat the call with {keywords}, and without overwrite"


def _line(command: str, options: Mapping[str, object]) -> str:
    words = ["simwire", command]
    for name, value in options.items():
        for each in value if isinstance(value, tuple) else [value]:
            words += [] if each is False else [flag_of(name)] if each is True else [flag_of(name), str(each)]
    return shlex.join(words)
