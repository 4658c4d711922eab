"""Setting up each kind of check. A node that is started here is never scored, and its results are thrown away."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager

import zmq

from simwire_bus.processes import stop_flag
from simwire_bus.stored.run import Settings
from simwire_bus.wire.limits import ACTOR_KEY_VARIABLE, ENDPOINT_VARIABLE
from simwire_client.client import given_or_set
from simwire_harness.check.conformance._client_rules import Relay
from simwire_harness.check.conformance._node_rules import check_node
from simwire_harness.check.conformance._probe import Probe
from simwire_harness.check.conformance._verdicts import report
from simwire_harness.policy.spec import parse_policy, policy_environment
from simwire_harness.process.children import Children, Role
from simwire_harness.process.harness_client import HarnessClient
from simwire_harness.process.node_process import NodeProcess
from simwire_node.serve.launch import NodeConfig
from simwire_node.spec.family import find_track
from simwire_node.spec.resolve import resolve

_FIRST_CONTACT_SECONDS = 10.0


def node_at(endpoint: str, key: str | None, timeout: float, *, play: bool) -> int:
    with closing(Probe(endpoint, given_or_set(key, ACTOR_KEY_VARIABLE), min(timeout, _FIRST_CONTACT_SECONDS))) as probe:
        node = probe.describe()
        probe.timeout = timeout
        return report(check_node(probe, node, play=play))


def own_node(timeout: float) -> int:
    with _started(Settings(renderer="raster", dev=True)) as (_, _, client):
        return node_at(client.endpoint, client.open(), timeout, play=False)


def client(command: str, timeout: float) -> int:
    arguments = parse_policy(f"exec:{command.strip().removeprefix('exec:')}").command
    settings = Settings(tasks=find_track(Settings.track)[0].samples["conformance"], renderer="raster", max_steps=6)
    with _started(settings) as (children, node, client), closing(Relay(client)) as relay:
        environment = policy_environment()
        environment[ENDPOINT_VARIABLE] = relay.front.getsockopt_string(zmq.LAST_ENDPOINT)
        environment[ACTOR_KEY_VARIABLE] = client.open()
        process = children.start(Role.POLICY, arguments, environment)
        return report(relay.check(process, timeout, node.watch))


@contextmanager
def _started(settings: Settings) -> Iterator[tuple[Children, NodeProcess, HarnessClient]]:
    plan, token = resolve(settings), secrets.token_urlsafe(32)
    with Children() as children:
        folder = None if settings.dev else children.private_folder()
        node = NodeProcess(
            children, NodeConfig(plan.new_run(), plan.settings, folder), token, stop_flag(), record=False
        )
        with HarnessClient(node.announcement.endpoint, token, node.watch) as client:
            yield children, node, client
