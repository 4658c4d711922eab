"""The command `simwire robustness`."""

from typing import Any

import click

from simwire_bus.options import ALL_GROUPS, ConditionOptions
from simwire_harness.cli._options import ByPurpose, declared_options, given

_EXAMPLES = """\b
Examples:
  simwire robustness --policy my_policy:Policy --track starvla --tasks easy --renderer raster
  simwire robustness --policy my_policy:Policy --under delay:2 --under delay:100ms --under light:3,noise:1
"""

_policy_option = click.option(
    "--policy",
    required=True,
    metavar="SPEC",
    help="module:factory, expert, random, zero, mailbox, exec:COMMAND, or model servers' URLs with commas between.",
)


@click.command("robustness", cls=ByPurpose, epilog=_EXAMPLES)
@_policy_option
@click.option(
    "--under",
    multiple=True,
    metavar="CONDITIONS",
    help="One run's: KIND[:LEVEL], delay:N or cameras:NAME, with commas between. Repeat it.  [default: each KIND]",
)
@declared_options([group for group in ALL_GROUPS if group is not ConditionOptions])
def robustness_command(under: tuple[str, ...], **options: Any) -> None:
    """Play the clean run and one under each condition, and show the paired loss under each.

    The kinds are camera, light, texture, noise, wording and no-instruction. Exits as eval does.
    """
    from simwire_harness.cli._again import command_caller
    from simwire_harness.cli._robustness import robustness_as_asked
    from simwire_harness.console import say

    caller = command_caller("robustness", {**given(options), "under": under})
    status, root = robustness_as_asked(given(options), under, caller)
    if not status:
        say(f"Comparison: {root / 'compare.html'}")
    raise SystemExit(status)
