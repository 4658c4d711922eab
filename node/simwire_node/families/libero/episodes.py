"""Building episode k as the k-th of an evaluator's loop, whatever was played before it.

A saved initial state has no fixtures in it. Each reset draws their poses from NumPy's global generator, and how many
numbers it draws depends on the resets before it. So each builder makes the loop's earlier resets again.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simwire_node.families.libero._cached_env import CachedEnv
from simwire_node.families.libero._initial_states import SAVED_STATES, initial_states
from simwire_node.families.libero._literal_env import LiteralEnv
from simwire_node.families.libero._loading import libero_envs
from simwire_node.families.libero.simulator import AxisAngle, Libero
from simwire_node.spec.simulator import EpisodeSpec
from simwire_node.spec.track import TRAINING_SEED

libero_envs()  # a node loads its simulator before it takes an episode

Loop = Callable[[LiteralEnv, int, int], None]
"""Given a new env, the seed and an episode's index, it does all that an evaluator does before that episode's reset."""


def as_openpi(spec: EpisodeSpec) -> Libero:
    return _build(spec, _seeded_once, _axis_angle)


def as_lerobot(spec: EpisodeSpec) -> Libero:
    return _build(spec, _seeded_for_each_episode, _axis_angle_in_float32)


def _build(spec: EpisodeSpec, loop: Loop, axis_angle: AxisAngle) -> Libero:
    with _own_draws():
        env = LiteralEnv(spec.task) if spec.literal else CachedEnv.of(spec.task)
    begin = partial(_begin_at_random, env, spec) if spec.seed == TRAINING_SEED else partial(_begin, env, spec, loop)
    return Libero(spec, env, begin, axis_angle)


def _begin(env: LiteralEnv, spec: EpisodeSpec, loop: Loop) -> list[float]:
    """Go to a saved initial state. Its index is the episode's goal."""
    with _own_draws():
        loop(env, spec.seed, spec.slot.episode)
        env.reset()
    index = spec.slot.episode % SAVED_STATES
    env.set_state(initial_states(spec.task)[index])
    return [float(index)]


def _begin_at_random(env: LiteralEnv, spec: EpisodeSpec) -> list[float]:
    """Leave the objects where a reset puts them, which is how the saved states were made. Their places are the goal."""
    with _own_draws():
        np.random.seed([spec.seed, spec.slot.episode])
        env.reset()
    env.set_state(env.env.sim.get_state().flatten())
    return [float(value) for body in env.env.obj_body_id.values() for value in env.data.xpos[body, :2]]


def _seeded_once(env: LiteralEnv, seed: int, episode: int) -> None:
    np.random.seed(seed)
    for _ in range(episode):
        env.skip_reset()


def _seeded_for_each_episode(env: LiteralEnv, seed: int, episode: int) -> None:
    """LeRobot resets once before it seeds. Earlier resets count only where they lengthen LIBERO's list of samplers."""
    if env.env.object_property_initializers:
        env.skip_reset()
        for earlier in range(episode):
            np.random.seed((seed + earlier) % 2**32)
            env.skip_reset()
    np.random.seed((seed + episode) % 2**32)


@contextmanager
def _own_draws() -> Iterator[None]:
    """The global generator starts from one state, where an evaluator leaves it unseeded, and is then put back."""
    before = np.random.get_state()
    np.random.seed(0)
    try:
        yield
    finally:
        np.random.set_state(before)


def _axis_angle(quaternion: NDArray[np.float64]) -> NDArray[Any]:
    """Of an (x, y, z, w) quaternion. The angle runs from 0 to 2π, since checkpoints were trained on that."""
    w = min(max(float(quaternion[3]), -1.0), 1.0)
    sine = math.sqrt(1.0 - w * w)
    return quaternion[:3] * 2.0 * math.acos(w) / sine if sine else np.zeros(3)


def _axis_angle_in_float32(quaternion: NDArray[np.float64]) -> NDArray[Any]:
    single = quaternion.astype(np.float32)
    w = np.clip(single[3:], -1, 1)
    sine = np.sqrt(1 - w * w)
    return single[:3] * (2 * np.arccos(w) / sine) if sine[0] else np.zeros(3)
