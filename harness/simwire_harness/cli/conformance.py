"""The command `simwire conformance`."""

import click

from simwire_bus.errors import UsageError
from simwire_harness.cli._options import SECONDS

_EXAMPLES = """\b
Examples:
  simwire conformance --client 'node my_policy.js'
  SIMWIRE_ACTOR_KEY=$(cat actor.key) simwire conformance --node tcp://127.0.0.1:5555
"""


@click.command("conformance", epilog=_EXAMPLES)
@click.option("--node", metavar="ENDPOINT", help="Check this node, with the key in SIMWIRE_ACTOR_KEY.")
@click.option("--play", is_flag=True, help="Let the rules use up episodes of an unscored node's schedule.")
@click.option("--client", metavar="COMMAND", help="Check this policy command, on a node that is started for it.")
@click.option("--timeout", type=SECONDS, default=60.0, metavar="S", help="For one message.  [default: 60]")
def conformance_command(node: str | None, play: bool, client: str | None, timeout: float) -> None:
    """Check a node or a client against the wire protocol.

    With neither, it checks this installation's node. It never starts an episode on a scored node.
    Exits with 1 if a rule is broken.
    """
    from simwire_harness.check.conformance import checks

    if node is not None and client is not None:
        raise UsageError("give --node or --client, not both: a client is checked on a node of its own")
    if play and node is None:
        raise UsageError("--play goes with --node")
    if node is not None:
        raise SystemExit(checks.node_at(node, None, timeout, play=play))
    raise SystemExit(checks.own_node(timeout) if client is None else checks.client(client, timeout))
