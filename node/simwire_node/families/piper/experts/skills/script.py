"""What every witness is built on. A witness is a subclass in a module of its own: see experts/pitch_pot.py."""

import copy
import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import zip_longest
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from simwire_node.families.piper.experts.skills.hand import HandController, Script
from simwire_node.families.piper.task import PiperTask

Action = NDArray[np.float32]
_Task = TypeVar("_Task", bound=PiperTask)


class Witness(ABC, Generic[_Task]):
    """`task` is the witness's own simulator, which it may read as it likes. Only actions may move it.

    It takes the same actions as the one that is scored, and so stays the same to the last bit.
    """

    def __init__(self, task: _Task) -> None:
        self.task = task
        self.hands = tuple(HandController(arm, task.mount, task.GAINS, task.HZ) for arm in task.arms)
        self.right, self.left = self.hands[0], self.hands[-1]

    @abstractmethod
    def script(self) -> Script:
        """The whole episode. If it runs out before the task ends, the episode is stopped and graded as it stands."""

    def wait(self, seconds: float) -> Script:
        yield from [None] * round(seconds * self.task.HZ)

    def until(self, condition: Callable[[], object], seconds: float) -> Script:
        """Wait for the condition, or for at most `seconds`."""
        for _ in self.wait(seconds):
            if condition():
                return
            yield

    def actions(self, script: Script) -> Iterator[Action]:
        """Play a script until it or the episode ends. Each action is yielded once `task` has taken it."""
        if self.task.reason is None:
            for _ in script:
                motions, grippers = [hand.motion() for hand in self.hands], [hand.gripper for hand in self.hands]
                action = np.concatenate([*motions, grippers], dtype=np.float32)
                self.task.step(action)
                yield action
                if self.task.reason is not None:
                    return

    def run(self, script: Script) -> None:
        """Play a script at once: in a `rehearsal`, or in a test."""
        for _ in self.actions(script):
            pass

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Whatever is `run` in here is undone afterwards, grader and hands included. Doing it again gives the same."""
        moment, hands = self.task.save(), [copy.deepcopy(vars(hand)) for hand in self.hands]
        try:
            yield
        finally:
            self.task.restore(moment)
            for hand, saved in zip(self.hands, hands, strict=True):
                vars(hand).update(saved)


def together(*scripts: Script) -> Script:
    """Play several at once, until the longest ends."""
    for _ in zip_longest(*scripts):
        yield


def witness_of(task: PiperTask) -> Witness[Any]:
    witness: Witness[Any] = importlib.import_module(f"simwire_node.families.piper.experts.{task.task}").WITNESS(task)
    return witness
