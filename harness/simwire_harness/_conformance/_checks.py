"""Setting up each kind of check. A node that is started here is never scored, and its results are thrown away."""

import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager

import zmq

from simwire_bus._limits import ACTOR_KEY_VARIABLE, ENDPOINT_VARIABLE
from simwire_bus._signals import stop_flag
from simwire_client._client import _given
from simwire_harness._conditions import new_run
from simwire_harness._conformance._client_rules import Relay
from simwire_harness._conformance._node_rules import check_node
from simwire_harness._conformance._probe import Probe
from simwire_harness._conformance._verdicts import report
from simwire_harness._evaluator import Evaluator
from simwire_harness._policy_spec import parse_policy, policy_environment
from simwire_harness._processes import Children, Role
from simwire_harness._station import Station
from simwire_node._launch import NodeConfig
from simwire_node._plan import Settings, resolve

_FIRST_CONTACT_SECONDS = 10.0
_CLIENT_TASKS = "button-press-topdown-v3,button-press-v3,coffee-button-v3"


def node_at(endpoint: str, key: str | None, timeout: float, *, play: bool) -> int:
    with closing(Probe(endpoint, _given(key, ACTOR_KEY_VARIABLE), min(timeout, _FIRST_CONTACT_SECONDS))) as probe:
        node = probe.describe()
        probe.timeout = timeout
        return report(check_node(probe, node, play=play))


def own_node(timeout: float) -> int:
    with _started(Settings(tasks="reach-v3", renderer="raster", dev=True)) as (_, _, evaluator):
        return node_at(evaluator.endpoint, evaluator.open(), timeout, play=False)


def client(command: str, timeout: float) -> int:
    (arguments,) = parse_policy(f"exec:{command.strip().removeprefix('exec:')}").commands
    settings = Settings(tasks=_CLIENT_TASKS, renderer="raster", max_steps=6)
    with _started(settings) as (children, station, evaluator), closing(Relay(evaluator)) as relay:
        environment = policy_environment()
        environment[ENDPOINT_VARIABLE] = relay.front.getsockopt_string(zmq.LAST_ENDPOINT)
        environment[ACTOR_KEY_VARIABLE] = evaluator.open()
        process = children.start(Role.POLICY, arguments, environment)
        return report(relay.check(process, timeout, station.watch))


@contextmanager
def _started(settings: Settings) -> Iterator[tuple[Children, Station, Evaluator]]:
    plan, token = resolve(settings), secrets.token_urlsafe(32)
    with Children() as children:
        folder = None if settings.dev else str(children.private_folder())
        station = Station(children, NodeConfig(new_run(plan), plan.settings, folder), token, stop_flag(), record=False)
        with Evaluator(station.announcement.endpoint, token, station.watch) as evaluator:
            yield children, station, evaluator
