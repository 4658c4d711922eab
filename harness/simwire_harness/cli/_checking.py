"""Commands that check something."""

import os
from pathlib import Path
from typing import Literal

import click

from simwire_bus.errors import UsageError
from simwire_bus.stored.layout import RunDirectory
from simwire_bus.stored.run import Settings
from simwire_harness.cli._options import FILE, FOLDER, NEW_FILE, RUN, SECONDS

_REPLAY_EXAMPLES = """\b
Examples:
  simwire replay simwire-runs/RUN
  simwire replay simwire-runs/RUN --pixels
  simwire replay simwire-runs/RUN --restore-frames --output-dir with-frames
  simwire replay simwire-runs/RUN --tasks push-v3 --episode 0 --camera topview --output-dir from-above
"""
_CONFORMANCE_EXAMPLES = """\b
Examples:
  simwire conformance --client 'node my_policy.js'
  SIMWIRE_ACTOR_KEY=$(cat actor.key) simwire conformance --node tcp://127.0.0.1:5555
"""
_BANK_EXAMPLES = """\b
Examples:
  simwire bank
  simwire bank --tasks push-v3 --output bank.json
"""


@click.command("verify", epilog="Example: simwire verify simwire-runs/RUN")
@click.argument("directory", type=RUN, metavar="DIR")
def verify_command(directory: Path) -> None:
    """Check a run's hashes, videos, events and summary.

    This shows that the files are whole and agree with each other. `simwire replay` shows that they are true.
    """
    from simwire_harness.check.verify import verify

    raise SystemExit(verify(RunDirectory(directory)))


@click.command("replay", epilog=_REPLAY_EXAMPLES)
@click.argument("directory", type=RUN, metavar="DIR")
@click.option("--tasks", metavar="A,B|BUCKET|all", help="Replay only these tasks.")
@click.option("--episode", type=click.IntRange(0), metavar="N", help="Replay only this episode of a task, from 0.")
@click.option("--pixels", is_flag=True, help="Also draw every frame again, and compare it with the record.")
@click.option("--restore-frames", is_flag=True, help="Copy the run, with the PNGs that --evidence video dropped.")
@click.option("--camera", metavar="NAME", help="Film the episodes from this camera, as MP4 and PNGs.")
@click.option(
    "--renderer", type=click.Choice(["native", "raster"], case_sensitive=False), help="To draw.  [default: the run's]"
)
@click.option("--output-dir", type=FOLDER, metavar="DIR", help="A new directory.  [default: one beside the run]")
@click.option("--workers", type=click.IntRange(1, 1024), metavar="N", help="Processes.  [default: one a core, to 16]")
def replay_command(
    directory: Path,
    tasks: str | None,
    episode: int | None,
    pixels: bool,
    restore_frames: bool,
    camera: str | None,
    renderer: Literal["native", "raster"] | None,
    output_dir: Path | None,
    workers: int | None,
) -> None:
    """Run a run's recorded actions again, and confirm its outcomes.

    Fresh processes must arrive at each recorded outcome and final state exactly. The run itself is never changed.
    Exits with 0 if all is confirmed, with 2 for bad usage, and otherwise with 1.
    """
    from simwire_harness.check.replay.episode import Order
    from simwire_harness.check.replay.whole_run import Selection, replay

    root = str(directory)
    if camera is not None:
        if pixels or restore_frames:
            raise UsageError("--camera draws other frames than the run's: leave out --pixels and --restore-frames")
        order = Order(root, "film", renderer, camera, str(output_dir) if output_dir else None)
    elif restore_frames:
        if renderer:
            raise UsageError("only the run's own renderer can restore its frames: leave out --renderer")
        order = Order(root, "restore", output=str(output_dir or f"{root}-frames"))
    elif output_dir:
        raise UsageError("--output-dir is for what --restore-frames or --camera writes: give one of them")
    elif renderer and not pixels:
        raise UsageError("--renderer is for what --pixels or --camera draws: give one of them")
    else:
        order = Order(root, "pixels" if pixels else "physics", renderer)
    raise SystemExit(replay(order, Selection(tasks, episode), workers or min(os.cpu_count() or 1, 16)))


@click.command("grade", epilog="Example: simwire grade solution.npz --task push-v3 --video push.mp4")
@click.argument("file", type=FILE)
@click.option("--task", required=True, metavar="NAME", help="The task whose frozen instance the trajectory is for.")
@click.option("--video", type=NEW_FILE, metavar="NEW.MP4", help="Film the replay.")
@click.option("--json", "as_json", is_flag=True, help="Print the grade as JSON.")
def grade_command(file: Path, task: str, video: Path | None, as_json: bool) -> None:
    """Grade a plus-privileged trajectory: a .npz with up to 500 `actions`.

    Two fresh processes replay it and must agree. Only the last state counts. Exits with 0 if there is a grade, success
    or not; with 2 if the file is refused; otherwise with 1.
    """
    import msgspec

    from simwire_harness.check.grade import grade_file
    from simwire_harness.console import say

    grade = grade_file(file, task, video)
    if as_json:
        click.echo(msgspec.json.encode(grade).decode())
        return
    verdict = "success" if grade.success else "not solved"
    say(f"{grade.task}: {verdict} after {grade.actions} actions. Two fresh replays agree.", "bold")
    say(f"Protocol: {grade.protocol_id}; a control, not a score")
    say(f"Instance: {grade.instance_sha256}")
    say(f"Final state: {grade.final_state_sha256}")
    if video:
        say(f"Video: {video}")


@click.command("conformance", epilog=_CONFORMANCE_EXAMPLES)
@click.option("--node", metavar="ENDPOINT", help="Check this node, with the key in SIMWIRE_ACTOR_KEY.")
@click.option("--play", is_flag=True, help="Let the rules use up episodes of an unscored node's schedule.")
@click.option("--client", metavar="COMMAND", help="Check this policy command, on a node that is started for it.")
@click.option("--timeout", type=SECONDS, default=60.0, metavar="S", help="For one message.  [default: 60]")
def conformance_command(node: str | None, play: bool, client: str | None, timeout: float) -> None:
    """Check a node or a client against the wire protocol.

    With neither, it checks this installation's node. It never starts an episode on a scored node.
    Exits with 1 if a rule is broken.
    """
    from simwire_harness.check.conformance import checks

    if node is not None and client is not None:
        raise UsageError("give --node or --client, not both: a client is checked on a node of its own")
    if play and node is None:
        raise UsageError("--play goes with --node")
    if node is not None:
        raise SystemExit(checks.node_at(node, None, timeout, play=play))
    raise SystemExit(checks.own_node(timeout) if client is None else checks.client(client, timeout))


@click.command("bank", epilog=_BANK_EXAMPLES)
@click.option("--tasks", default="all", metavar="A,B|BUCKET|all", help="The tasks to rebuild.  [default: all]")
@click.option("--output", type=NEW_FILE, metavar="FILE", help="Save the result.")
def bank_command(tasks: str, output: Path | None) -> None:
    """Rebuild the adapt track's bank from its seeds, and check it against the one that ships.

    Exits with 0 if they are the same, and otherwise with 1. The shipped bank is the only one that is ever played.
    """
    from simwire_harness.check.installation import rebuild_bank

    rebuild_bank(tasks, output)


@click.command("doctor")
@click.option("--track", default=Settings.track, metavar="NAME", help="Check this track's simulator.  [default: mt50]")
def doctor_command(track: str) -> None:
    """Check a simulator's pins, GL and video, and name each fix."""
    from simwire_harness.check.installation import examine

    raise SystemExit(examine(track))
