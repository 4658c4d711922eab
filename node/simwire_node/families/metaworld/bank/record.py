"""The adaptation bank as stored data: every episode's condition, resolved, with the digests that guard it."""

import random
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec

from simwire_bus.errors import SimwireError
from simwire_bus.stored.versioned import Unreadable, read_record
from simwire_node.spec.adaptation import Domain, draw_strata, instance_name
from simwire_node.spec.digests import json_sha256
from simwire_pins.metaworld import package
from simwire_pins.metaworld.package import INVENTORY_SHA256, VERSIONS

BANK_FILE = Path(package.__file__).with_name("adapt-bank.json")
BANK_SHA256 = "9bfa4bfdc459e88d0a889d3d7a12e7c547218bad3c8e3a8373bcfd7e9bb028c2"
"""Stated here so that the protocol ID is known without reading the bank."""

Property = Literal["action_gain", "action_heading", "joint_damping"]


class _Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


DOMAINS: dict[str, dict[Property, Domain]] = {
    "button-press-v3": {},
    "drawer-open-v3": {"action_gain": Domain(low=0.5, high=2.0, scale="log", unit="ratio")},
    "faucet-open-v3": {"joint_damping": Domain(low=25.0, high=275.0, scale="log", unit="N m s/rad")},
    "handle-press-v3": {},
    "plate-slide-v3": {},
    "reach-v3": {},
    "coffee-push-v3": {},
    "hammer-v3": {},
    "peg-insert-side-v3": {},
    "sweep-into-v3": {},
    "assembly-v3": {},
    "hand-insert-v3": {},
    "pick-place-v3": {"action_gain": Domain(low=0.5, high=2.0, scale="log", unit="ratio")},
    "push-v3": {"action_heading": Domain(low=-35.0, high=35.0, scale="linear", unit="degrees")},
    "shelf-place-v3": {},
    "stick-push-v3": {},
}
"""The bank's tasks, with what varies in each."""


class BankEpisode(_Record, frozen=True, kw_only=True):
    phase: Literal["practice", "exam"]
    index: int
    """Counts from 0 in each phase."""
    hand_start: tuple[float, float, float]
    """Where the hand is sent during the reset, in world metres."""
    stratum: int | None = None
    hidden: dict[Property, float] = {}
    initial_state_sha256: str


class BankInstance(_Record, frozen=True, kw_only=True):
    seed: int
    placement: tuple[float, ...]
    """Meta-World's random vector, which places the objects and the goal."""
    episodes: tuple[BankEpisode, ...]


class BankTask(_Record, frozen=True, kw_only=True):
    name: str
    model_sha256: str
    domains: dict[Property, Domain]
    instances: tuple[BankInstance, ...]

    @property
    def episodes(self) -> list[tuple[int, BankEpisode]]:
        """Each episode in the order of play, with the number of its instance."""
        return [(number, episode) for number, instance in enumerate(self.instances) for episode in instance.episodes]


class Bank(_Record, frozen=True, kw_only=True):
    format_version: int
    pins_sha256: str
    owners: dict[str, tuple[str, ...]]
    """The parameters that the task, the instance and the episode each own."""
    tasks: tuple[BankTask, ...]

    @property
    def sha256(self) -> str:
        return json_sha256(msgspec.to_builtins(self))

    def task(self, name: str) -> BankTask:
        return next(task for task in self.tasks if task.name == name)

    def to_json(self) -> bytes:
        """A line for each task, instance and episode."""
        text = msgspec.json.encode(self)
        for first_key in (b'{"name"', b'{"seed"', b'{"phase"'):
            text = text.replace(first_key, b"\n" + first_key)
        return text + b"\n"


def begin_draws(task: str, instance: int, seed: int) -> tuple[random.Random, int, list[int]]:
    """An instance's generator, after its first draws: the seed of Meta-World's placement, and the strata.

    Only `random()` is used: Python keeps its sequence for ever.
    """
    draws = random.Random(instance_name("adapt", task, instance, seed))
    return draws, int(draws.random() * 2**32), draw_strata(draws)


def pins_sha256() -> str:
    """Of the pinned versions and of the inventory of Meta-World's files."""
    return json_sha256({"versions": VERSIONS, "inventory_sha256": INVENTORY_SHA256})


@cache
def shipped_bank() -> Bank:
    """The bank that the protocol ID names, or else an error."""
    try:
        bank = read_record(BANK_FILE, Bank)
    except Unreadable as error:
        raise SimwireError(f"the adaptation bank is unusable: {error}. Reinstall simwire.") from None
    if bank.sha256 != BANK_SHA256:
        raise SimwireError(
            f"the adaptation bank {BANK_FILE} was changed: its digest is {bank.sha256[:12]}, and the protocol's is "
            f"{BANK_SHA256[:12]}. Reinstall simwire."
        )
    if bank.pins_sha256 != pins_sha256():
        raise SimwireError("the adaptation bank was built on other pins than this simwire's. Reinstall simwire.")
    return bank


def differing_parts(rebuilt: Bank, saved: Bank) -> list[str]:
    """For each task of `rebuilt` that is not as saved, the first of its parts that differs."""
    found = []
    for task in rebuilt.tasks:
        other = saved.task(task.name)
        if task.model_sha256 != other.model_sha256:
            found.append(f"the model of {task.name}")
        elif task != other:
            found.append(f"the episodes of {task.name}")
    return found
