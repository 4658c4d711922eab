"""The command `simwire robustness`."""

import click

from simwire_bus.options import Options
from simwire_harness.cli._options import OptionsCommand, takes

_EXAMPLES = """\b
Examples:
  simwire robustness --policy my_policy:Policy --track starvla --tasks easy --renderer raster
  simwire robustness --policy my_policy:Policy --under delay:2 --under delay:100ms --under light:3,noise:1
"""


@click.command("robustness", cls=OptionsCommand, epilog=_EXAMPLES)
@click.option(
    "--under",
    multiple=True,
    metavar="CONDITIONS",
    help="One run's: KIND[:LEVEL], delay:N or cameras:NAME, with commas between. Repeat it.  [default: each KIND]",
)
@takes(Options, hidden=("delay", "perturb"))
def robustness_command(options: Options, under: tuple[str, ...]) -> None:
    """Play the clean run and one under each condition, and show the paired loss under each.

    The kinds are camera, light, texture, noise, wording and no-instruction. --cameras applies to every run, the
    clean one too. Exits as eval does.
    """
    from simwire_harness.cli._again import command_caller
    from simwire_harness.console import say
    from simwire_harness.operations.robustness import robustness_as_asked

    caller = command_caller("robustness", {**options.stated(), "under": under})
    status, root = robustness_as_asked(options, under, caller)
    if not status:
        say(f"Comparison: {root / 'compare.html'}")
    raise SystemExit(status)
