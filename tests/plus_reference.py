"""The published MetaWorld+ references, and its instances as plain Meta-World builds them, with none of our code."""

import numpy as np
from metaworld.env_dict import MT50_V3
from metaworld.policies import ENV_POLICY_MAP

from tests.reference import Trace, state_sha256

_PUBLISHED = """
assembly 95 basketball 90 bin-picking 109 box-close 103 button-press 62 button-press-topdown 72
button-press-topdown-wall 61 button-press-wall 70 coffee-button 41 coffee-pull 74 coffee-push 56 dial-turn 77
disassemble 136 door-close 59 door-lock 64 door-open 71 door-unlock 47 drawer-close 78 drawer-open 93
faucet-close 67 faucet-open 61 hammer 71 hand-insert 61 handle-press 41 handle-press-side 48 handle-pull 90
handle-pull-side 76 lever-pull 74 peg-insert-side 78 peg-unplug-side 106 pick-out-of-hole 105 pick-place 53
pick-place-wall 96 plate-slide 53 plate-slide-back 42 plate-slide-back-side 54 plate-slide-side 45 push 65
push-back 80 push-wall 86 reach 46 reach-wall 52 shelf-place 78 soccer 114 stick-pull 119 stick-push 72
sweep 103 sweep-into 52 window-close 84 window-open 92
"""
_WORDS = _PUBLISHED.split()
COUNTS = {f"{name}-v3": int(count) for name, count in zip(_WORDS[::2], _WORDS[1::2], strict=True)}
FLEETING = {"handle-press-v3", "handle-pull-side-v3", "stick-pull-v3"}


def begin_plus(task):
    seed = int(task in ("soccer-v3", "stick-pull-v3"))
    np.random.seed(seed)
    env = MT50_V3[task](reward_function_version="v2")
    env._set_task_called, env._partially_observable = True, False
    del env.sawyer_observation_space
    env.seed(seed)
    env.seeded_rand_vec, env._freeze_rand_vec = True, False
    return env, env.reset()[0]


def scripted(script, observation):
    return np.clip(script.get_action(observation.copy()), -1, 1).astype(np.float64)


def reference(task):
    """The scripted policy to its first success. Only the last state is kept."""
    (env, observation), script, trace = begin_plus(task), ENV_POLICY_MAP[task](), Trace()
    trace.observations.append(observation)
    while not trace.success:
        trace.actions.append(scripted(script, observation))
        observation, reward, _, _, info = env.step(trace.actions[-1])
        trace.observations.append(observation)
        trace.rewards.append(float(reward))
        trace.success = bool(info["success"])
    trace.states.append(state_sha256(env))
    return trace


def holding(actions):
    """Ten steps of no motion with the last grip."""
    return [[0.0, 0.0, 0.0, float(actions[-1][3])]] * 10
