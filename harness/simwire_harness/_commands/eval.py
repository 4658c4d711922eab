from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from simwire_bus._errors import UsageError
from simwire_harness._extras import require_extra
from simwire_harness._options import RUN, SECONDS, given, overwrite_option, schedule_options

if TYPE_CHECKING:
    from simwire_node._plan import Plan

_EXAMPLES = """\b
Examples:
  simwire eval --policy random --tasks reach-v3 --renderer raster
  simwire eval --policy my_policy:Policy --policy-args '{"checkpoint": "last.pt"}' --profile my-checkpoint
  simwire eval --policy 'exec:node my_policy.js' --tasks easy
  simwire eval --track starvla --policy starvla://127.0.0.1:10095 --profile my-checkpoint --workers 8
"""


@click.command("eval", epilog=_EXAMPLES)
@click.option(
    "--policy",
    required=True,
    metavar="SPEC",
    help="module:factory, expert, random, zero, mailbox, exec:COMMAND, or model servers' URLs with commas between.",
)
@click.option("--policy-args", metavar="JSON", help="The factory's keyword arguments. They are recorded.")
@click.option("--policy-python", metavar="PATH", help="Run the policy in this Python, which has the base install.")
@click.option("--policy-timeout", type=SECONDS, default=300.0, metavar="S", help="For one decision.  [default: 300]")
@click.option("--seed-policy", is_flag=True, help="Seed random, NumPy and torch from each episode's policy seed.")
@schedule_options
@overwrite_option
@click.option("--workers", type=click.IntRange(1, 1024), default=1, metavar="N", help="Nodes that play at once.")
@click.option("--retry-interrupted", is_flag=True, help="On starvla and lerobot, replay infrastructure errors.")
@click.option("--ray", metavar="ADDRESS", help="Run the workers on this Ray cluster, which shares the storage.")
@click.option("--manifest", type=RUN, metavar="RUN.JSON", help="Play the schedule of an earlier run again.")
@click.option("--view", is_flag=True, help="Watch the first worker in a window.")
@click.option("--connect", metavar="ENDPOINT", help="Use a node that `simwire serve` started.")
def command(
    policy: str,
    policy_args: str | None,
    policy_python: str | None,
    policy_timeout: float,
    seed_policy: bool,
    output_dir: Path | None,
    overwrite: bool,
    workers: int,
    retry_interrupted: bool,
    ray: str | None,
    manifest: Path | None,
    view: bool,
    connect: str | None,
    **schedule: Any,
) -> None:
    """Evaluate a policy, and record the evidence.

    Exits with 0 if every scheduled episode has an outcome, whatever the score; with 2 for bad usage; otherwise with 1.
    """
    from simwire_harness._connect import evaluate_on
    from simwire_harness._console import warn
    from simwire_harness._policy_spec import parse_policy
    from simwire_harness._runner import Evaluation, evaluate
    from simwire_node._plan import Settings, resolve

    spec, asked = parse_policy(policy, policy_args, policy_python, policy_timeout, seeded=seed_policy), given(schedule)
    if spec.needs_oracle:
        asked["oracle"] = True
        if asked.pop("profile", None):
            warn("the expert reads privileged state, so this run is not scored and --profile is ignored")
    if connect:
        if workers > 1 or retry_interrupted or ray or manifest or view or overwrite:
            raise UsageError(
                "--connect uses the one node as it is: leave out --workers, --retry-interrupted, --ray, --manifest, "
                "--view and --overwrite"
            )
        raise SystemExit(evaluate_on(connect, spec, asked, output_dir))
    if view and ray:
        raise UsageError("--view shows a worker on this machine: leave out --ray")
    if view:
        require_extra("view", "pygame")
    plan = _plan_from(manifest, asked) if manifest else resolve(Settings(**asked))
    evaluation = Evaluation(plan, spec, output_dir, workers, retry_interrupted, view, overwrite)
    if ray:
        require_extra("ray", "ray")
        from simwire_harness._cluster import on_cluster

        with on_cluster(ray) as work:
            raise SystemExit(evaluate(replace(evaluation, work=work)))
    raise SystemExit(evaluate(evaluation))


def _plan_from(manifest: Path, asked: dict[str, Any]) -> "Plan":
    """An earlier run's conditions. Who plays, under which profile, and what is kept are for this run to say."""
    from simwire_bus._layout import MANIFEST, RunDirectory
    from simwire_bus._records import Run
    from simwire_bus._stored import read_record
    from simwire_evidence._manifest import read_run
    from simwire_harness._conditions import plan_of

    free = {"profile": None, "oracle": False, "geometry": False, "evidence": "frames"}
    if fixed := [f"--{name.replace('_', '-')}" for name in asked if name not in free]:
        raise UsageError(f"--manifest fixes the schedule: leave out {', '.join(fixed)}")
    if manifest.name in ("summary.json", MANIFEST):
        raise UsageError(f"--manifest takes a run's folder or its run.json, not its {manifest.name}")
    run = read_run(RunDirectory(manifest)) if manifest.is_dir() else read_record(manifest, Run)
    if not run.schedule:
        raise UsageError(f"{manifest} is from a development node, which has no schedule to play again")
    return plan_of(run, **{**free, **asked})
