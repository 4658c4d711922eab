"""The simulator of one episode of the bank: built as saved, or refused."""

import importlib

from simwire_bus.errors import SimwireError
from simwire_bus.stored.contracts import ActionScale
from simwire_node.families.piper.bank.record import TaskDeclaration, shipped_bank
from simwire_node.families.piper.task import PiperTask
from simwire_node.spec.simulator import EpisodeSpec

_FREEZE = "python -m simwire_node.families.piper.workbench freeze"


def from_bank(spec: EpisodeSpec) -> PiperTask:
    slot = spec.slot
    kind, saved = task_class(slot.task), shipped_bank()[slot.task]
    simulator, episode = kind(spec, saved.drawn(slot.episode)), saved.episodes[slot.episode]
    checks = {
        "declaration": declaration_of(kind) == saved.declared,
        "model": simulator.model_sha256() == episode.model_sha256,
        "initial state": simulator.initial_state_sha256 == episode.initial_state_sha256,
    }
    for part, same in checks.items():
        if not same:
            advice = f"If you changed the task, run `{_FREEZE} {slot.task}`. Otherwise reinstall simwire."
            raise SimwireError(f"the {part} of {slot.name} is not the one in the bank. {advice}")
    return simulator


def task_class(name: str) -> type[PiperTask]:
    kind: type[PiperTask] = importlib.import_module(f"simwire_node.families.piper.tasks.{name}").TASK
    return kind


def full_action(name: str) -> ActionScale:
    gains = task_class(name).GAINS
    return {"move_m": float(gains.move), "turn_rad": float(gains.turn)}


def declaration_of(kind: type[PiperTask]) -> TaskDeclaration:
    return TaskDeclaration(
        set_up=kind.SET_UP.name,
        instruction=kind.INSTRUCTION,
        hz=kind.HZ,
        horizon=round(kind.SECONDS * kind.HZ),
        task_seconds=float(kind.TASK_SECONDS),
        hidden=dict(kind.HIDDEN),
        rules=kind.RULES,
    )
