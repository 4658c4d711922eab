import shlex
from pathlib import Path

import click

from simwire_harness._options import FOLDER, overwrite_option

_TASKS = "drawer-open-v3,basketball-v3,pick-place-v3,stick-push-v3"


@click.command("demo")
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="Where the results go.")
@overwrite_option
def command(output_dir: Path | None, overwrite: bool) -> None:
    """Record the scripted expert on one task of each bucket."""
    from simwire_harness._conditions import new_run
    from simwire_harness._console import say
    from simwire_harness._policy_spec import parse_policy
    from simwire_harness._run_directory import default_directory
    from simwire_harness._runner import Evaluation, evaluate
    from simwire_node._plan import Settings, resolve

    plan = resolve(Settings(tasks=_TASKS, oracle=True, renderer="raster"))
    root = output_dir or default_directory(new_run(plan))
    status = evaluate(Evaluation(plan, parse_policy("expert"), root, overwrite=overwrite))
    say(f"Check the evidence with: simwire verify {shlex.quote(str(root))}")
    raise SystemExit(status)
