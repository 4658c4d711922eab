"""`eval --connect`: a policy on a node that someone else started, and that is left running."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.options import Options
from simwire_bus.stored.journal import holds_events
from simwire_bus.stored.layout import RunDirectory, entries
from simwire_bus.stored.records import fields_of
from simwire_bus.stored.run import Run, differences
from simwire_bus.wire.messages import Status
from simwire_evidence.manifest import read_run
from simwire_harness.policy.spec import PolicySpec
from simwire_harness.process.children import Children
from simwire_harness.process.harness_client import HarnessClient, token_from_environment
from simwire_harness.process.node_process import Interrupted
from simwire_harness.process.policy_supervisor import PolicySupervisor
from simwire_harness.run._admission import Admission
from simwire_harness.run._workers import run_workers
from simwire_harness.run.directory import default_directory
from simwire_harness.run.life_cycle import Caller, OpenRun, check_scorable
from simwire_node.spec.plan import Plan
from simwire_node.spec.resolve import resolve

_RECORDER_SECONDS = 60.0
_LEASE_SECONDS = 15.0


def evaluate_on(
    endpoint: str, policy_for: Callable[[Plan], PolicySpec], options: Options, caller: Caller
) -> tuple[int, Path]:
    """Play on the node at `endpoint`. Any settings among the options must be the node's own."""
    token = token_from_environment()
    with HarnessClient(endpoint, token) as client:
        view = client.view()
        run, recorded_in = view["run"], Path(view["output_dir"] or "")
        if run.settings.dev:
            raise UsageError("a development node has no schedule to evaluate: start `simwire serve` without --dev")
        plan = resolve(options.over(run.settings))
        if different := differences(fields_of(run.settings), fields_of(plan.settings)):
            raise UsageError(f"the node was started with {different}: give those options to `simwire serve`")
        policy = policy_for(plan)
        check_scorable(plan, policy)
        summary_in = _summary_folder(run, plan, recorded_in, options.output_dir)
        store = partial(_await_recorder, recorded_in)
        admission = Admission(run.profile, policy.identity, options.continue_, caller.again, connected=True)
        admission.check(recorded_in, client.attempts())
        opened = OpenRun(plan, run, recorded_in, summary_in, lambda _: client.attempts(), store, admission)
        policy = opened.admit(policy)
        for broken in opened.survey().broken:
            if broken.latest.controls and broken.claim.policy:  # the node gives it only to the very same identity
                policy = replace(policy, identity=broken.claim.policy)
        play = partial(run_workers, [partial(_play, endpoint, token, policy)], opened, policy, caller)
        return opened.conduct(play, caller)[0], summary_in


def _await_recorder(root: Path) -> None:
    deadline = time.monotonic() + _RECORDER_SECONDS
    while any(map(holds_events, entries(RunDirectory(root).journals))) and time.monotonic() < deadline:
        time.sleep(0.05)


def _play(
    endpoint: str, token: str, policy: PolicySpec, stopping: threading.Event, on_status: Callable[[Status], None]
) -> None:
    def watch() -> None:
        if stopping.is_set():
            raise Interrupted

    with HarnessClient(endpoint, token) as client:
        try:
            with Children() as children:
                PolicySupervisor(children, [client], policy, 0, watch, on_status, _LEASE_SECONDS).play_schedule()
        except Interrupted:
            if playing := client.status()["playing"]:
                client.end_episode(playing, "the evaluation was interrupted", "infrastructure")
            raise


def _summary_folder(run: Run, plan: Plan, recorded_in: Path, output_dir: Path | None) -> Path:
    """The node's own directory if it is on this machine, unless another is named."""
    with suppress(SimwireError):
        if output_dir in (None, recorded_in) and read_run(RunDirectory(recorded_in)).run_id == run.run_id:
            return recorded_in
    folder = RunDirectory(output_dir or default_directory(run, plan))
    summary = folder.summary_file
    if folder.run_file.exists() or (summary.exists() and run.run_id.encode() not in summary.read_bytes()):
        raise UsageError(f"{folder.root} holds another run. Choose another --output-dir.")
    return folder.root
