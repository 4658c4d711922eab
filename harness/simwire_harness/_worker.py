"""One worker: a node, its recorder and a policy, drawing episodes from the run's ledger until none is left."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass

from simwire_bus._messages import Status
from simwire_harness._console import note, warn
from simwire_harness._evaluator import Evaluator
from simwire_harness._policy_spec import PolicySpec
from simwire_harness._processes import Children
from simwire_harness._session import Supervisor
from simwire_harness._station import Station
from simwire_node._launch import Announcement, NodeConfig


@dataclass(frozen=True)
class Job:
    config: NodeConfig
    policy: PolicySpec
    view: bool = False


def work(job: Job, stopping: threading.Event, on_status: Callable[[Status], None] = lambda _: None) -> None:
    token = secrets.token_urlsafe(32)
    with Children() as children:
        station = Station(children, job.config, token, stopping)
        if job.config.worker == 0:
            advise_on_renderer(station.announcement)
        if job.view:
            station.open_viewer()
        with Evaluator(station.announcement.endpoint, token, station.watch) as evaluator:
            Supervisor(children, evaluator, job.policy, job.config.worker, station.watch, on_status).play_schedule()
            if not evaluator.close_node():
                warn("the node's close was not clean: see cleanup_error in summary.json")


def advise_on_renderer(announcement: Announcement) -> None:
    gl = (announcement.renderer or {}).get("gl")
    if gl and gl["software"]:
        note(
            f"Rendering in software ({gl['renderer']}), where drawing takes nearly all of a run's time. "
            "--renderer raster is over 10 times as fast, under a protocol ID of its own."
        )
