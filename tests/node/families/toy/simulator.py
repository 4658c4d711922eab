import hashlib
import json
import os
import time
from pathlib import Path

import mujoco
import numpy as np

from simwire_node.mujoco.simulator import MujocoSimulator
from simwire_node.spec.simulator import Round, Transition

SCENE = """
<mujoco>
  <option gravity="0 0 0" timestep="0.01"/>
  <asset><material name="paint" rgba="{colour}"/></asset>
  <worldbody>
    <light directional="true" pos="0 0 2" dir="0 0 -1"/>
    <camera name="above" pos="0 0 2"/>
    <geom type="box" size="1.2 1.2 .01" pos="0 0 -.1" material="paint"/>
    <site name="mark" size=".06" rgba="0 1 0 1"/>
    <body>
      <joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 1 0"/><joint type="slide" axis="0 0 1"/>
      <geom size=".08" rgba="1 0 0 1"/>
    </body>
  </worldbody>
</mujoco>
"""


class Puck(MujocoSimulator):
    """An action is a velocity. The points are the share of the way that is behind the puck."""

    def __init__(self, spec):
        super().__init__(spec)
        self.model = mujoco.MjModel.from_xml_string(SCENE.format(colour=".5 .5 .6 1"))
        if os.environ.get("TOY_FLAW") == "unsampled":
            self.model.vis.quality.offsamples = 0
        self.data = mujoco.MjData(self.model)
        self._ticks = 100 // spec.task.actions.hz

    def reset(self):
        angle = np.random.default_rng([self.spec.seed, self.spec.slot.episode]).uniform(0, 2 * np.pi)
        self._way = 0.3 if self.task == "nudge" else 0.7
        self._mark = self.model.site("mark").pos[:] = self._way * np.array([np.cos(angle), np.sin(angle), 0])
        self._grade()
        return {"goal": self._mark.tolist()}

    def step(self, action):
        flaw = os.environ.get("TOY_FLAW")
        if flaw == "is slow":
            time.sleep(0.6)
        if flaw == "crashes" and self.data.time > 0.19:
            os._exit(9)
        self.data.qvel[: len(action)] = np.add(action, 1e-9) if flaw == "drifts" else action
        mujoco.mj_step(self.model, self.data, self._ticks)
        self._grade()
        return Transition(self.points / 100, self.success, self._ticks)

    def state_sha256(self):
        return hashlib.sha256(self.data.qpos.tobytes() + self.data.qvel.tobytes()).hexdigest()

    def _grade(self):
        mujoco.mj_forward(self.model, self.data)
        self.observation = np.concatenate([self.data.qpos, self._mark])
        left = float(np.linalg.norm(self._mark - self.data.qpos))
        self.success = left < 0.02
        self.points = 100.0 if self.success else round(100 * max(1 - left / self._way, 0), 3)


class Game(Puck):
    """Only the first three numbers move the puck. A tour has a new round after every second control."""

    controls = 0

    def step(self, action):
        self.controls += 1
        return super().step(action[:3])

    def _grade(self):
        super()._grade()
        self.reason = "on the mark" if self.success else "short of the mark"
        if self.task == "tour":
            self.round = Round(self.spec.task.instruction, f"Now mark {self.controls // 2}.", self.controls // 2)


class Toll(Puck):
    """It names no goal, and each control costs as much as the puck is east of its mark, plus one."""

    def reset(self):
        super().reset()
        return {}

    def step(self, action):
        ticks = super().step(action).ticks
        return Transition(float(self._mark[0] - self.data.qpos[0]) - 1, False, ticks)


class East:
    def __init__(self, speed=0.0):
        self.speed = speed

    def act(self, observation):
        return [self.speed, 0.0]


class Homing:
    def __init__(self, speed=1.0):
        self.speed = speed

    def reset(self, task_spec):
        self.action = task_spec["action"]

    def act(self, observation):
        puck, mark = observation["oracle"]["native"].reshape(2, 3)[:, : self.action["size"]]
        wanted = (mark - puck) * self.action["control_hz"]
        wanted *= min(self.speed * self.action["high"] / (np.linalg.norm(wanted) or 1), 1)
        return np.pad(wanted, (0, self.action["size"] - len(wanted)))


class Witness(Homing):
    """It writes down what it is told."""

    def __init__(self):
        super().__init__(speed=0.5)

    def set_action_dim(self, n):
        self.size = n

    def act(self, observation, info):
        if parts := observation.get("round"):
            self.note(size=self.size, whole=info["language_prompt"], **parts)
        return super().act(observation)

    def end_episode(self, **feedback):
        self.note(**feedback)

    def note(self, **told):
        with Path("told.jsonl").open("a") as file:
            print(json.dumps(told), file=file)
