"""The command group, and how errors become messages and exit statuses."""

import pkgutil
from collections import Counter
from typing import Any

import click

from simwire_bus.errors import SimwireError, UsageError

_COMMANDS = (
    *("eval", "robustness", "rerun", "demo", "serve", "teleop", "merge", "record", "view"),
    *("verify", "replay", "grade", "conformance", "bank", "doctor"),
    *("report", "compare", "clip", "export", "tasks"),
)
"""Those that play, that check and that present. Each is NAME_command, in the file of its name."""
_EXAMPLES = """\b
Examples:
  simwire demo
  simwire eval --policy my_policy:Policy --tasks reach-v3,push-v3
  simwire eval --track starvla --policy starvla://127.0.0.1:10095 --profile my-checkpoint --workers 8
  simwire verify simwire-runs/RUN
"""


class _BadUsage(click.ClickException):
    exit_code = 2


def _message(error: Exception) -> str:
    from simwire_harness.console import printable

    return "\n".join(map(printable, str(error).split("\n")))


def _warn_of_repeats(command: click.Command, parent: click.Context, arguments: list[str]) -> None:
    """Click keeps only the last value of a repeated option, and says nothing."""
    parser = command.make_parser(click.Context(command, parent, resilient_parsing=True))
    values, _, order = parser.parse_args(list(arguments))
    for option, times in Counter(order).items():
        if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.count):
            from simwire_harness.console import warn

            effect = "once is enough" if option.is_flag else f"only the last counts: {values[option.name or '']}"
            advice = ". To name several, join them with commas, as in --tasks reach-v3,push-v3"
            warn(f"{option.opts[-1]} is given {times} times, and {effect}{advice * (option.name == 'tasks')}")


class _Commands(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _warn_of_repeats(command, ctx, arguments)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            raise _BadUsage(_message(error)) from error
        except BrokenPipeError:
            raise
        except (SimwireError, OSError) as error:
            raise click.ClickException(_message(error)) from error


@click.group(
    cls=_Commands,
    commands=[pkgutil.resolve_name(f"simwire_harness.cli.{name}:{name}_command") for name in _COMMANDS],
    epilog=_EXAMPLES,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 120,
        "token_normalize_func": lambda token: token.strip().lower(),
    },
)
@click.version_option(package_name="simwire")
def cli() -> None:
    """Evaluate robot policies in simulation, with evidence that anyone can check."""
