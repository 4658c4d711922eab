"""The command `simwire serve`."""

import click

from simwire_bus.options import ServeOptions
from simwire_harness.cli._options import OptionsCommand, takes

_EXAMPLES = """\b
Examples:
  simwire serve --parameters examples/reach.json --port 5555
  simwire serve --dev --renderer raster
"""


@click.command("serve", cls=OptionsCommand, epilog=_EXAMPLES)
@takes(ServeOptions)
def serve_command(options: ServeOptions) -> None:
    """Run a node and its recorder, for policies that you start yourself.

    It runs until Ctrl-C or the harness's `close`. The token is RSI_SIM_SERVER_TOKEN, or else a new one in a file.
    """
    from simwire_harness.cli._again import command_caller
    from simwire_harness.run.serve import serve

    raise SystemExit(serve(options, command_caller("serve", options.stated())))
