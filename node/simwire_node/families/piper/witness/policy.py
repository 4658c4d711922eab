"""`--policy expert`: each task's witness. The oracle tells it the episode, and it builds a copy to plan in."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from simwire_bus.errors import SimwireError
from simwire_node.families.piper.bank.record import shipped_bank

_Move = tuple[int, Any]
"""A hash of the state before an action, and the action."""


class WitnessPolicy:
    """An episode that starts as the last one did is played from memory, with no copy."""

    def __init__(self) -> None:
        os.environ["MUJOCO_GL"] = "disable"
        self._episode: object = None
        self._played: list[_Move] = []
        self._rest: Iterator[_Move] = iter(())

    def act(self, observation: dict[str, Any], info: dict[str, Any]) -> Any:
        task, native, step = observation["oracle"]["task"], observation["oracle"]["native"], info["step"]
        if step == 0:
            episode = task, shipped_bank()[task].drawn(int(native[-1]))
            if episode != self._episode:
                self._episode, self._played, self._rest = episode, [], _moves(*episode)
        if step == len(self._played):
            if (move := next(self._rest, None)) is None:
                return None
            self._played.append(move)
        expected, action = self._played[step]
        if expected != _hash(native):
            raise SimwireError(
                f"at step {step}, the witness's copy of {task} is not as the node's: run both on one machine"
            )
        return action


def _moves(name: str, drawn: dict[str, Any]) -> Iterator[_Move]:
    from simwire_node.families.piper.bank.recipe import build_unchecked
    from simwire_node.families.piper.witness.script import witness_of

    task = build_unchecked(name, 0, drawn)
    task.reset()
    witness, before = witness_of(task), _hash(task.observation)
    for action in witness.actions(witness.script()):
        yield before, action
        before = _hash(task.observation)


def _hash(native: Any) -> int:
    return hash(np.asarray(native[:-1], np.float64).tobytes())
