"""The env of one episode of the bank: Meta-World's own class, put in the saved condition, or refused."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import mujoco
import numpy as np
from numpy.typing import NDArray

from simwire_bus.errors import SimwireError
from simwire_node.families.metaworld.bank.record import BANK_SHA256, BankEpisode, Property, shipped_bank
from simwire_node.families.metaworld.env_classes import env_class
from simwire_node.families.metaworld.instances import with_goal_shown
from simwire_node.families.metaworld.simulator import MetaWorld
from simwire_node.spec.digests import MODEL_GRID, STATE_GRID, digest, model_numbers
from simwire_node.spec.simulator import EpisodeSpec

_REFUSED = "A bank's episode is never patched: install simwire[node] in a fresh environment, and run `simwire bank`."


def from_bank(spec: EpisodeSpec) -> MetaWorld:
    task = shipped_bank().task(spec.slot.task)
    number, episode = task.episodes[spec.slot.episode]
    return in_condition(spec, task.instances[number].placement, episode, bank_sha256=BANK_SHA256)


def in_condition(spec: EpisodeSpec, placement: Sequence[float], episode: BankEpisode, **details: Any) -> MetaWorld:
    """The simulator of an episode. A fresh one has no digest of its state to be checked against."""
    slot, task, saved_state = spec.slot, shipped_bank().task(spec.slot.task), episode.initial_state_sha256
    env = new_env(slot.task, literal=spec.literal)
    if digest(model_numbers(env.model), MODEL_GRID) != task.model_sha256:
        raise SimwireError(f"the model of {slot.task} is not the one that the bank was built on. {_REFUSED}")

    def reset() -> NDArray[np.float64]:
        observation = start(env, placement, episode.hand_start)
        if saved_state and digest(state_numbers(env), STATE_GRID) != saved_state:
            raise SimwireError(f"{slot.name} does not start in the state that the bank saved. {_REFUSED}")
        hide(env, episode.hidden)
        return observation

    details |= {"hand_start": episode.hand_start, "hidden": episode.hidden}
    return MetaWorld(spec, steered(env, episode.hidden), reset, env, **details)


def new_env(task: str, *, literal: bool = False) -> Any:
    """The task's class with no wrapper, and with its goal in the native observation."""
    return with_goal_shown(env_class(task, literal=literal)())


def start(env: Any, placement: Sequence[float], hand_start: Sequence[float]) -> NDArray[np.float64]:
    env._freeze_rand_vec, env._last_rand_vec = True, np.array(placement)
    env.hand_init_pos = np.array(hand_start)
    observation: NDArray[np.float64] = env.reset()[0]
    return observation


def hide(env: Any, hidden: Mapping[Property, float]) -> None:
    """Set the hidden physics. It comes after the reset, so that the first observation says nothing of it."""
    if "action_gain" in hidden:
        env.action_scale *= hidden["action_gain"]
    if "joint_damping" in hidden:
        model = env.model
        outside_robot = model.body_rootid[model.dof_bodyid] != model.body("base").id
        model.dof_damping[outside_robot] = hidden["joint_damping"]


def steered(env: Any, hidden: Mapping[Property, float]) -> Any:
    """The env to step: under a hidden heading, each action is first turned about the world's z axis."""
    if "action_heading" not in hidden:
        return env
    angle = math.radians(hidden["action_heading"])
    cos, sin = math.cos(angle), math.sin(angle)

    def turn(action: Any) -> Any:
        x, y, z, grip = action.tolist()
        return np.array([cos * x - sin * y, sin * x + cos * y, z, grip], action.dtype)

    return gym.wrappers.TransformAction(env, turn, env.action_space)


def state_numbers(env: Any) -> list[Any]:
    """Where everything is after a reset: each joint, fixed body and loose object, the hand's target and the goal.

    A loose object's height and tilt are left out, and so is the goal's height, which may be the object's. They come
    from its rocking on the table during the reset, which makes a change in the last bit as large as the grid.
    """
    model, qpos = env.model, env.data.qpos
    loose = model.jnt_type == mujoco.mjtJoint.mjJNT_FREE
    joints, objects = model.jnt_qposadr[~loose], model.jnt_qposadr[loose]
    return [qpos[joints], qpos[objects], qpos[objects + 1], model.body_pos, env.data.mocap_pos, env._target_pos[:2]]
