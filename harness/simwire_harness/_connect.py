"""`eval --connect`: a policy on a node that someone else started, and that is left running."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from simwire_bus._errors import SimwireError, UsageError
from simwire_bus._layout import RunDirectory, entries
from simwire_bus._records import Run
from simwire_bus._signals import stop_flag
from simwire_evidence._manifest import read_run
from simwire_harness._conditions import differences
from simwire_harness._evaluator import Evaluator, token_from_environment
from simwire_harness._policy_spec import PolicySpec
from simwire_harness._processes import Children
from simwire_harness._progress import Watcher
from simwire_harness._rows import ended_ids
from simwire_harness._run_directory import default_directory
from simwire_harness._runner import checked_policy, failures, finish
from simwire_harness._session import Supervisor
from simwire_harness._station import Interrupted
from simwire_node._plan import Plan, Settings, resolve

_RECORDER_SECONDS = 60.0
_LEASE_SECONDS = 15.0


def evaluate_on(endpoint: str, policy: PolicySpec, asked: dict[str, Any], output_dir: Path | None) -> int:
    """`asked` are the schedule options that were given, which must be the node's own."""
    token = token_from_environment()
    with Evaluator(endpoint, token) as evaluator:
        view = evaluator.view()
        run, recorded_in = view["run"], Path(view["output_dir"] or "")
        plan, advice = (
            _checked_plan(run, asked),
            "Start `simwire serve` anew, with another --output-dir or --overwrite.",
        )
        policy, warnings = checked_policy(policy, evaluator.attempts(), plan, recorded_in, advice)
        summary_in = _summary_folder(run, recorded_in, output_dir)
        retained = ended_ids(evaluator.attempts())
        watcher = Watcher(run.schedule, lambda _: evaluator.attempts(), retained)
        stopping = stop_flag()
        with policy.files.noting_outputs(), ThreadPoolExecutor(1) as pool:
            workers = [pool.submit(_play, endpoint, token, policy, watcher, stopping)]
            try:
                watcher.follow(workers)
            finally:
                stopping.set()
        attempts = evaluator.attempts()
    deadline = time.monotonic() + _RECORDER_SECONDS
    while entries(RunDirectory(recorded_in).journals) and time.monotonic() < deadline:
        time.sleep(0.05)
    summary_in.mkdir(parents=True, exist_ok=True)
    return finish(run, attempts, retained, warnings, failures(workers), recorded_in, summary_in)


def _play(endpoint: str, token: str, policy: PolicySpec, watcher: Watcher, stopping: threading.Event) -> None:
    def watch() -> None:
        if stopping.is_set():
            raise Interrupted

    with Evaluator(endpoint, token) as evaluator:
        try:
            with Children() as children:
                Supervisor(children, evaluator, policy, 0, watch, watcher.on_status, _LEASE_SECONDS).play_schedule()
        except Interrupted:
            if playing := evaluator.status()["playing"]:
                evaluator.end_episode(playing, "the evaluation was interrupted", "infrastructure")
            raise


def _checked_plan(run: Run, asked: dict[str, Any]) -> Plan:
    settings = msgspec.convert(run.settings, Settings)
    if settings.dev:
        raise UsageError("a development node has no schedule to evaluate: start `simwire serve` without --dev")
    plan = resolve(replace(settings, **asked))
    if different := differences(vars(settings), vars(plan.settings)):
        raise UsageError(f"the node was started with {different}: give those options to `simwire serve`")
    return plan


def _summary_folder(run: Run, recorded_in: Path, output_dir: Path | None) -> Path:
    """The node's own directory if it is on this machine, unless another is named."""
    with suppress(SimwireError):
        if output_dir in (None, recorded_in) and read_run(RunDirectory(recorded_in)).run_id == run.run_id:
            return recorded_in
    folder = RunDirectory(output_dir or default_directory(run))
    summary = folder.summary_file
    if folder.run_file.exists() or (summary.exists() and run.run_id.encode() not in summary.read_bytes()):
        raise UsageError(f"{folder.root} holds another run. Choose another --output-dir.")
    return folder.root
