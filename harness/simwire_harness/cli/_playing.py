"""Commands that play episodes, or attend a node that does."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from simwire_bus.errors import UsageError, require_extra
from simwire_bus.options import ALL_GROUPS, NODE_GROUPS, ConditionOptions
from simwire_bus.processes import stop_flag
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import Settings
from simwire_harness.cli._options import (
    FOLDER,
    NEW_FILE,
    RUN,
    ByPurpose,
    declared_options,
    given,
    overwrite_option,
)

_EVAL_EXAMPLES = """\b
Examples:
  simwire eval --policy random --tasks reach-v3 --renderer raster
  simwire eval --policy my_policy:Policy --policy-args '{"checkpoint": "last.pt"}' --profile my-checkpoint
  simwire eval --policy 'exec:node my_policy.js' --tasks easy
  simwire eval --track starvla --policy starvla://127.0.0.1:10095 --profile my-checkpoint --batch 8
"""
_ROBUSTNESS_EXAMPLES = """\b
Examples:
  simwire robustness --policy my_policy:Policy --track starvla --tasks easy --renderer raster
  simwire robustness --policy my_policy:Policy --under delay:2 --under delay:100ms --under light:3,noise:1
"""
_SERVE_EXAMPLES = """\b
Examples:
  simwire serve --parameters examples/reach.json --port 5555
  simwire serve --dev --renderer raster
"""
_NODE = "The node's request endpoint. Needs its token."
_TELEOP_EXAMPLES = """\b
Examples:
  simwire teleop --tasks pick-place-v3 --renderer raster
  simwire teleop --track lerobot --tasks drawer-open-v3 --episodes 20 --output-dir demonstrations
