"""The development nodes behind `simwire.make_env` and `make_vec`. They record nothing, and have no clock."""

import secrets
import threading
from collections.abc import Callable

from simwire_bus.errors import UsageError
from simwire_bus.wire.calling import NodesReady, TrainRequest
from simwire_harness.process.children import Children
from simwire_harness.process.harness_client import HarnessClient
from simwire_harness.process.node_process import NodeProcess
from simwire_node.serve.launch import NodeConfig
from simwire_node.spec.resolve import resolve

_WATCH_SECONDS = 0.2


def serve_training_nodes(
    request: TrainRequest, stopping: threading.Event, announce: Callable[[NodesReady], None]
) -> None:
    """Run the nodes until `stopping` is set. Raises if one of them ends first."""
    plan = resolve(request.settings)
    if overlap := plan.track.schedule.overlap(plan.seed, range(request.episodes)):
        raise UsageError(overlap)
    config, token = NodeConfig(plan.new_run(), plan.settings, None), secrets.token_urlsafe(32)
    with Children() as children:
        nodes = NodeProcess(children, config, token, stopping, envs=request.count or len(plan.tasks))
        endpoints = [announcement.local_endpoint for announcement in nodes.announcements]
        for endpoint in endpoints:
            with HarnessClient(endpoint, token, nodes.watch) as client:
                client.status(untimed=True)  # a learner pauses in mid-episode to update its weights
        announce(NodesReady(endpoints, token, list(plan.tasks)))
        while not stopping.wait(_WATCH_SECONDS):
            nodes.watch()
