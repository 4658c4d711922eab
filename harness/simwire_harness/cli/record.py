"""The command `simwire record`."""

from pathlib import Path

import click

from simwire_bus.errors import UsageError
from simwire_bus.processes import stop_flag
from simwire_bus.stored.layout import RunDirectory
from simwire_harness.cli._options import RUN

_EXAMPLES = """\b
Examples:
  simwire record --connect tcp://127.0.0.1:5555    beside `simwire serve --no-recorder`, until Ctrl-C
  simwire record simwire-runs/RUN                  store what a killed run left in its journal
"""


@click.command("record", epilog=_EXAMPLES)
@click.argument("directory", type=RUN, metavar="[DIR]", required=False)
@click.option("--connect", metavar="ENDPOINT", help="The node's request endpoint. Needs its token.")
def record_command(directory: Path | None, connect: str | None) -> None:
    """Run a recorder on its own: it turns a node's events and frames, or a journal that was left, into evidence."""
    from simwire_bus.wire.publishing import Sources
    from simwire_evidence.manifest import episode_folders, read_run
    from simwire_evidence.record.recorder import record
    from simwire_harness.console import say
    from simwire_harness.process.harness_client import look_at
    from simwire_harness.run.storing import store_if_idle

    if connect:
        view, token = look_at(connect)
        if view["output_dir"] is None:
            raise UsageError("that node keeps no journal: start it with --output-dir")
        run = RunDirectory(directory or Path(view["output_dir"]))
        if read_run(run).run_id != view["run"].run_id:
            raise UsageError(f"{run.root} holds another run than the node's")
        stopping = stop_flag()
        say(f"Recording into {run.root}")
        record(run, Sources([view["events_endpoint"]], token, view["run"].settings.evidence != "actions"), stopping)
    elif directory:
        read_run(run := RunDirectory(directory))
        store_if_idle(run)
    else:
        raise UsageError("name a run's directory, or a node with --connect")
    say(f"Episodes stored in {run.root}: {len(episode_folders(run))}")
