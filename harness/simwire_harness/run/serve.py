"""`simwire serve`: a node and its recorder on their own."""

import secrets
import shlex
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.options import RunOptions, ServeOptions
from simwire_bus.processes import stop_flag
from simwire_bus.stored.files import write_whole
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.wire.limits import ACTOR_KEY_VARIABLE, ENDPOINT_VARIABLE, TOKEN_VARIABLE
from simwire_harness.console import say
from simwire_harness.process.children import Children, how_it_ended
from simwire_harness.process.harness_client import token_from_environment
from simwire_harness.process.node_process import Interrupted, NodeProcess
from simwire_harness.process.own_env import settings_with_envs
from simwire_harness.run.life_cycle import Caller, open_run
from simwire_harness.run.storing import withhold
from simwire_node.serve.launch import NodeConfig
from simwire_node.spec.plan import Plan
from simwire_node.spec.resolve import resolve


def serve(options: ServeOptions, caller: Caller) -> int:
    """Run the node until it is closed. Returns 0 after a clean close, whatever was played."""
    if options.port and options.ipc:
        raise UsageError("give --port or --ipc, not both")
    plan = resolve(settings_with_envs(options))
    output_dir, overwrite, continue_ = options.output_dir, options.overwrite, options.continue_
    config = NodeConfig(
        plan.new_run(), plan.settings, None, port=options.port, ipc=options.ipc, key_file=options.key_file
    )
    if plan.settings.dev and output_dir is None:
        if errors := _run_node(config, False, stop_flag()):
            raise errors[0]
        return 0
    with open_run(plan, output_dir, None, caller, overwrite=overwrite, continue_=continue_) as (opened, ledger):
        config = replace(
            config,
            run=opened.run,
            settings=opened.plan.settings,
            output_dir=opened.recorded_in,
            resumptions=tuple(opened.survey().resumptions if continue_ else ()),
        )
        decided = {each.claim.slot.name for each in opened.attempts() if each.result and not each.result.error}
        to_play = [slot for slot in opened.run.schedule if slot.name not in decided]
        withhold(RunDirectory(opened.recorded_in), opened.run, ledger, to_play)
        return len(opened.conduct(partial(_run_node, config, not options.no_recorder), caller)[1])


def drive(plan: Plan, options: RunOptions, caller: Caller, driver: Callable[[NodeProcess, str], None]) -> int:
    """Run a development node and its recorder for as long as `driver` plays on it. That gets the token."""

    def play(stopping: threading.Event) -> list[SimwireError]:
        config, token = NodeConfig(opened.run, opened.plan.settings, opened.recorded_in), secrets.token_urlsafe(32)
        with Children() as children, suppress(Interrupted):
            driver(NodeProcess(children, config, token, stopping), token)
        return []

    how = {"overwrite": options.overwrite, "continue_": options.continue_}
    with open_run(plan, options.output_dir, None, caller, **how) as (opened, _):
        opened.conduct(play, caller)
    say(f"Results: {opened.recorded_in}")
    return 0


def _run_node(config: NodeConfig, record: bool, stopping: threading.Event) -> list[SimwireError]:
    token = token_from_environment(generated := secrets.token_urlsafe(32))
    with Children() as children:
        private = children.private_folder()
        key_file = config.key_file or private / "actor.key"
        node = NodeProcess(children, replace(config, key_file=key_file), token, stopping, record=record)
        say(f"Protocol: {config.run.protocol_id}")
        say(f"Results: {config.output_dir or 'not recorded'}")
        say(f"Requests: {node.announcement.endpoint}")
        say(f"Events: {node.announcement.events_endpoint}")
        say(f"Actor key file: {key_file}")
        if token == generated:
            write_whole(private / "token", f"{token}\n".encode(), mode=0o600)
            say(f"For the harness: export {TOKEN_VARIABLE}=$(cat {shlex.quote(str(private / 'token'))})")
        endpoint, key = shlex.quote(node.announcement.endpoint), f"$(cat {shlex.quote(str(key_file))})"
        say(f"For a policy: export {ENDPOINT_VARIABLE}={endpoint} {ACTOR_KEY_VARIABLE}={key}")
        with suppress(Interrupted):
            try:
                while not stopping.wait(0.1):
                    node.watch()
            except SimwireError:
                if node.process.poll() is None:
                    raise
    key_file.unlink(missing_ok=True)
    unclean = SimwireError(f"the close was not clean: the node {how_it_ended(node.process.returncode)}")
    return [unclean] * (node.process.returncode != 0)
