"""The command `simwire eval`."""

import click

from simwire_bus.options import Options
from simwire_harness.cli._options import OptionsCommand, takes

_EXAMPLES = """\b
Examples:
  simwire eval --policy random --tasks reach-v3 --renderer raster
  simwire eval --policy my_policy:Policy --policy-args '{"checkpoint": "last.pt"}' --profile my-checkpoint
  simwire eval --policy 'exec:node my_policy.js' --tasks easy
  simwire eval --track starvla --policy starvla://127.0.0.1:10095 --profile my-checkpoint --batch 8
"""


@click.command("eval", cls=OptionsCommand, epilog=_EXAMPLES)
@takes(Options)
def eval_command(options: Options) -> None:
    """Evaluate a policy, and record the evidence.

    Exits with 0 if every scheduled episode has an outcome, whatever the score; with 2 for bad usage; otherwise with 1.
    """
    from simwire_harness.cli._again import command_caller
    from simwire_harness.operations.evaluating import evaluate_as_asked

    raise SystemExit(evaluate_as_asked(options, command_caller("eval", options.stated()))[0])
