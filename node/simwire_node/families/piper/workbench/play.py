"""Playing an episode in this process, straight from its task's module: no bank, no bus and no evidence."""

import time
from collections.abc import Iterator
from typing import Any, Literal

import mujoco
import numpy as np

from simwire_node.families.piper.bank.recipe import build_unchecked, draw_conditions
from simwire_node.families.piper.experts.skills.script import Action, witness_of
from simwire_node.families.piper.task import PiperTask

BuiltInPolicy = Literal["expert", "zero", "random"]


def begin(name: str, number: int = 0, **changes: Any) -> PiperTask:
    """A task's episode, from 0 to 44, at its start. `changes` take the place of drawn values."""
    instance, _, episode = draw_conditions(name, number)
    task = build_unchecked(name, number, instance | episode | changes)
    task.reset()
    return task


def play(task: PiperTask, policy: BuiltInPolicy = "expert") -> Iterator[Action]:
    """To the end of the episode. Each action is yielded once the task has taken it."""
    if policy == "expert":
        witness = witness_of(task)
        yield from witness.actions(witness.script())
        return
    draws, size = np.random.RandomState(task.spec.slot.episode), len(task.spec.task.actions.columns)
    while task.reason is None:
        action = (draws.uniform(-1, 1, size) if policy == "random" else np.zeros(size)).astype(np.float32)
        task.step(action)
        yield action


def control_seconds(task: PiperTask) -> tuple[float, float]:
    """The mean processor time of the witness's controls, grader included, and that of as many bare `mj_step` calls.

    The bare steps of each control start from its own state, and keep the torques of the step before.
    """
    start, actions = task.save(), list(play(task))
    task.restore(start)
    whole = physics = 0.0
    for action in actions:
        began = time.process_time()
        task.step(action)
        whole += time.process_time() - began
        state = task.engine.state()
        began = time.process_time()
        mujoco.mj_step(task.model, task.data, task.engine.ticks)
        physics += time.process_time() - began
        task.engine.restore(state)
    return whole / len(actions), physics / len(actions)
