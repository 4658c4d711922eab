import numpy as np

from tests.node.families.toy.simulator import Puck

START = (0.5, 0.75)


class Servo(Puck):
    """The puck starts away from the action space's `hold`, and is at its commanded place after each control."""

    def __init__(self, spec):
        super().__init__(spec)
        self._ticks = 3
        self.data.qpos[:2] = START

    def hold_action(self):
        return [*START, *self.spec.task.actions.hold[2:]]

    def step(self, action):
        self.data.qpos[:2] = action[:2]
        return super().step(np.array([0, 0, action[2]]))


class Wild:
    def act(self):
        return [7, -7, -1.5, 7]
