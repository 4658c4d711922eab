from pathlib import Path

import click

from simwire_bus._errors import UsageError
from simwire_harness._options import RUN

_EXAMPLES = """\b
Examples:
  simwire record --connect tcp://127.0.0.1:5555    beside `simwire serve --no-recorder`, until Ctrl-C
  simwire record simwire-runs/RUN                  store what a killed run left in its journal
"""


@click.command("record", epilog=_EXAMPLES)
@click.argument("directory", type=RUN, metavar="[DIR]", required=False)
@click.option("--connect", metavar="ENDPOINT", help="Follow the node at this request endpoint. Needs its token.")
def command(directory: Path | None, connect: str | None) -> None:
    """Run a recorder on its own: it turns a journal into evidence."""
    from simwire_bus._layout import RunDirectory
    from simwire_bus._signals import stop_flag
    from simwire_evidence._ingest import ingest
    from simwire_evidence._manifest import episode_folders, read_run
    from simwire_evidence._recorder import record
    from simwire_harness._console import say
    from simwire_harness._evaluator import Evaluator, token_from_environment

    if connect:
        token = token_from_environment()
        with Evaluator(connect, token) as evaluator:
            view = evaluator.view()
        if view["output_dir"] is None:
            raise UsageError("that node keeps no journal: start it with --output-dir")
        run = RunDirectory(directory or Path(view["output_dir"]))
        if read_run(run).run_id != view["run"].run_id:
            raise UsageError(f"{run.root} holds another run than the node's")
        stopping = stop_flag()
        say(f"Recording into {run.root}")
        record(run, view["events_endpoint"], token, stopping)
    elif directory:
        read_run(run := RunDirectory(directory))
        ingest(run)
    else:
        raise UsageError("name a run's directory, or a node with --connect")
    say(f"Episodes stored in {run.root}: {len(episode_folders(run))}")
