"""From the options of an evaluation, as the command or `simwire.evaluate` was given them, to its run."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from simwire_bus.errors import UsageError, require_extra
from simwire_bus.flags import flag_of
from simwire_bus.options import Options
from simwire_harness.console import warn
from simwire_harness.policy.live import live_policy
from simwire_harness.policy.spec import LiveModel, PolicySpec, default_timeout, needs_oracle, parse_policy
from simwire_harness.process.own_env import settings_with_envs
from simwire_harness.run.branching import Original
from simwire_harness.run.connect import evaluate_on
from simwire_harness.run.evaluate import Evaluation, evaluate, plan_from
from simwire_harness.run.life_cycle import Caller
from simwire_node.spec.plan import Plan
from simwire_node.spec.resolve import resolve


def evaluate_as_asked(
    options: Options, caller: Caller, live: LiveModel | None = None, branch: tuple[Original, int] | None = None
) -> tuple[int, Path]:
    """Play the run, or a `branch` from an episode's control. Returns the exit status and the folder of the results."""
    _refuse_conflicts(options, live is not None)
    if needs_oracle(options.policy):
        if options.profile:
            warn("the expert reads privileged state, so this run is not scored and --profile is ignored")
        options = options.updated({"oracle": True, "profile": None})
    if options.connect:
        return evaluate_on(options.connect, partial(_policy, options, live), options, caller)
    if options.view:
        require_extra("view", "pygame")
    plan = branch[0].plan(branch[1], options) if branch else plan_as_asked(options)
    evaluation = Evaluation(plan, _policy(options, live, plan), caller, options, original=branch[0] if branch else None)
    if not options.ray:
        return evaluate(evaluation)
    require_extra("ray", "ray")
    from simwire_harness.run.cluster import on_cluster

    with on_cluster(options.ray) as work:
        return evaluate(replace(evaluation, work=work))


def plan_as_asked(options: Options) -> Plan:
    return plan_from(options.manifest, options) if options.manifest else resolve(settings_with_envs(options))


def _policy(options: Options, live: LiveModel | None, plan: Plan) -> PolicySpec:
    arguments, seeded, batch = options.policy_args, options.seed_policy, options.batch
    if seeded and (batch or 1) > 1:
        warn(
            "the envs of a batch share the global generators, so --seed-policy cannot make what act_batch draws from "
            "them repeatable. In reset, make a generator for each env from its seed."
        )
    if live:
        policy = live_policy(options.policy, arguments, live, seeded=seeded, batch=batch)
    else:
        python, timeout = options.policy_python, options.policy_timeout or default_timeout(plan)
        policy = parse_policy(options.policy, arguments, python, timeout, seeded=seeded, batch=batch)
    return replace(policy, pdb=options.pdb)


def _refuse_conflicts(options: Options, live: bool) -> None:
    used = {name for name, value in options.stated().items() if value and value != getattr(Options, name)}
    if live:
        why = "a live model runs in your own process and thread, where `batch` plays several episodes at once"
        _leave_out(used, why, "workers", "ray", "policy_python", "policy_timeout")
    if "connect" in used:
        why = "--connect uses the one node as it is"
        _leave_out(used, why, "workers", "batch", "retry_interrupted", "ray", "manifest", "view", "overwrite")
    if "view" in used:
        _leave_out(used, "--view shows a worker on this machine", "ray")
    if "pdb" in used:
        _leave_out(used, "--pdb gives this terminal to one policy process", "workers", "ray")


def _leave_out(used: Collection[str], why: str, *names: str) -> None:
    if flags := [flag_of(name) for name in names if name in used]:
        raise UsageError(f"{why}: leave out {', '.join(flags)}")
