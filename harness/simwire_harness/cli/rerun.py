"""The command `simwire rerun`."""

import shlex
from pathlib import Path

import click

from simwire_bus.options import FIXED_IN_A_RERUN, Options
from simwire_harness.cli._options import CONTROLS, RUN, OptionsCommand, takes

_EXAMPLES = """\b
Examples:
  simwire rerun simwire-runs/RUN push-v3-1 --policy my_policy:Policy --from 24 --pdb
  simwire rerun simwire-runs/RUN push-v3-1 --policy expert --from 0,20,40,60,80
"""


@click.command("rerun", cls=OptionsCommand, epilog=_EXAMPLES)
@click.argument("directory", type=RUN, metavar="DIR")
@click.argument("episode")
@click.option(
    "--from",
    "controls",
    type=CONTROLS,
    default="0",
    metavar="N,..",
    help="The control at which the policy takes over. Several give a run each, and their comparison.  [default: 0]",
)
@takes(Options, hidden=FIXED_IN_A_RERUN)
def rerun_command(options: Options, directory: Path, episode: str, controls: list[int]) -> None:
    """Repeat an episode's actions up to a control, and hand it to a policy from there.

    The result is an unscored run that names where it came from. --renderer, --cameras, --geometry and --clip-actions
    are by default the original's. Exits as eval does.
    """
    from simwire_harness.cli._again import command_caller
    from simwire_harness.console import say
    from simwire_harness.operations.rerunning import rerun_as_asked

    stated = {"from": ",".join(map(str, controls)), **options.stated()}
    caller, several = command_caller("rerun", stated, [str(directory), episode]), len(controls) > 1
    status, folder = rerun_as_asked(directory, episode, controls, options, caller, compared=several)
    if not several:
        say(f"To see it beside the original: {shlex.join(['simwire', 'compare', str(directory), str(folder)])}")
    elif not status:
        say(f"Comparison: {folder / 'compare.html'}")
    raise SystemExit(status)
