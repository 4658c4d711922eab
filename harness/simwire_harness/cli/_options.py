"""The command line's side of the options: click's flags for a record of them, and its types for paths and seconds."""

import functools
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

from simwire_bus import options
from simwire_bus.flags import SECTIONS, Flag, flag_of, flags_of, read_seconds
from simwire_harness.cli._parameter_file import read_parameters


class _Parsed(click.ParamType):  # type: ignore[type-arg]
    """The type of an argument that is in no record, checked as the records' are."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            return self._parse(str(value))
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)


SECONDS = _Parsed("seconds", read_seconds)
CONTROLS = _Parsed("controls", options.read_controls)
FOLDER = _Parsed("directory", options.read_folder)
RUN = _Parsed("path", options.read_run_path)
FILE = _Parsed("file", options.read_file)
NEW_FILE = _Parsed("file", options.read_new_file)


class OptionsCommand(click.Command):
    """A command whose help lists its record's options in sections."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = flags_of(options.Options) | flags_of(options.ServeOptions)
        sections: dict[str, list[tuple[str, str]]] = {name: [] for name in (*SECTIONS, "Options")}
        for option in self.get_params(ctx):
            if row := option.get_help_record(ctx):
                sections[flags[option.name].section if option.name in flags else "Options"].append(row)
        for name, rows in sections.items():
            if rows:
                with formatter.section(name):
                    formatter.write_dl(rows)


def takes(
    record: type[options.RunOptions], hidden: Collection[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the record's flags and --parameters. Its first argument is then the record."""
    flags = flags_of(record)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @click.option("--parameters", type=FILE, help="A JSON file of these options. Flags win over it.")
        @functools.wraps(command)
        def with_record(parameters: Path | None, **typed: Any) -> None:
            asked = record().updated(read_parameters(parameters), str(parameters)) if parameters else record()
            values = {name: typed.pop(name) for name in list(typed) if name in flags}
            asked = asked.updated({name: value for name, value in values.items() if value not in (None, ())})
            if "policy" in flags and "policy" not in asked.given:
                raise click.UsageError("Missing option '--policy'.")
            command(asked, **typed)

        for name, flag in reversed(flags.items()):
            _click_option(name, flag, getattr(record, name), name in hidden)(with_record)
        return with_record

    return decorate


def _click_option(name: str, flag: Flag, default: object, hidden: bool) -> Callable[[Callable[..., None]], object]:
    """click only collects the text, and gives None for a flag that is not there."""
    return click.option(
        flag_of(name),
        name,
        default=None,
        is_flag=flag.shape == "switch" or None,
        multiple=flag.shape == "repeatable",
        metavar=flag.metavar,
        help=f"{flag.help}  [default: {default}]" if default else flag.help,
        hidden=hidden or not flag.help,
    )
