"""The command `simwire serve`."""

from typing import Any

import click

from simwire_bus.options import NODE_GROUPS
from simwire_bus.stored.run import Settings
from simwire_harness.cli._options import FOLDER, NEW_FILE, ByPurpose, declared_options, given

_EXAMPLES = """\b
Examples:
  simwire serve --parameters examples/reach.json --port 5555
  simwire serve --dev --renderer raster
"""


@click.command("serve", cls=ByPurpose, epilog=_EXAMPLES)
@declared_options(NODE_GROUPS)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1.  [default: any free one]")
@click.option("--ipc", type=FOLDER, metavar="DIR", help="Listen on sockets in this private folder, not on TCP.")
@click.option("--dev", is_flag=True, help="No schedule and no score: reset to any task and seed, at any time.")
@click.option("--no-recorder", is_flag=True, help="Start no recorder, since `simwire record` is run apart.")
@click.option("--key-file", type=NEW_FILE, help="Where the actor key goes, with mode 0600.  [default: a temporary one]")
def serve_command(**options: Any) -> None:
    """Run a node and its recorder, for policies that you start yourself.

    It runs until Ctrl-C or the evaluator's `close`. The token is RSI_SIM_SERVER_TOKEN, or else a new one in a file.
    """
    from simwire_harness.cli._again import command_caller
    from simwire_harness.run.serve import serve
    from simwire_node.spec.resolve import resolve

    caller = command_caller("serve", given(options))
    schedule = {name: options.pop(name) for name in vars(Settings())}
    raise SystemExit(serve(resolve(Settings(**given(schedule))), caller=caller, **options))
