"""`simwire eval`: workers, each a node or a batch of them with a recorder and a policy, which draw from the ledger."""

import itertools
import math
import secrets
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from simwire_bus.errors import UsageError
from simwire_bus.flags import flag_of
from simwire_bus.options import Options
from simwire_bus.stored.layout import MANIFEST, RunDirectory
from simwire_bus.stored.records import REPLAY_DIFFERS, Resumption
from simwire_bus.stored.run import Run, Settings
from simwire_bus.stored.versioned import read_record
from simwire_bus.wire.messages import Status
from simwire_client.bridges import check_sharing
from simwire_evidence.manifest import read_run
from simwire_harness.console import note, warn
from simwire_harness.policy.spec import PolicySpec
from simwire_harness.process.children import Children
from simwire_harness.process.harness_client import HarnessClient
from simwire_harness.process.node_process import NodeProcess, WarmNodes
from simwire_harness.process.own_env import find_envs
from simwire_harness.process.policy_supervisor import PolicySupervisor
from simwire_harness.run._continuing import ContinuationPlan
from simwire_harness.run._disk_space import space_warning
from simwire_harness.run._workers import run_workers
from simwire_harness.run.branching import Original
from simwire_harness.run.life_cycle import Caller, OpenRun, check_scorable, open_run
from simwire_harness.run.storing import withhold
from simwire_node.attempts.ledger import Ledger
from simwire_node.serve.launch import NodeConfig
from simwire_node.spec.env_family import EnvLocation
from simwire_node.spec.plan import Plan
from simwire_node.spec.resolve import plan_of, resolve


@dataclass(frozen=True)
class Job:
    config: NodeConfig
    policy: PolicySpec
    view: bool = False
    envs: int = 1


def work(
    job: Job,
    stopping: threading.Event,
    on_status: Callable[[Status], None] = lambda _: None,
    warm: WarmNodes | None = None,
) -> None:
    token = secrets.token_urlsafe(32)
    with Children() as children, ExitStack() as stack:
        nodes = NodeProcess(children, job.config, token, stopping, envs=job.envs, warm=warm)
        if job.view:
            nodes.open_viewer()
        clients = [
            stack.enter_context(HarnessClient(announcement.endpoint, token, partial(nodes.watch, env)))
            for env, announcement in enumerate(nodes.announcements)
        ]
        local = [announcement.local_endpoint for announcement in nodes.announcements]
        PolicySupervisor(
            children, clients, job.policy, job.config.worker, nodes.watch, on_status, local_endpoints=local
        ).play_schedule()
        if False in [client.close_node() for client in clients]:
            warn("the node's close was not clean: see cleanup_error in summary.json")
        elif warm:
            children.release(nodes.process)
            warm.keep(nodes.nodes)


@dataclass(frozen=True)
class Evaluation:
    """A run to be played: its plan, its policy and its options.

    `work` runs one worker to its end on a cluster. Without it, they run here. A rerun has its `original`.
    """

    plan: Plan
    policy: PolicySpec
    caller: Caller
    options: Options
    work: Callable[..., None] | None = None
    original: Original | None = None


def evaluate(evaluation: Evaluation) -> tuple[int, Path]:
    """Play whatever the ledger still allows, write the summary, and return the exit status and the folder."""
    plan, options = evaluation.plan, evaluation.options
    retry = options.retry_interrupted
    if retry and not plan.track.schedule.retry_interrupted:
        raise UsageError(f"on the {plan.track.name} track an attempt stays spent: leave out --retry-interrupted")
    if evaluation.policy.batch and any(slot.group for slot in plan.slots):
        raise UsageError(
            f"on the {plan.track.name} track each group of episodes has a policy process of its own, whose memory no "
            "other group may share: use --workers in place of --batch"
        )
    check_sharing(evaluation.policy.servers, options.workers)
    check_scorable(plan, evaluation.policy)
    if warm := evaluation.caller.warm:
        sources = {env.sources for env in plan.settings.envs}
        warm.use_for((sources, EnvLocation.current()) if sources else None)

    def play(stopping: threading.Event) -> list[BaseException]:
        resumptions = _mend(options, opened, ledger)[0]
        errors = _play(evaluation, opened, ledger, stopping, resumptions)
        for round_ in itertools.count() if not evaluation.policy.attended else ():
            if stopping.is_set() or not (retry or options.continue_):
                break
            opened.store()
            offered = resumptions  # one that is still there could not be begun
            resumptions, reopened = _mend(replace(options, retry_interrupted=retry and not round_), opened, ledger)
            if not (reopened or any(_got_further(each) for each in resumptions if each not in offered)):
                break
            note("Playing once more the episodes that were interrupted just now.")
            errors = _play(evaluation, opened, ledger, stopping, resumptions)
        return errors

    how = {"overwrite": options.overwrite, "continue_": options.continue_}
    with open_run(plan, options.output_dir, evaluation.policy, evaluation.caller, **how) as (opened, ledger):
        if evaluation.original:
            evaluation.original.keep_in(RunDirectory(opened.recorded_in))
        evaluation = replace(evaluation, policy=opened.admit(evaluation.policy, mending=retry or options.continue_))
        return opened.conduct(play, evaluation.caller)[0], opened.recorded_in


