"""`simwire rerun`: an episode's branch from one control, or its branches from several and the comparison of them."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from simwire_bus.errors import UsageError
from simwire_bus.options import Options
from simwire_harness.operations._series import Member, play_series, series_folder
from simwire_harness.operations.comparing import compare_runs
from simwire_harness.operations.evaluating import evaluate_as_asked
from simwire_harness.policy.spec import LiveModel
from simwire_harness.process.node_process import WarmNodes
from simwire_harness.run.branching import Original
from simwire_harness.run.life_cycle import Caller


def rerun_as_asked(
    root: Path,
    episode: str,
    controls: Sequence[int],
    options: Options,
    caller: Caller,
    live: LiveModel | None = None,
    *,
    compared: bool,
) -> tuple[int, Path]:
    """Returns the status and the folder of the one run or, if they are `compared`, as `play_series` does."""
    original = Original.find(root, episode)
    plans = {control: original.plan(control, options) for control in controls}

    def refuse_own_folder(folder: Path | None) -> None:
        if folder and original.folder.resolve().is_relative_to(folder):
            raise UsageError(f"{folder} holds the episode to branch from: choose another --output-dir")

    if not compared:
        refuse_own_folder(options.output_dir)
        return evaluate_as_asked(options, caller, live, (original, controls[0]))
    parent = series_folder(options, "rerun")

    def member(control: int) -> Member:
        refuse_own_folder(folder := parent / f"from-{control}")
        own = options.updated({"output_dir": folder})
        play = partial(evaluate_as_asked, own, live=live, branch=(original, control))
        return Member(f"from control {control}", folder, plans[control], play)

    members = list(map(member, controls))
    with closing(WarmNodes()) as warm:
        each_run = replace(caller, warm=caller.warm or warm)
        status, folder = play_series(members, parent, each_run, overwrite=options.overwrite)
    if not status:
        compare_runs([root, *(each.folder for each in members)], parent)
    return status, folder
