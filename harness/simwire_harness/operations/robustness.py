"""`simwire robustness`: the clean run, a run under each condition, and the comparison of them all."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from simwire_bus.errors import UsageError
from simwire_bus.flags import flag_of
from simwire_bus.options import Options
from simwire_bus.stored.conditions import PERTURBATIONS, Conditions
from simwire_harness.operations._series import Member, play_series, series_folder
from simwire_harness.operations.comparing import compare_runs
from simwire_harness.operations.evaluating import evaluate_as_asked, plan_as_asked
from simwire_harness.policy.spec import LiveModel
from simwire_harness.results.labels import conditions_in, label_of
from simwire_harness.run.life_cycle import Caller

MAX_CONDITIONS = 100


def robustness_as_asked(
    options: Options, under: Sequence[str], caller: Caller, live: LiveModel | None = None
) -> tuple[int, Path]:
    """Returns 0 and the folder of the comparison, or else the status and the folder of the first incomplete run."""
    if given := [flag_of(name) for name in ("delay", "perturb", "connect", "shard") if _asks(options, name)]:
        raise UsageError(f"robustness plays whole runs, under what --under names: leave out {', '.join(given)}")
    root = series_folder(options, "robustness")

    def member(conditions: Conditions) -> Member:
        folder = root / (conditions.modifiers[1:] or "clean")
        own = _under(options, conditions).updated({"output_dir": folder})
        return Member(label_of(conditions), folder, plan_as_asked(own), partial(evaluate_as_asked, own, live=live))

    members = list(map(member, [Conditions(), *_conditions(options, under)]))
    status, folder = play_series(members, root, caller, overwrite=options.overwrite)
    return status or compare_runs([each.folder for each in members], root)[0], folder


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
