"""An agent for `--track plus` that uses only the public observation, and needs only the base install.

    simwire eval --track plus --renderer raster --policy examples.plus_agent:Agent

The instruction picks one of three skills, and any other task is given up at once. A skill is a generator: it yields
chunks of actions, and finds the latest observation in `self.seen`. Positions are in world metres.
"""

import numpy as np

from simwire_client import pixel_to_world

OPEN, CLOSED = -1.0, 1.0
TRAVEL_HEIGHT = 0.25
FINGERTIPS = np.array([0, 0, -0.045])  # from the hand's position

REACHES = {"Reach a goal position", "Bypass a wall and reach a goal"}
CARRIES = {
    "Pick and place a puck to a goal",
    "Pick a puck, bypass a wall and place the puck",
    "Push the puck to a goal",
    "Push the puck back to a goal",
    "Bypass a wall and push a puck to a goal",
    "Sweep a puck off the table",
}
PUSHES = {  # where a push toward the target starts, from the target
    "Press a button": (0, -0.2, 0),
    "Press a button from the top": (0, 0, 0.15),
    "Bypass a wall and press a button from the top": (0, 0, 0.15),
    "Push a button on the coffee machine": (0, -0.12, 0),
    "Push and close a drawer": (0, -0.22, 0),
}


class Agent:
    def reset(self, *, seed, task_spec):
        self.steps = self.solve(task_spec["instruction"])

    def act(self, observation, info):
        self.seen = observation
        return next(self.steps, None)

    def solve(self, instruction):
        yield np.zeros((10, 4))  # loose objects still have to settle
        target = self.seen["state"]["target_pos"]
        if instruction in REACHES:
            yield from self.travel(target, CLOSED)
        elif instruction in PUSHES:
            start = np.array(PUSHES[instruction])
            yield from self.travel(target + start, CLOSED)
            yield from self.move(target - 0.03 * start / np.linalg.norm(start), CLOSED)
        elif instruction in CARRIES and (puck := self.find_puck(target)) is not None:
            yield from self.travel(puck, OPEN)
            yield np.tile([0, 0, 0, CLOSED], (25, 1))
            yield from self.travel(target, CLOSED)

    def find_puck(self, target):
        """The middle of what lies low on the table, and is neither the goal's marker nor the foot of a wall."""
        rows, columns = np.indices(self.seen["depth"]["left"].shape).reshape(2, -1)
        points = np.concatenate([pixel_to_world(self.seen, camera, columns, rows) for camera in ("left", "right")])
        x, y, z = points.T
        points = points[(abs(x) < 0.3) & (y > 0.5) & (y < 0.92) & (z > 0.008) & (z < 0.1)]
        low, tall = points[points[:, 2] < 0.05], points[points[:, 2] > 0.06]
        clearance = np.linalg.norm(low[:, None, :2] - np.vstack([tall, target])[:, :2], axis=2).min(axis=1)
        puck = low[clearance > 0.03]
        return (puck.min(axis=0) + puck.max(axis=0)) / 2 if len(puck) else None

    def travel(self, goal, grip):
        """Up, across and down."""
        height = max(TRAVEL_HEIGHT, goal[2])
        yield from self.move([*self.fingertips()[:2], height], grip)
        yield from self.move([*goal[:2], height], grip)
        yield from self.move(goal, grip)

    def move(self, goal, grip):
        """Steer the hand's target, which the hand follows, and give up if something is in the way."""
        for _ in range(20):
            if np.linalg.norm(goal - self.fingertips()) < 0.005:
                return
            way = goal - FINGERTIPS - self.seen["state"]["hand_target"]
            step = way / max(0.05, np.abs(way).max())  # five actions move it by 5 cm at most
            yield np.tile([*step, grip], (5, 1))

    def fingertips(self):
        return self.seen["state"]["hand_pos"] + FINGERTIPS
