"""Plain Meta-World, called with none of simwire's code: what the node has to equal."""

import hashlib
import warnings
from dataclasses import dataclass, field

import gymnasium as gym
import metaworld
import mujoco
import numpy as np
from metaworld.policies import ENV_POLICY_MAP

warnings.filterwarnings("ignore", message="Constant.s. may be too high")


@dataclass
class Trace:
    """Index i is the moment after i controls. `frames` has a sample of them, as Gymnasium renders them."""

    actions: list = field(default_factory=list)
    states: list = field(default_factory=list)
    observations: list = field(default_factory=list)
    rewards: list = field(default_factory=list)
    frames: dict = field(default_factory=dict)
    success: bool = False


def make_mt50(seed):
    np.random.seed(seed)
    return gym.make_vec(
        "Meta-World/MT50",
        vector_strategy="sync",
        seed=seed,
        render_mode="rgb_array",
        camera_name="corner2",
        width=480,
        height=480,
    )


def env_of(vector, task):
    return vector.envs[list(metaworld.env_dict.MT50_V3).index(task)]


def begin_mt50(env, seed):
    env.reset(seed=seed)
    return env.step(np.zeros(4, np.float32))[0]


def make_lerobot(task):
    benchmark = metaworld.MT1(task, seed=42)
    env = benchmark.train_classes[task](render_mode="rgb_array", camera_name="corner2")
    env.set_task(benchmark.train_tasks[0])
    env.model.cam_pos[2] = [0.75, 0.075, 0.7]
    env.reset()
    env._freeze_rand_vec = False
    env.seeded_rand_vec = True
    return env


def begin_lerobot(env, episode):
    env.seed(1000 + episode)
    return env.reset(seed=1000 + episode)[0]


def expert_action(script, observation):
    return np.clip(script.get_action(observation.copy()), -1, 1).astype(np.float32)


def play_expert(env, task, observation, horizon, frames_at=()):
    """The scripted policy to its first success. -1 in `frames_at` stands for the last moment."""
    script, trace = ENV_POLICY_MAP[task](), Trace()
    while True:
        trace.states.append(state_sha256(env))
        trace.observations.append(observation.copy())
        over = trace.success or len(trace.actions) == horizon
        if len(trace.actions) in frames_at or (over and -1 in frames_at):
            trace.frames[len(trace.actions)] = render(env)
        if over:
            return trace
        trace.actions.append(expert_action(script, observation))
        observation, reward, _, _, info = env.step(trace.actions[-1].copy())
        trace.rewards.append(float(reward))
        trace.success = bool(info["success"] == 1)


def render(env):
    if viewer := env.unwrapped.mujoco_renderer.viewer:
        viewer.make_context_current()  # Gymnasium does not
    return env.render().copy()


def free_renderer(env):
    """Before another GL context is made: freed later, this one's objects would be deleted from that."""
    renderer = env.unwrapped.mujoco_renderer
    if renderer.viewer:
        renderer.viewer.make_context_current()
        renderer.viewer.con.free()
        renderer.close()


def state_sha256(env):
    model, data, kind = env.unwrapped.model, env.unwrapped.data, mujoco.mjtState.mjSTATE_INTEGRATION
    state = np.empty(mujoco.mj_stateSize(model, kind), np.float64)
    mujoco.mj_getState(model, data, state, kind)
    return hashlib.sha256(state.tobytes()).hexdigest()
