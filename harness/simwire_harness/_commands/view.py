import click

from simwire_harness._extras import require_extra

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
    metavar="ENDPOINT",
    help="The node's request endpoint. Needs its token.  [default: SIMWIRE_ENDPOINT]",
)
def command(connect: str) -> None:
    """Watch a node live: the policy's images, the instruction and the counters.

    The node never waits for a viewer. Esc closes the window.
    """
    require_extra("view", "pygame")
    from simwire_bus._signals import stop_flag
    from simwire_harness._evaluator import Evaluator, token_from_environment
    from simwire_harness._viewer import watch

    token = token_from_environment()
    with Evaluator(connect, token) as evaluator:
        events_endpoint = evaluator.view()["events_endpoint"]
    watch(events_endpoint, token, stop_flag())
