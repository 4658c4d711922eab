"""Drawing the bank, and fresh instances. No policy runs here, so none is kept or dropped for being solvable."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from simwire_bus.errors import SimwireError
from simwire_bus.stored.files import write_whole
from simwire_bus.stored.records import Slot
from simwire_node.families.piper.bank.builder import declaration_of, task_class
from simwire_node.families.piper.bank.record import SavedEpisode, SavedTask, bank_sha256, shipped_bank
from simwire_node.families.piper.draws import Drawn, Draws, strata_of
from simwire_node.families.piper.task import PiperTask
from simwire_node.spec.adaptation import ACTION_RULES, BANK_SEED, EPISODES, GROUP, draw_hidden, instance_name
from simwire_node.spec.simulator import EpisodeSpec

_FORMAT_VERSION = 1


class EpisodeDraw(NamedTuple):
    instance: Drawn
    stratum: int | None
    """Of the first hidden value. Each of the others has a shuffle of its own."""
    episode: Drawn

    @property
    def drawn(self) -> Drawn:
        return self.instance | self.episode


def draw_conditions(name: str, number: int, simulator_seed: int = BANK_SEED) -> EpisodeDraw:
    """Of a task's episode, from 0 to 44. Each kind of draw has its own seed, so adding one moves no other."""
    kind, (index, position) = task_class(name), divmod(number, GROUP)
    seed = instance_name("piper", name, index, simulator_seed)
    instance = {"looks": Draws(f"{seed} looks").integer(0, 2**31), **kind.draw_instance(Draws(seed))}
    instance |= {key: values[index] for key, values in kind.PER_INSTANCE.items()}
    within = Draws(f"{seed} hidden {position}").source
    strata = {key: each[position] for key, each in strata_of(name, kind.HIDDEN, index, simulator_seed).items()}
    hidden = {key: draw_hidden({key: kind.HIDDEN[key]}, stratum, within)[key] for key, stratum in strata.items()}
    episode = hidden | kind.draw_episode(Draws(f"{seed} episode {position}"), instance | hidden)
    first = next(iter(strata.values()), None)
    return EpisodeDraw(json.loads(json.dumps(instance)), first, json.loads(json.dumps(episode)))


def from_seed(spec: EpisodeSpec) -> PiperTask:
    """The simulator of a fresh episode, which is drawn as the bank's were."""
    return task_class(spec.slot.task)(spec, draw_conditions(spec.slot.task, spec.slot.episode, spec.seed).drawn)


def build_unchecked(name: str, number: int, drawn: Drawn) -> PiperTask:
    """A simulator with any values, whatever the bank holds."""
    kind = task_class(name)
    task = declaration_of(kind).as_task(name)
    return kind(EpisodeSpec(task, Slot(name, number, task.bucket), 0, ACTION_RULES.dtype, literal=False), drawn)


def draw_task(name: str) -> SavedTask:
    conditions, episodes = [draw_conditions(name, number) for number in range(EPISODES)], []
    for number, (instance, stratum, drawn) in enumerate(conditions):
        if not number or conditions[number] != conditions[number - 1]:
            built = build_unchecked(name, number, instance | drawn)
            model, state = built.model_sha256(), built.initial_state_sha256
            _check_restore(built)
        episodes.append(SavedEpisode(model_sha256=model, initial_state_sha256=state, stratum=stratum, drawn=drawn))
    return SavedTask(
        format_version=_FORMAT_VERSION,
        declared=declaration_of(task_class(name)),
        instances=tuple(first.instance for first in conditions[::GROUP]),
        episodes=tuple(episodes),
    )


def _check_restore(task: PiperTask) -> None:
    """Raise unless a zero action runs, is undone to the last bit, and then gives the same state again."""
    task.reset()
    start, zero, states = task.save(), np.zeros(len(task.spec.task.actions.columns)), []
    for _ in range(2):
        before = task.state_sha256()
        task.step(zero)
        states.append((before, task.state_sha256()))
        if task.reason is not None:
            raise SimwireError(f"{task.spec.slot.name} is over after one zero action: {task.reason}")
        task.restore(start)
    if states[0] != states[1]:
        raise SimwireError(f"the state of {task.spec.slot.name} is not restored exactly")


def rebuild(tasks: Iterable[str], on_task: Callable[[str], None], output: Path | None) -> str:
    """Draw some tasks' episodes again, save them if asked to, and say that they are the shipped ones, or raise."""
    built = {}
    for name in tasks:
        on_task(name)
        built[name] = draw_task(name)
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        write_whole(output, msgspec.json.encode(built) + b"\n")
    if different := [name for name, task in built.items() if task != shipped_bank()[name]]:
        raise SimwireError(f"this installation does not reproduce the bank. These differ: {', '.join(different)}")
    saved = f". Saved {output}" if output else ""
    return f"Rebuilt {len(built) * EPISODES} episodes, and they match the bank {bank_sha256()}{saved}"
