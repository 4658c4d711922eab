"""The command `simwire eval`."""

from pathlib import Path
from typing import Any

import click

from simwire_bus.options import ALL_GROUPS
from simwire_harness.cli._options import ByPurpose, declared_options, given

_EXAMPLES = """\b
Examples:
  simwire eval --policy random --tasks reach-v3 --renderer raster
  simwire eval --policy my_policy:Policy --policy-args '{"checkpoint": "last.pt"}' --profile my-checkpoint
  simwire eval --policy 'exec:node my_policy.js' --tasks easy
  simwire eval --track starvla --policy starvla://127.0.0.1:10095 --profile my-checkpoint --batch 8
"""

_policy_option = click.option(
    "--policy",
    required=True,
    metavar="SPEC",
    help="module:factory, expert, random, zero, mailbox, exec:COMMAND, or model servers' URLs with commas between.",
)


def _evaluate(options: dict[str, Any]) -> tuple[int, Path]:
    from simwire_harness.cli._again import command_caller
    from simwire_harness.cli._evaluating import evaluate_as_asked

    return evaluate_as_asked(options, command_caller("eval", options))


@click.command("eval", cls=ByPurpose, epilog=_EXAMPLES)
@_policy_option
@declared_options(ALL_GROUPS)
def eval_command(**options: Any) -> None:
    """Evaluate a policy, and record the evidence.

    Exits with 0 if every scheduled episode has an outcome, whatever the score; with 2 for bad usage; otherwise with 1.
    """
    raise SystemExit(_evaluate(given(options))[0])
