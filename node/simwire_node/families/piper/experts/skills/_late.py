"""A witness under a delay, playing as a policy with long chunks does when it makes no allowance for one.

It plans each chunk from the state that it is shown, as if the chunk ran at once, and makes it just long enough for
the robot never to stand idle. Its script keeps time, and its hands find themselves behind it.
"""

from itertools import islice

import numpy as np

from simwire_node.episode.delay import PendingActions
from simwire_node.families.piper.experts.skills.script import Action, witness_of
from simwire_node.families.piper.task import PiperTask


class LateWitness:
    """`task` is its own copy, just reset. It gives the copy what the node ran, and so knows the whole state."""

    def __init__(self, task: PiperTask, replan_interval: int) -> None:
        self.task, self._replan_interval = task, replan_interval
        self._witness = witness_of(task)
        self._script = self._witness.script()
        space = task.SET_UP.actions(task.HZ)
        self._pending = PendingActions(space, space.hold, "float32")
        self._shown = task.save()
        self._sent: Action | None = None

    def decide(self, delay: int) -> Action | None:
        """None once the script has run out."""
        actions = list(islice(self._witness.actions(self._script), self._replan_interval + delay))
        self.task.restore(self._shown)
        self._sent = np.array(actions) if actions else None
        return self._sent

    def follow(self, step: int, delay: int) -> None:
        """Bring the copy to the node's `step`. In a continued episode, the earlier decisions are made again."""
        if self._sent is not None:
            self._run(self._sent, step - self.task.controls - len(self._sent[: self._replan_interval]))
        while self.task.controls < step and (chunk := self.decide(delay)) is not None:
            self._run(chunk, delay)

    def _run(self, chunk: Action, late: int) -> None:
        for action in [*self._pending.actions(late), *self._pending.arrive(chunk, self._replan_interval)]:
            self.task.step(action)
        self._shown = self.task.save()
