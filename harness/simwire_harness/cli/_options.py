"""Options that several commands share."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import click

from simwire_bus.options import Offer, declared, flag_of
from simwire_bus.stored.files import user_path
from simwire_bus.stored.layout import owning_run
from simwire_harness.cli._parameter_file import load_parameters

F = TypeVar("F", bound=Callable[..., Any])


class _Seconds(click.FloatRange):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        if math.isnan(seconds):
            self.fail("it must be a number of seconds.", param, ctx)
        return seconds


class _Path(click.Path):
    """A path as it was typed: one that exists, to read, or else one to write at."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not str(value).strip():
            self.fail("the path is empty.", param, ctx)
        if "\0" in str(value):
            self.fail("a path cannot hold a NUL character.", param, ctx)
        path = super().convert(user_path(str(value)), param, ctx)
        if not self.exists and (run := owning_run(Path(str(path)))):
            self.fail(f"that would write among the files of the run in {run}: choose another path.", param, ctx)
        return path


SECONDS = _Seconds(0, 1e9, min_open=True)
FOLDER = _Path(file_okay=False, resolve_path=True, path_type=Path)
RUN = _Path(exists=True, resolve_path=True, path_type=Path)
FILE = _Path(exists=True, dir_okay=False, path_type=Path)  # not resolved: a pipe, such as /dev/stdin, has no real path
NEW_FILE = _Path(dir_okay=False, resolve_path=True, path_type=Path)

overwrite_option = click.option(
    "--overwrite", is_flag=True, default=False, help="Discard the unscored run that --output-dir holds, and start anew."
)


class _Grouped(click.Option):
    def __init__(self, *arguments: Any, purpose: str, **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        self.purpose = purpose


class _Several(_Grouped):
    """A list with commas between its items, which may also be given in parts, by repeating the flag."""

    def process_value(self, ctx: click.Context, value: Any) -> Any:
        parts = super().process_value(ctx, [value] if isinstance(value, str) else value)
        return ",".join(parts) if parts else None


class ByPurpose(click.Command):
    """Its help lists the declared options under their purposes."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for option in self.get_params(ctx):
            if record := option.get_help_record(ctx):
                sections[option.purpose if isinstance(option, _Grouped) else "Options"].append(record)
        for purpose, records in sections.items():
            with formatter.section(purpose):
                formatter.write_dl(records)


def declared_options(groups: Sequence[type]) -> Callable[[F], F]:
    """Adds an argument for each option of the groups, which is None where nothing was given, and --parameters."""
    options = [_option(group, name, *declaration) for group in groups for name, declaration in declared(group).items()]
    parameters = click.option(
        "--parameters",
        type=FILE,
        is_eager=True,
        expose_value=False,
        callback=load_parameters,
        help="A JSON file of these options. Flags win over it.",
    )
    return lambda command: reduce(lambda inner, option: option(inner), [parameters, *reversed(options)], command)


def _option(group: type, name: str, hint: Any, flag: Offer) -> Callable[[F], F]:
    kinds = {"count": click.IntRange(1, flag.most), "seconds": SECONDS, "folder": FOLDER, "run": RUN}
    typed: dict[str, Any] = {"type": kinds.get(flag.kind or "", int if hint is int else str)}
    if flag.kind == "several":
        typed = {"cls": _Several, "multiple": True}
    elif hint is bool:
        typed = {"is_flag": True, "default": None}
    elif get_origin(hint) is Literal:
        typed = {"type": click.Choice(get_args(hint), case_sensitive=False)}
    shown = {"help": flag.help, "metavar": flag.metavar, "hidden": not flag.help}
    return click.option(flag_of(name), name, purpose=group.__doc__, **{"cls": _Grouped, **shown, **typed})


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
