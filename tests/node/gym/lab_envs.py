"""A lab's own envs and their policies. This module knows nothing of simwire."""

import ctypes
import os
import time

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Slide(gym.Env):
    """A dot that is sent to places on a strip. It succeeds while it is on the goal, and the episode goes on.

    Like many a lab's env, it observes more than its space declares.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    action_space = spaces.Box(-1, 1, (2,), np.float32)
    observation_space = spaces.Dict(position=spaces.Box(-np.inf, np.inf, (2,), np.float32))

    def __init__(self, pixels=False, key="is_success", key_at_end=False, luck="own", render_mode=None):
        self.pixels, self.key, self.key_at_end, self.luck, self.render_mode = pixels, key, key_at_end, luck, render_mode
        self._canvas = np.empty((17, 33, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        generator = {"own": self.np_random, "global": np.random, "fresh": np.random.default_rng()}[self.luck]
        self.position, self.goal, self.steps = np.zeros(2, np.float32), generator.uniform(1, 7, 2), 0
        if self.luck == "global":
            self.goal += hash("as the order of a set of names does") % 1000 / 1000
        return self._observation(), {}

    def step(self, action):
        assert (action.dtype, action.shape) == (np.float32, (2,))
        self.steps += 1
        if action[0] > 1 and self.steps == 3:  # which no action from the declared box does
            self._misbehave(os.environ.get("SLIDE_FAULT"))
        self.position += (action - self.position) / 2
        distance = float(np.linalg.norm(self.goal - self.position))
        told = self.key and (self.steps == 8 or not self.key_at_end)
        return self._observation(), -distance, False, False, {self.key: distance < 0.3} if told else {}

    def render(self):
        assert self.render_mode == "rgb_array"
        return self._draw().repeat(3, 0).repeat(3, 1)

    def _misbehave(self, fault):
        if fault == "raises":
            raise RuntimeError("the cable snapped")
        if fault == "sleeps":
            time.sleep(1000)
        if fault == "locks":  # with the interpreter's lock held, and deaf to signals
            mutex = ctypes.create_string_buffer(64)
            while True:
                ctypes.PyDLL(None).pthread_mutex_lock(mutex)

    def _draw(self):
        self._canvas[:] = 255
        for (x, y), colour in ((self.goal, (0, 200, 0)), (self.position, (200, 0, 0))):
            self._canvas[int(np.clip(2 * y, 0, 16)), int(np.clip(4 * x, 0, 32))] = colour
        return self._canvas

    def _observation(self):
        """The arrays are written again at the next step."""
        seen = {"position": self.position, "task": (self.goal, self.steps, "slide")}
        return {**seen, "pixels": {"top": self._draw()}} if self.pixels else seen


class Shaped(gym.Env):
    """Has whatever spaces it is given by name. Its reward tells of the action that it got."""

    SPACES = {  # noqa: RUF012
        "box": spaces.Box(-np.inf, np.inf, (2, 2), np.float64),
        "discrete": spaces.Discrete(3, start=-1),
        "multi": spaces.MultiDiscrete([2, 5]),
        "binary": spaces.MultiBinary(2),
        "planes": spaces.Box(0, 255, (3, 16, 20), np.uint8),
        "cloud": spaces.Box(0, 1, (2000, 3)),
        "tuple": spaces.Tuple([spaces.Discrete(4), spaces.Box(0, 1, (2,), np.float16)]),
        "dict": spaces.Dict(arm=spaces.Box(-1, 1, (2,))),
        "sequence": spaces.Sequence(spaces.Discrete(2)),
    }

    def __init__(self, actions="discrete", observations="discrete"):
        self.action_space, self.observation_space = self.SPACES[actions], self.SPACES[observations]

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        like = self.action_space.sample()
        assert (type(action), action.dtype, action.shape) == (type(like), like.dtype, like.shape)
        return self.observation_space.sample(), np.sum(action), False, False, {}


def cheering():
    """Wraps another registered env, and tells of success only when there is one."""

    class Cheering(gym.Wrapper):
        def step(self, action):
            *answer, info = self.env.step(action)
            return *answer, {"hooray": True} if info["is_success"] else {}

    env = Cheering(gym.make("lab/Slide-v0"))
    assert env.spec.id == "lab/Slide-v0"  # which the wrapper now remembers
    return env


class Lenient(Slide):
    """Its `is_success` always holds, and its `success` never."""

    def step(self, action):
        *answer, _ = super().step(action)
        return *answer, {"is_success": True, "success": 0.0, "progress": 0.25}


gym.register("lab/Lenient-v0", Lenient, max_episode_steps=2, disable_env_checker=True)
gym.register("lab/Cheering-v0", cheering, disable_env_checker=True)
gym.register("lab/Slide-v0", Slide, max_episode_steps=8, disable_env_checker=True)
gym.register("lab/ShortSlide-v0", Slide, max_episode_steps=3, disable_env_checker=True)
gym.register("lab/EndlessSlide-v0", Slide)
gym.register("lab/Shaped-v0", Shaped, max_episode_steps=3)


def visit_the_goal(observation):
    """Leaves the declared box, and then the goal too. It reaches only a near one in time."""
    goal, steps, _ = observation["task"]
    return goal if steps < 4 else -goal


class Visitor:
    """If VISITOR_BREAKS is set, it raises after two controls."""

    def act(self, observation, info):
        if info["step"] == 2 and "VISITOR_BREAKS" in os.environ:
            raise RuntimeError("the policy broke")
        return visit_the_goal(observation["raw"])

    def act_batch(self, observations, infos):
        return list(map(self.act, observations, infos))
