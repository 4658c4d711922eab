"""The banks that earlier releases shipped, each held against the present one."""

from dataclasses import replace

import msgspec

from simwire_bus.errors import SimwireError
from simwire_bus.stored.versioned import Unreadable, read_record
from simwire_node.families.piper.bank.record import shipped_bank
from simwire_node.spec.track import Release, Track
from simwire_pins.piper import RELEASED_FOLDER


class ReleasedTask(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    sha256_without_instruction: str
    instruction: str


class ReleasedBank(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Its file is named by its number among the track's versions, from 1."""

    format_version: int
    release: str
    protocol_id: str
    tasks: dict[str, ReleasedTask]


def earlier_versions(track: Track) -> tuple[Track, ...]:
    """The track as each earlier bank had it, as far as the present bank allows. The oldest is first."""
    try:
        paths = sorted(RELEASED_FOLDER.glob("[0-9]*.json"), key=lambda path: int(path.stem))
        return tuple(_as_released(track, read_record(path, ReleasedBank)) for path in paths)
    except Unreadable as error:
        raise SimwireError(f"the piper bank is unusable: {error}. Reinstall simwire.") from None


def _as_released(track: Track, bank: ReleasedBank) -> Track:
    now, then = track.schedule.tasks, bank.tasks
    changed = frozenset(
        name
        for name in then
        if then[name].sha256_without_instruction != shipped_bank()[name].sha256_without_instruction()
    )
    reworded = frozenset(name for name in then if then[name].instruction != now[name].instruction)
    tasks = {name: replace(now[name], instruction=then[name].instruction) for name in then}
    return replace(
        track,
        protocol_ids={"native": bank.protocol_id},
        schedule=replace(track.schedule, tasks=tasks, any_seed=False, fresh=None),
        observation=replace(track.observation, running_feedback=()),
        observations={name: replace(shown, running_feedback=()) for name, shown in track.observations.items()},
        release=Release(bank.release, changed, reworded),
    )
