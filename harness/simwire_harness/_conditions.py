"""A run's conditions: stating them, setting them up again, and telling two sets apart."""

import secrets
from dataclasses import replace
from typing import Any

import msgspec

from simwire_bus._errors import SimwireError
from simwire_bus._records import Run, now
from simwire_node._plan import Plan, Settings, resolve


def new_run(plan: Plan) -> Run:
    return Run(
        format_version=Run.FORMAT,
        run_id=secrets.token_hex(8),
        created=now(),
        track=plan.track.name,
        protocol_id=plan.protocol_id,
        profile=plan.settings.profile,
        seed=plan.seed,
        budgets=plan.budgets,
        schedule=plan.slots,
        settings=msgspec.to_builtins(plan.settings),
    )


def plan_of(run: Run, **changes: Any) -> Plan:
    """The conditions of a stored run, set up again. Refused if this installation would make them differently."""
    try:
        settings = msgspec.convert(run.settings, Settings)
    except msgspec.ValidationError as error:
        raise SimwireError(f"the settings in run.json are damaged: {error}") from None
    plan = resolve(settings)
    if different := differences(conditions(run), conditions(new_run(plan))):
        raise SimwireError(f"this simwire cannot set up the run's conditions again: it states {different}")
    if plan.slots != run.schedule:
        raise SimwireError("this simwire cannot set up the run's conditions again: the episodes' conditions differ")
    return resolve(replace(settings, **changes)) if changes else plan


def conditions(run: Run) -> dict[str, object]:
    """What two runs must share for their results to be merged."""
    return {
        "track": run.track,
        "protocol": run.protocol_id,
        "profile": run.profile and run.profile.casefold(),
        "seed": run.seed,
        **vars(run.budgets),
        "schedule": [slot.name for slot in run.schedule],
    }


def differences(first: dict[str, object], second: dict[str, object]) -> str:
    """The keys on which two sets of conditions differ, with both values where they are short."""
    return "; ".join(
        f"{key} differs" if isinstance(first[key], list) else f"{key} {first[key]}, not {second[key]}"
        for key in first
        if first[key] != second[key]
    )