def _mend(options: Options, opened: OpenRun, ledger: Ledger) -> tuple[list[Resumption], int]:
    """Where to go on, and how many of the other attempts may be played anew."""

    def is_retried(resumption: Resumption) -> bool:
        if (broken := resumption.broken) is None:
            return False
        differs = options.retry_interrupted and broken.latest.error.code == REPLAY_DIFFERS
        return differs or ledger.open_attempt(broken.claim.slot) is not None

    survey = opened.survey() if options.continue_ else ContinuationPlan()
    resumptions = [each for each in survey.resumptions if not is_retried(each)]
    continuable = {each.slot for each in resumptions} | survey.unstored
    others = [slot for slot in opened.plan.slots if slot.name not in continuable]
    return resumptions, ledger.reopen_interrupted(others) if options.retry_interrupted else 0


def _got_further(resumption: Resumption) -> bool:
    """Whether there was progress before the latest break. If not, its error is likely to come again."""
    broken = resumption.broken
    return not broken or broken.latest.controls > max((each.controls for each in broken.claim.breaks), default=0)


def _play(
    evaluation: Evaluation,
    opened: OpenRun,
    ledger: Ledger,
    stopping: threading.Event,
    resumptions: Sequence[Resumption],
) -> list[BaseException]:
    plan, directory = opened.plan, RunDirectory(opened.recorded_in)
    taken_up = {each.slot for each in resumptions}
    playable = {slot.name for slot in plan.slots if slot.name in taken_up or ledger.open_attempt(slot)}
    stuck = {slot.group for slot in plan.slots if slot.group and slot.name not in playable}
    stuck -= {slot.group for slot in plan.slots if slot.name in taken_up}
    left = [slot for slot in plan.slots if slot.group not in stuck and slot.name in playable]
    if not left:
        return []
    if warning := space_warning(plan, directory, len(left)):
        warn(warning)
    note(f"Playing {len(left)} of {len(plan.slots)} episodes into {directory.root}")
    withhold(directory, opened.run, ledger, left)
    count = min(evaluation.options.workers, len({slot.group or slot.name for slot in left}))
    config = NodeConfig(opened.run, plan.settings, directory.root, resumptions=tuple(resumptions))
    configs = [replace(config, worker=index) for index in range(count)]
    envs = min(evaluation.policy.batch or 1, math.ceil(len(left) / count))
    jobs = [Job(config, evaluation.policy, evaluation.options.view and config.worker == 0, envs) for config in configs]
    worker = evaluation.work or partial(work, warm=evaluation.caller.warm)
    return run_workers([partial(worker, job) for job in jobs], opened, evaluation.policy, evaluation.caller, stopping)


def plan_from(manifest: Path, options: Options) -> Plan:
    """An earlier run's conditions. Who plays, under which profile, and what is kept are for this run to say.

    It may also ask for another renderer, delay, perturbations or cameras, none of which changes the schedule.
    """
    free = ("profile", "oracle", "geometry", "evidence", "shard", "renderer", "delay", "perturb", "cameras")
    if fixed := [flag_of(name) for name in options.given if hasattr(Settings, name) and name not in free]:
        raise UsageError(f"--manifest fixes the schedule: leave out {', '.join(fixed)}")
    if manifest.name in ("summary.json", MANIFEST):
        raise UsageError(f"--manifest takes a run's folder or its run.json, not its {manifest.name}")
    run = read_run(RunDirectory(manifest)) if manifest.is_dir() else read_record(manifest, Run)
    if not run.schedule:
        raise UsageError(f"{manifest} is from a development node, which has no schedule to play again")
    if run.settings.branch:
        raise UsageError(f"{manifest} is a rerun's: play its episode again with `simwire rerun`")
    stated = replace(plan_of(run).settings, profile=None, oracle=False, geometry=False, evidence=Settings.evidence)
    find_envs(stated, options)
    return resolve(options.over(stated))
