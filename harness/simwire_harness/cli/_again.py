"""Spelling out the command, or the call, that goes on with a run. It has --continue, whatever else is switched on."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from simwire_bus.flags import flag_of
from simwire_bus.stored.credentials import Redactor
from simwire_bus.stored.records import PolicyIdentity
from simwire_harness.run.life_cycle import Caller


def command_caller(command: str, options: Mapping[str, object], arguments: Sequence[str] = ()) -> Caller:
    """Describe a command as a `Caller`, which can spell out how to continue it.

    `options` are those that were given, also by a parameter file.
    """

    def repeated(added: Mapping[str, object]) -> str:
        """The whole line, unless it has a credential: advice ends up in a job's log."""
        if _has_credentials(options):
            without = ", and without --overwrite" if options.get("overwrite") else ""
            return f"repeat the command with {shlex.join(_words(added))}{without}"
        kept = {name: value for name, value in options.items() if name != "overwrite" and name not in added}
        return shlex.join(["simwire", command, *arguments, *_words({**kept, **added})])

    def again(root: Path, switches: Sequence[str]) -> str:
        if "connect" not in options:
            return repeated({"output_dir": root, "continue_": True, **dict.fromkeys(switches, True)})
        connect = repeated({"continue_": True})
        if not switches:
            return connect
        return f"start `simwire serve` again with --output-dir {shlex.quote(str(root))} --continue, and then {connect}"

    return Caller(again)


def call_again(root: Path, switches: Sequence[str]) -> str:
    keywords = ", ".join(
        [f"output_dir={str(root)!r}", *(f"{name}=True" for name in dict.fromkeys(["continue_", *switches]))]
    )
    return f"repeat the call with {keywords}, and without overwrite"


def _has_credentials(options: Mapping[str, object]) -> bool:
    typed = PolicyIdentity(str(options.get("policy", "")).strip(), str(options.get("policy_args", "{}")))
    return Redactor().identity(typed) != typed


def _words(options: Mapping[str, object]) -> list[str]:
    words: list[str] = []
    for name, value in options.items():
        for each in value if isinstance(value, tuple) else [value]:
            words += [] if each is False else [flag_of(name)] if each is True else [flag_of(name), str(each)]
    return words
