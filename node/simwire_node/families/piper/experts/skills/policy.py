"""`--policy expert`: each task's witness. The oracle tells it the episode, and it builds a copy to plan in."""

import os
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from simwire_bus.errors import SimwireError
from simwire_node.families.piper.bank.record import shipped_bank
from simwire_node.spec.adaptation import BANK_SEED

if TYPE_CHECKING:
    from simwire_node.families.piper.experts.skills._late import LateWitness
    from simwire_node.families.piper.task import PiperTask

_Move = tuple[int, Any]
"""A hash of the state before an action, and the action."""


class WitnessPolicy:
    """An episode that starts as the last one did is played from memory, with no copy, unless there is a delay."""

    def __init__(self) -> None:
        os.environ["MUJOCO_GL"] = "disable"
        self._episode: object = None
        self._played: list[_Move] = []
        self._rest: Iterator[_Move] = iter(())
        self._replan_interval = 1
        self._late: LateWitness | None = None

    def reset(self, task_spec: dict[str, Any]) -> None:
        self._replan_interval, self._late = task_spec["limits"]["replan_interval"], None

    def act(self, observation: dict[str, Any], info: dict[str, Any]) -> Any:
        task, native, step = observation["oracle"]["task"], observation["oracle"]["native"], info["step"]
        episode = task, _drawn(task, int(native[-1]), observation["oracle"].get("seed", BANK_SEED))
        if episode != self._episode:
            self._episode, self._played, self._rest = episode, [], _moves(*episode)
        move = self._late_move(episode, step, info["delay"]) if "delay" in info else self._move(step)
        if move is None:
            return None
        expected, action = move
        if expected != _hash(native):
            raise SimwireError(
                f"at step {step}, the witness's copy of {task} is not as the node's: run both on one machine"
                + (", and continue none of its episodes under a measured delay" if "delay" in info else "")
            )
        return action

    def _move(self, step: int) -> _Move | None:
        self._played += islice(self._rest, max(step + 1 - len(self._played), 0))
        return self._played[step] if step < len(self._played) else None

    def _late_move(self, episode: tuple[str, dict[str, Any]], step: int, delay: int) -> _Move:
        from simwire_node.families.piper.experts.skills._late import LateWitness

        if self._late is None:
            self._late = LateWitness(_copy_of(*episode), self._replan_interval)
        self._late.follow(step, delay)
        return _hash(self._late.task.observation), self._late.decide(delay)


@lru_cache(maxsize=1)
def _drawn(name: str, number: int, seed: int) -> dict[str, Any]:
    if seed == BANK_SEED:
        return shipped_bank()[name].drawn(number)
    from simwire_node.families.piper.bank.recipe import draw_conditions

    return draw_conditions(name, number, seed).drawn


def _copy_of(name: str, drawn: dict[str, Any]) -> "PiperTask":
    from simwire_node.families.piper.bank.recipe import build_unchecked

    task = build_unchecked(name, 0, drawn)
    task.reset()
    return task


def _moves(name: str, drawn: dict[str, Any]) -> Iterator[_Move]:
    from simwire_node.families.piper.experts.skills.script import witness_of

    task = _copy_of(name, drawn)
    witness, before = witness_of(task), _hash(task.observation)
    for action in witness.actions(witness.script()):
        yield before, action
        before = _hash(task.observation)


def _hash(native: Any) -> int:
    return hash(np.asarray(native[:-1], np.float64).tobytes())