"""
_MERGE_EXAMPLES = """\b
Examples:
  simwire eval --policy my_policy:Policy --shard 0/2 --output-dir shards/0
  simwire eval --policy my_policy:Policy --shard 1/2 --output-dir shards/1
  simwire merge shards/* --output-dir run
"""
_RECORD_EXAMPLES = """\b
Examples:
  simwire record --connect tcp://127.0.0.1:5555    beside `simwire serve --no-recorder`, until Ctrl-C
  simwire record simwire-runs/RUN                  store what a killed run left in its journal
"""
_VIEW_EXAMPLES = """\b
Examples:
  simwire view --connect tcp://127.0.0.1:5555    beside `simwire serve --port 5555`
  simwire eval --policy expert --view            a viewer that comes and goes with the run
"""


_policy_option = click.option(
    "--policy",
    required=True,
    metavar="SPEC",
    help="module:factory, expert, random, zero, mailbox, exec:COMMAND, or model servers' URLs with commas between.",
)


@click.command("eval", cls=ByPurpose, epilog=_EVAL_EXAMPLES)
@_policy_option
@declared_options(ALL_GROUPS)
def eval_command(**options: Any) -> None:
    """Evaluate a policy, and record the evidence.

    Exits with 0 if every scheduled episode has an outcome, whatever the score; with 2 for bad usage; otherwise with 1.
    """
    raise SystemExit(_evaluate(given(options))[0])


def _evaluate(options: dict[str, Any]) -> tuple[int, Path]:
    from simwire_harness.cli._again import command_caller
    from simwire_harness.cli._evaluating import evaluate_as_asked

    return evaluate_as_asked(options, command_caller("eval", options))


@click.command("robustness", cls=ByPurpose, epilog=_ROBUSTNESS_EXAMPLES)
@_policy_option
@click.option(
    "--under",
    multiple=True,
    metavar="CONDITIONS",
    help="One run's: KIND[:LEVEL], delay:N or cameras:NAME, with commas between. Repeat it.  [default: each KIND]",
)
@declared_options([group for group in ALL_GROUPS if group is not ConditionOptions])
def robustness_command(under: tuple[str, ...], **options: Any) -> None:
    """Play the clean run and one under each condition, and show the paired loss under each.

    The kinds are camera, light, texture, noise, wording and no-instruction. Exits as eval does.
    """
    from simwire_harness.cli._again import command_caller
    from simwire_harness.cli._robustness import robustness_as_asked
    from simwire_harness.console import say

    caller = command_caller("robustness", {**given(options), "under": under})
    status, root = robustness_as_asked(given(options), under, caller)
    if not status:
        say(f"Comparison: {root / 'compare.html'}")
    raise SystemExit(status)


@click.command("demo")
@click.option("--track", default=Settings.track, metavar="NAME", help="Show this track's tasks.  [default: mt50]")
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="Where the results go.")
@overwrite_option
def demo_command(track: str, **where: Any) -> None:
    """Record the scripted expert on a few tasks."""
    from simwire_harness.console import say
    from simwire_node.spec.excerpt import groups_of
    from simwire_node.spec.family import find_track

    family, found = find_track(track)
    tasks = family.catalog.select(family.samples.get("demo", "all"), family.catalog.tasks)
    shown = [name for name in tasks if name in found.schedule.tasks] or [next(iter(found.schedule.tasks))]
    options = {"policy": "expert", "track": found.name, "tasks": ",".join(shown), "renderer": "raster", **given(where)}
    if groups_of(found):
        options |= {"instances": "0", "episodes": 1}
    elif found.schedule.max_episodes:
        options |= {"episodes": 1}
    status, root = _evaluate(options)
    say(f"Check the evidence with: simwire verify {shlex.quote(str(root))}")
    raise SystemExit(status)


@click.command("serve", cls=ByPurpose, epilog=_SERVE_EXAMPLES)
@declared_options(NODE_GROUPS)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1.  [default: any free one]")
@click.option("--ipc", type=FOLDER, metavar="DIR", help="Listen on sockets in this private folder, not on TCP.")
@click.option("--dev", is_flag=True, help="No schedule and no score: reset to any task and seed, at any time.")
@click.option("--no-recorder", is_flag=True, help="Start no recorder, since `simwire record` is run apart.")
@click.option("--key-file", type=NEW_FILE, help="Where the actor key goes, with mode 0600.  [default: a temporary one]")
def serve_command(**options: Any) -> None:
    """Run a node and its recorder, for policies that you start yourself.

    It runs until Ctrl-C or the evaluator's `close`. The token is RSI_SIM_SERVER_TOKEN, or else a new one in a file.
    """
    from simwire_harness.cli._again import command_caller
    from simwire_harness.run.serve import serve
    from simwire_node.spec.resolve import resolve

    caller = command_caller("serve", given(options))
    schedule = {name: options.pop(name) for name in vars(Settings())}
    raise SystemExit(serve(resolve(Settings(**given(schedule))), caller=caller, **options))


@click.command("teleop", cls=ByPurpose, epilog=_TELEOP_EXAMPLES)
@declared_options(NODE_GROUPS)
def teleop_command(**options: Any) -> None:
    """Drive the arm by keyboard. The run is recorded like any other, and is never scored.

    The window lists the keys. The simulator moves only while a key is held.
    """
    require_extra("view", "pygame")
    from simwire_harness.cli._again import command_caller
    from simwire_harness.live.window import require_display
    from simwire_harness.policy.spec import parse_policy
    from simwire_harness.run.evaluate import Evaluation, evaluate
    from simwire_node.spec.resolve import resolve

    if options["profile"] is not None:
        raise UsageError("a run by keyboard is never scored: leave out --profile")
    caller, schedule = command_caller("teleop", given(options)), given(options)
    how = {name: schedule.pop(name) for name in ("output_dir", "overwrite", "continue_") if name in schedule}
    plan = resolve(Settings(**schedule))
    require_display()
    policy = parse_policy("simwire_harness.live.teleop:Keyboard", python=sys.executable, timeout=1e9)
    raise SystemExit(evaluate(Evaluation(plan, policy, caller, **how))[0])


@click.command("merge", epilog=_MERGE_EXAMPLES)
@click.argument("directories", type=RUN, metavar="DIR...", nargs=-1, required=True)
@click.option("--output-dir", type=FOLDER, metavar="OUT", required=True, help="Where the whole run goes.")
def merge_command(directories: tuple[Path, ...], output_dir: Path) -> None:
    """Join the shards of a run into one that stands alone. Merging into the same folder again adds what is new.

    Exits with 1 if the whole is incomplete, and with 2 if the parts do not belong together.
    """
    from simwire_harness.run.merge import merge

    raise SystemExit(merge(directories, output_dir))


@click.command("record", epilog=_RECORD_EXAMPLES)
@click.argument("directory", type=RUN, metavar="[DIR]", required=False)
@click.option("--connect", metavar="ENDPOINT", help=_NODE)
def record_command(directory: Path | None, connect: str | None) -> None:
    """Run a recorder on its own: it turns a journal into evidence."""
    from simwire_evidence.manifest import episode_folders, read_run
    from simwire_evidence.record.ingest import ingest
    from simwire_evidence.record.recorder import record
    from simwire_harness.console import say
    from simwire_harness.process.evaluator import look_at

    if connect:
        view, _ = look_at(connect)
        if view["output_dir"] is None:
            raise UsageError("that node keeps no journal: start it with --output-dir")
        run = RunDirectory(directory or Path(view["output_dir"]))
        if read_run(run).run_id != view["run"].run_id:
            raise UsageError(f"{run.root} holds another run than the node's")
        stopping = stop_flag()
        say(f"Recording into {run.root}")
        record(run, stopping)
    elif directory:
        read_run(run := RunDirectory(directory))
        ingest(run)
    else:
        raise UsageError("name a run's directory, or a node with --connect")
    say(f"Episodes stored in {run.root}: {len(episode_folders(run))}")


@click.command("view", epilog=_VIEW_EXAMPLES)
@click.option("--connect", required=True, envvar="SIMWIRE_ENDPOINT", show_envvar=True, metavar="ENDPOINT", help=_NODE)
def view_command(connect: str) -> None:
    """Watch a node live: the policy's images, the instruction and the counters.

    The node never waits for a viewer. Esc closes the window.
    """
    require_extra("view", "pygame")
    from simwire_harness.live.viewer import watch
    from simwire_harness.process.evaluator import look_at

    view, token = look_at(connect)
    watch(view["events_endpoint"], token, stop_flag())
