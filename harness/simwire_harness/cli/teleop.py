"""The command `simwire teleop`."""

import sys
from dataclasses import replace
from functools import partial

import click

from simwire_bus.errors import UsageError, require_extra
from simwire_bus.options import Options, RunOptions
from simwire_harness.cli._options import OptionsCommand, takes

_EXAMPLES = """\b
Examples:
  simwire teleop --tasks pick-place-v3 --renderer raster
  simwire teleop --track lerobot --tasks drawer-open-v3 --episodes 20 --output-dir demonstrations
  simwire teleop --track piper --dev --seed 2000 --renderer raster
"""


@click.command("teleop", cls=OptionsCommand, epilog=_EXAMPLES)
@takes(RunOptions)
@click.option("--dev", is_flag=True, help="No schedule: choose any task, instance and episode, and reset, by key.")
def teleop_command(options: RunOptions, dev: bool) -> None:
    """Drive the arm by keyboard. The run is recorded like any other, and is never scored.

    The window lists the keys. The simulator moves only while a key is held.
    """
    require_extra("view", "pygame")
    from simwire_harness.cli._again import command_caller
    from simwire_harness.policy.spec import KEYBOARD, parse_policy
    from simwire_harness.run.evaluate import Evaluation, evaluate
    from simwire_harness.run.serve import drive
    from simwire_harness.windows.free_play import play_freely
    from simwire_harness.windows.window import require_display
    from simwire_node.spec.resolve import resolve

    if options.profile is not None:
        raise UsageError("a run by keyboard is never scored: leave out --profile")
    caller = command_caller("teleop", {**options.stated(), "dev": dev})
    plan = resolve(replace(options.settings, dev=dev))
    require_display()
    policy = parse_policy(KEYBOARD, python=sys.executable, timeout=1e9)
    if dev:
        raise SystemExit(drive(plan, options, caller, partial(play_freely, plan, policy.identity)))
    raise SystemExit(evaluate(Evaluation(plan, policy, caller, Options().updated(options.stated())))[0])
