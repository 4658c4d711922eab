"""`simwire serve`: a node and its recorder on their own."""

import secrets
import shlex
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from simwire_bus._errors import SimwireError, UsageError
from simwire_bus._files import write_whole
from simwire_bus._limits import ACTOR_KEY_VARIABLE, ENDPOINT_VARIABLE, TOKEN_VARIABLE
from simwire_bus._records import Run
from simwire_bus._signals import stop_flag
from simwire_harness._conclusion import conclude, store_journals
from simwire_harness._conditions import new_run
from simwire_harness._console import note, say
from simwire_harness._evaluator import token_from_environment
from simwire_harness._processes import Children, how_it_ended
from simwire_harness._rows import ended_ids
from simwire_harness._run_directory import open_run
from simwire_harness._station import Interrupted, Station
from simwire_harness._worker import advise_on_renderer
from simwire_node._launch import NodeConfig
from simwire_node._ledger import Ledger
from simwire_node._plan import Plan


class Listener(NamedTuple):
    port: int
    ipc: Path | None
    key_file: Path | None


def serve(plan: Plan, output_dir: Path | None, listener: Listener, *, record: bool, overwrite: bool) -> int:
    """Returns 0 after a clean close, however much of the schedule was played."""
    if listener.port and listener.ipc:
        raise UsageError("give --port or --ipc, not both")
    if plan.settings.dev and output_dir is None:
        return _run_node(plan, new_run(plan), None, listener, record)
    with open_run(plan, output_dir, overwrite=overwrite) as (directory, run):
        store_journals(directory)
        ledger = Ledger.of(plan, directory)
        retained = ended_ids(ledger.attempts(plan.slots))
        status = _run_node(plan, run, directory.root, listener, record)
        store_journals(directory)
        if attempts := ledger.attempts(plan.slots):
            conclude(run, attempts, retained, (), directory.root, directory.root)
        return status


def _run_node(plan: Plan, run: Run, root: Path | None, listener: Listener, record: bool) -> int:
    stopping, generated = stop_flag(), secrets.token_urlsafe(32)
    token = token_from_environment(generated)
    with Children() as children:
        private = children.private_folder()
        key_file = listener.key_file or private / "actor.key"
        ipc = str(listener.ipc) if listener.ipc else None
        config = NodeConfig(run, plan.settings, str(root) if root else None, 0, listener.port, ipc, str(key_file))
        station = Station(children, config, token, stopping, record=record)
        advise_on_renderer(station.announcement)
        say(f"Protocol: {plan.protocol_id}")
        say(f"Results: {root or 'not recorded'}")
        say(f"Requests: {station.announcement.endpoint}")
        say(f"Events: {station.announcement.events_endpoint}")
        say(f"Actor key file: {key_file}")
        if token == generated:
            write_whole(private / "token", f"{token}\n".encode(), mode=0o600)
            say(f"For the evaluator: export {TOKEN_VARIABLE}=$(cat {shlex.quote(str(private / 'token'))})")
        endpoint, key = shlex.quote(station.announcement.endpoint), f"$(cat {shlex.quote(str(key_file))})"
        say(f"For a policy: export {ENDPOINT_VARIABLE}={endpoint} {ACTOR_KEY_VARIABLE}={key}")
        with suppress(Interrupted):
            try:
                while not stopping.wait(0.1):
                    station.watch()
            except SimwireError:
                if station.node.poll() is None:
                    raise
    key_file.unlink(missing_ok=True)
    if station.node.returncode:
        note(f"Error: the close was not clean: the node {how_it_ended(station.node)}", "red")
    return int(station.node.returncode != 0)
