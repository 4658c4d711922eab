"""How an option is declared: its flag on the command line, and the check of its value."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

POLICY = "The policy"
ENV = "An env of your own"
EPISODES = "Which episodes"
LIMITS = "An episode's limits"
OBSERVATION = "What the policy sees"
CONDITIONS = "Conditions"
RECORD = "What is kept"
PLACE = "Where it runs"
AGAIN = "After an earlier run"
SECTIONS = (POLICY, ENV, EPISODES, LIMITS, OBSERVATION, CONDITIONS, RECORD, PLACE, AGAIN)
"""The headings of a command's help, in order."""

_YES, _NO = ("true", "yes", "on", "1", "t", "y"), ("false", "no", "off", "0", "f", "n", "")


@dataclass(frozen=True)
class Flag:
    """The annotation that makes a field an option. One with no `help` is not listed."""

    section: str
    help: str
    metavar: str | None = None
    parse: Callable[[str], object] = str
    """From text to the field's value, or a ValueError. For a bool or a Literal, `flags_of` supplies it."""
    shape: Literal["one", "switch", "names", "numbers", "repeatable", "json"] = "one"
    """`names` and `numbers` may be lists. So may `repeatable`, which may also be empty, or given in several flags."""

    def read(self, value: object) -> object:
        """Check a value from a flag, a file or Python. It is read as text, so True or 2.5 is no count."""
        try:
            return self.parse(value if isinstance(value, str) else self._as_text(value))
        except (TypeError, RecursionError):
            raise ValueError("it must be made of numbers, text, paths, lists and dicts") from None

    def _as_text(self, value: object) -> str:
        plain = json.loads(json.dumps(value, default=_plain, allow_nan=self.shape != "json"))
        item = {"names": str, "repeatable": str, "numbers": int}.get(self.shape)
        if item and isinstance(plain, list) and all(isinstance(each, item) for each in plain):
            return ",".join(map(str, plain or (["none"] if self.shape == "repeatable" else [])))
        if isinstance(plain, (list, dict)) and self.shape != "json":
            advice = f", or a list of {'names' if item is str else 'numbers'}" if item else ""
            raise ValueError(f"it must be one value{advice}")
        if isinstance(plain, float) and plain.is_integer():
            plain = int(plain)
        return plain if isinstance(plain, str) else json.dumps(plain)


def _plain(value: Any) -> object:
    """What JSON has for an array, a path, or another library's list or dict, such as Hydra's."""
    if hasattr(type(value), "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Sequence) and not isinstance(value, bytes) else os.fsdecode(value)


def count(section: str, text: str, most: int = 10**9) -> Flag:
    return Flag(section, text, "N", partial(read_integer, allowed=range(1, most + 1)))


def seconds(section: str, text: str) -> Flag:
    return Flag(section, text, "S", read_seconds)


def read_integer(text: str, allowed: range | None = None) -> int:
    with suppress(ValueError):
        if allowed is None or int(text) in allowed:
            return int(text)
    bounds = f" from {allowed[0]} to {allowed[-1]}" if allowed else ""
    raise ValueError(f"it must be a whole number{bounds}, not {text[:80]!r}")


def read_seconds(text: str, most: float = 1e9) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= most:
            return float(text)
    raise ValueError(f"it must be a number of seconds, above 0 and at most {most:,.0f}, not {text[:80]!r}")


def _read_switch(text: str) -> bool:
    if (word := text.strip().lower()) not in (*_YES, *_NO):
        raise ValueError(f"it must be true or false, not {text[:80]!r}")
    return word in _YES


def _read_choice(choices: Sequence[str], text: str) -> str:
    if (word := text.strip().lower()) not in choices:
        raise ValueError(f"it must be {' or '.join(choices)}, not {text[:80]!r}")
    return word


def flags_of(record: type) -> dict[str, Flag]:
    """The options among a record's fields, by their names in Python."""
    flags = {}
    for name, hint in get_type_hints(record, include_extras=True).items():
        if get_origin(hint) is Annotated:
            kind, flag = get_args(hint)
            kind = get_args(kind)[0] if get_origin(kind) in (Union, UnionType) else kind
            if kind is bool:
                flag = replace(flag, parse=_read_switch, shape="switch")
            elif get_origin(kind) is Literal:
                choices = get_args(kind)
                flag = replace(flag, parse=partial(_read_choice, choices), metavar=f"[{'|'.join(choices)}]")
            flags[name] = flag
    return flags


def flag_of(name: str) -> str:
    """An option's spelling on the command line. A name that is a keyword of Python ends in an underscore there."""
    return "--" + name.rstrip("_").replace("_", "-")
