"""Playing several runs into the folders of one, as `robustness` and `rerun` do."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.options import Options
from simwire_bus.processes import stop_flag
from simwire_bus.stored.layout import RunDirectory
from simwire_harness.console import note
from simwire_harness.run.directory import discard_run
from simwire_harness.run.life_cycle import Caller, holds_earlier_play
from simwire_node.spec.plan import Plan


class Member(NamedTuple):
    """One run of a series. `play` returns its exit status and its folder."""

    label: str
    folder: Path
    plan: Plan
    play: Callable[[Caller], tuple[int, Path]]


def series_folder(options: Options, command: str) -> Path:
    if options.continue_ and not options.output_dir:
        raise UsageError("--continue needs the runs to go on with: name their folder with --output-dir")
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{command}-{secrets.token_hex(2)}"
    root = options.output_dir or Path("simwire-runs", name).resolve()
    if RunDirectory(root).run_file.exists():
        raise UsageError(f"{root} holds a run, and {command} makes a folder of several: choose another --output-dir")
    return root


def play_series(members: Sequence[Member], root: Path, caller: Caller, *, overwrite: bool) -> tuple[int, Path]:
    """Returns 0 and `root`, or else the status and the folder of the first incomplete run."""
    stopping = caller.stopping or stop_flag()
    each_run = replace(caller, again=lambda _, switches: caller.again(root, switches), stopping=stopping)
    # Those that an earlier command began come first, so that a refusal comes before anything is played.
    order = sorted(members, key=lambda member: not holds_earlier_play(member.plan, member.folder))
    for number, member in enumerate(order, 1):
        if stopping.is_set():
            raise SimwireError(f"stopped before run {number} of {len(order)}. To go on: {caller.again(root, [])}")
        note(f"Run {number} of {len(order)}: {member.label}", "bold")
        status, _ = member.play(each_run)
        if number == 1 and overwrite:  # the command that finishes these runs has no --overwrite
            for later in order[1:]:
                discard_run(RunDirectory(later.folder))
        if status:
            return status, member.folder
    return 0, root
