"""`simwire robustness`: the clean run, a run under each condition, and the comparison of them all."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.flags import flag_of
from simwire_bus.options import Options
from simwire_bus.processes import stop_flag
from simwire_bus.stored.conditions import PERTURBATIONS, Conditions
from simwire_bus.stored.layout import RunDirectory
from simwire_harness.cli._comparing import compare_runs
from simwire_harness.cli._evaluating import evaluate_as_asked, plan_as_asked
from simwire_harness.console import note
from simwire_harness.policy.spec import LiveModel
from simwire_harness.results.labels import conditions_in, label_of
from simwire_harness.run.directory import discard_run
from simwire_harness.run.life_cycle import Caller, holds_earlier_play

MAX_CONDITIONS = 100


def robustness_as_asked(
    options: Options, under: Sequence[str], caller: Caller, live: LiveModel | None = None
) -> tuple[int, Path]:
    """Returns 0 and the folder of the comparison, or else the status and the folder of the first incomplete run."""
    if given := [flag_of(name) for name in ("delay", "perturb", "connect", "shard") if _asks(options, name)]:
        raise UsageError(f"robustness plays whole runs, under what --under names: leave out {', '.join(given)}")
    if options.continue_ and not options.output_dir:
        raise UsageError("--continue needs the runs to go on with: name their folder with --output-dir")
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-robustness-{secrets.token_hex(2)}"
    root = options.output_dir or Path("simwire-runs", name).resolve()
    if RunDirectory(root).run_file.exists():
        raise UsageError(f"{root} holds a run, and robustness makes a folder of several: choose another --output-dir")
    runs = {root / (each.modifiers[1:] or "clean"): each for each in [Conditions(), *_conditions(options, under)]}
    stopping = caller.stopping or stop_flag()
    each_run = replace(caller, again=lambda _, switches: caller.again(root, switches), stopping=stopping)
    # Those that an earlier command began come first, so that a refusal comes before anything is played.
    begun = {path for path, each in runs.items() if holds_earlier_play(plan_as_asked(_under(options, each)), path)}
    order = sorted(runs, key=lambda path: path not in begun)
    for number, folder in enumerate(order, 1):
        conditions = runs[folder]
        if stopping.is_set():
            raise SimwireError(f"stopped before run {number} of {len(runs)}. To go on: {caller.again(root, [])}")
        note(f"Run {number} of {len(runs)}: {label_of(conditions)}", "bold")
        status, _ = evaluate_as_asked(_under(options, conditions).updated({"output_dir": folder}), each_run, live)
        if number == 1 and options.overwrite:  # the command that finishes these runs has no --overwrite
            for later in order[1:]:
                discard_run(RunDirectory(later))
        if status:
            return status, folder
    return compare_runs(list(runs), root)[0], root


def _conditions(options: Options, under: Sequence[str]) -> list[Conditions]:
    """All are checked before any is played. With none asked for, they are the perturbations that the tasks can have."""

    def resolved(text: str) -> Conditions:
        imposed = plan_as_asked(_under(options, conditions_in(text))).settings.imposed
        return replace(imposed, cameras=()) if imposed.cameras == clean.imposed.cameras else imposed

    if len(under) > MAX_CONDITIONS:
        raise UsageError(f"--under is given {len(under)} times, and the limit is {MAX_CONDITIONS}")
    clean = plan_as_asked(_under(options, Conditions())).settings
    if clean.shard:
        raise UsageError("robustness plays whole runs, and this --manifest is a shard's: give that of the merged run")
    found = list(map(resolved, under))
    for kind in () if under else PERTURBATIONS:
        with suppress(UsageError):
            found.append(resolved(kind))
    if not (found := [each for each in dict.fromkeys(found) if each]):
        raise UsageError("--under names nothing but the clean run: give a condition, as in --under delay:3")
    return found


def _under(options: Options, conditions: Conditions) -> Options:
    """One run's options. Each condition is stated, so that none is taken over from a --manifest."""
    stated = conditions.as_options()
    stated["cameras"] = stated["cameras"] or options.cameras
    return options.updated({name: text or "none" for name, text in stated.items()})


def _asks(options: Options, name: str) -> bool:
    return getattr(options, name) not in (None, "none")
