"""The command `simwire view`."""

import click

from simwire_bus.errors import require_extra
from simwire_bus.processes import stop_flag

_EXAMPLES = """\b
Examples:
  simwire view --connect tcp://127.0.0.1:5555    beside `simwire serve --port 5555`
  simwire eval --policy expert --view            a viewer that comes and goes with the run
"""


@click.command("view", epilog=_EXAMPLES)
@click.option(
    "--connect",
    required=True,
    envvar="SIMWIRE_ENDPOINT",
    show_envvar=True,
    metavar="ENDPOINT",
    help="The node's request endpoint. Needs its token.",
)
def view_command(connect: str) -> None:
    """Watch a node live: the policy's images, the instruction and the counters.

    Space pauses, Tab shows a view from outside, Esc twice aborts the episode, and Q closes the window.
    """
    require_extra("view", "pygame")
    from simwire_harness.process.harness_client import look_at
    from simwire_harness.windows.viewer import watch

    view, token = look_at(connect)
    watch(view["events_endpoint"], token, stop_flag())
