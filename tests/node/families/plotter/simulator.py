import os

import numpy as np

from simwire_node.spec.simulator import Simulator, Transition


class Plotter(Simulator):
    """Positions are in pixels, with y up. Like OpenGL, it draws the bottom row first, and into one buffer."""

    def reset(self):
        self.pen = np.array([8.0, 8.0])
        self.dot = np.random.default_rng([self.spec.seed, self.spec.slot.episode]).integers(14, 24, 2)
        self.observation = np.append(self.pen, self.dot)
        self._paper = np.empty((32, 48, 3), np.uint8)
        return {"goal": self.dot.astype(float).tolist()}

    def step(self, action):
        self.pen = np.clip(self.pen + action, 0, (47, 31))
        self.observation = np.append(self.pen, self.dot)
        self.reward = -float(np.abs(self.dot - self.pen).sum())
        self.success = self.reward > -0.5
        return Transition(self.reward, self.success, ticks=1)

    def snapshot(self, cameras):
        self._paper[:] = 255
        self._paper[self.dot[1], self.dot[0]] = (0, 200, 0)
        self._paper[round(self.pen[1]), round(self.pen[0])] = (200, 0, 0)
        return {camera.name: self._paper[: camera.height, : camera.width] for camera in cameras}


class Looker:
    """Finds the dot in the upright picture. If PLOTTER_BREAKS is set, it raises after one control."""

    def act(self, observation, info):
        if info["step"] and "PLOTTER_BREAKS" in os.environ:
            raise RuntimeError("out of ink")
        rows, columns = np.nonzero((observation["images"]["paper"] == (0, 200, 0)).all(axis=2))
        dot = np.array([columns[0], 31 - rows[0]])
        return np.clip(dot - observation["state"]["pen"], (-4, -2), (4, 3))
