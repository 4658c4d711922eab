"""The bank as stored data. A task's file holds what its module declares, so that listing tasks loads no simulator."""

from functools import cache

import msgspec

from simwire_bus.errors import SimwireError
from simwire_bus.stored.versioned import Unreadable, read_record
from simwire_node.families.piper.draws import Drawn
from simwire_node.families.piper.set_ups import SET_UPS
from simwire_node.spec.adaptation import GROUP, Domain
from simwire_node.spec.digests import json_sha256
from simwire_node.spec.tasks import Task
from simwire_pins.piper import BANK_FOLDER


class _Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class TaskDeclaration(_Record, frozen=True, kw_only=True):
    set_up: str
    instruction: str
    hz: int
    horizon: int
    task_seconds: float
    hidden: dict[str, Domain]
    rules: int = 1

    def as_task(self, name: str) -> Task:
        return Task(name, self.set_up, self.instruction, SET_UPS[self.set_up].actions(self.hz), tuple(self.hidden))


class SavedEpisode(_Record, frozen=True, kw_only=True):
    model_sha256: str
    initial_state_sha256: str
    stratum: int | None = None
    """Of the task's first hidden value."""
    drawn: Drawn = {}


class SavedTask(_Record, frozen=True, kw_only=True):
    format_version: int
    declared: TaskDeclaration
    instances: tuple[Drawn, ...]
    episodes: tuple[SavedEpisode, ...]
    """In the order of play: all of the first instance, and so on."""

    def drawn(self, number: int) -> Drawn:
        """All the values of an episode, with those of its instance."""
        return self.instances[number // GROUP] | self.episodes[number].drawn

    def sha256_without_instruction(self) -> str:
        """Of all but its instruction."""
        wordless = msgspec.structs.replace(self, declared=msgspec.structs.replace(self.declared, instruction=""))
        return json_sha256(msgspec.to_builtins(wordless))

    def to_json(self) -> bytes:
        """A line for each instance and episode."""
        text = msgspec.json.encode(self)
        for first_key in (b'{"looks"', b'{"model_sha256"'):
            text = text.replace(first_key, b"\n" + first_key)
        return text + b"\n"


@cache
def shipped_bank() -> dict[str, SavedTask]:
    """By the task's name: one arm first, and then in the order of the alphabet."""
    try:
        tasks = {path.stem: read_record(path, SavedTask) for path in sorted(BANK_FOLDER.glob("*.json"))}
    except Unreadable as error:
        raise SimwireError(f"the piper bank is unusable: {error}. Reinstall simwire.") from None
    return {name: task for set_up in SET_UPS for name, task in tasks.items() if task.declared.set_up == set_up}


@cache
def bank_sha256() -> str:
    """The protocol ID holds it, so that results from different banks are never merged."""
    return json_sha256(msgspec.to_builtins(shipped_bank()))
