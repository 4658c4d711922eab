from pathlib import Path
from typing import Any

import click

from simwire_harness._options import FOLDER, NEW_FILE, given, overwrite_option, schedule_options

_EXAMPLES = """\b
Examples:
  simwire serve --parameters examples/reach.json --port 5555
  simwire serve --dev --renderer raster
"""


@click.command("serve", epilog=_EXAMPLES)
@schedule_options
@overwrite_option
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1.  [default: any free one]")
@click.option("--ipc", type=FOLDER, metavar="DIR", help="Listen on sockets in this private folder, not on TCP.")
@click.option("--dev", is_flag=True, help="No schedule and no score: reset to any task and seed, at any time.")
@click.option("--no-recorder", is_flag=True, help="Start no recorder, since `simwire record` is run apart.")
@click.option(
    "--key-file",
    type=NEW_FILE,
    help="Where the actor key goes, with mode 0600.  [default: a temporary file]",
)
def command(
    output_dir: Path | None,
    overwrite: bool,
    port: int,
    ipc: Path | None,
    no_recorder: bool,
    key_file: Path | None,
    **schedule: Any,
) -> None:
    """Run a node and its recorder, for policies that you start yourself.

    It runs until Ctrl-C or the evaluator's `close`. The token is RSI_SIM_SERVER_TOKEN, or else a new one in a file.
    """
    from simwire_harness._serving import Listener, serve
    from simwire_node._plan import Settings, resolve

    plan = resolve(Settings(**given(schedule)))
    raise SystemExit(
        serve(plan, output_dir, Listener(port, ipc, key_file), record=not no_recorder, overwrite=overwrite)
    )
