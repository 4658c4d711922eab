from pathlib import Path
from typing import Any

import click

from simwire_bus._errors import UsageError
from simwire_harness._extras import require_extra
from simwire_harness._options import given, overwrite_option, schedule_options

_POLICY = "simwire_harness._teleop:Keyboard"
_PATIENCE_SECONDS = 1e9
_EXAMPLES = """\b
Examples:
  simwire teleop --tasks pick-place-v3 --renderer raster
  simwire teleop --track lerobot --tasks drawer-open-v3 --episodes 20 --output-dir demonstrations
"""


@click.command("teleop", epilog=_EXAMPLES)
@schedule_options
@overwrite_option
def command(output_dir: Path | None, overwrite: bool, **schedule: Any) -> None:
    """Drive the arm by keyboard. The run is recorded like any other, and is never scored.

    The window lists the keys. The simulator moves only while a key is held.
    """
    require_extra("view", "pygame")
    from simwire_harness._policy_spec import parse_policy
    from simwire_harness._runner import Evaluation, evaluate
    from simwire_harness._window import require_display
    from simwire_node._plan import Settings, resolve

    if schedule["profile"] is not None:
        raise UsageError("a run by keyboard is never scored: leave out --profile")
    plan = resolve(Settings(**given(schedule)))
    require_display()
    policy = parse_policy(_POLICY, timeout=_PATIENCE_SECONDS)
    raise SystemExit(evaluate(Evaluation(plan, policy, output_dir, overwrite=overwrite)))
