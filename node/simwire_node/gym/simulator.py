"""A user's Gymnasium env as a `Simulator`, for one episode."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simwire_bus.errors import SimwireError
from simwire_bus.stored.env import RENDER_CAMERA
from simwire_node.gym._actions import own_action
from simwire_node.gym._env import WatchedEnv
from simwire_node.gym._observations import KeyPath, leaves_of, map_leaves, spelled
from simwire_node.spec.camera import Camera
from simwire_node.spec.env_family import EnvTask
from simwire_node.spec.simulator import EpisodeSpec, Simulator, Transition


class EnvSimulator(Simulator):
    """Each episode has an env of its own. `success` stays true from the first step that reports it."""

    def __init__(self, spec: EpisodeSpec) -> None:
        super().__init__(spec)
        task = cast(EnvTask, spec.task)
        self._described = task.env
        self._success_keys = task.success_keys
        self._is_filmed = any(not camera.width for camera in spec.cameras)
        overrides = {"max_episode_steps": task.horizon} | ({"render_mode": "rgb_array"} if self._is_filmed else {})
        self._env = WatchedEnv(task.env.id, task.arguments, spec.seed + spec.slot.episode, **overrides)
        self._space = self._env.env.action_space
        self._tree: Any = None
        self._leaves: dict[KeyPath, Any] = {}

    @property
    def observation(self) -> NDArray[np.float64]:  # type: ignore[override]
        return np.concatenate([[], *(np.ravel(self._leaves[leaf.path]) for leaf in self._described.state)])

    def reset(self) -> dict[str, Any]:
        self._take(self._env.reset())
        return {"seed": self.spec.seed + self.spec.slot.episode}

    def step(self, action: ArrayLike) -> Transition:
        answer = self._env.step(own_action(self._space, action))
        self._take(answer.observation)
        self.reward = answer.reward
        self.success = self.success or any(map(answer.tells_of_success, self._success_keys))
        return Transition(answer.reward, self.success, 1, answer.terminated, answer.truncated)

    def value_at(self, path: KeyPath) -> Any:
        return self._leaves[path]

    def snapshot(self, cameras: Sequence[Camera]) -> dict[str, Any]:
        if self._is_filmed:
            return {RENDER_CAMERA: self._env.render()}
        images = {leaf.name: self._leaves[leaf.path] for leaf in self._described.images}
        return {name: image if image.shape[2] == 3 else image.transpose(1, 2, 0) for name, image in images.items()}

    def raw_observation(self, images: Mapping[str, NDArray[Any]], state: Mapping[str, NDArray[Any]]) -> Any:
        shown = {leaf.path: state[leaf.name] for leaf in self._described.state}
        for leaf in self._described.images if images and not self._is_filmed else ():
            shown[leaf.path] = images[leaf.name] if leaf.shape[2] == 3 else images[leaf.name].transpose(2, 0, 1)

        def to_send(path: KeyPath, leaf: Any) -> Any:
            if not isinstance(leaf, np.ndarray):
                return leaf
            return shown[path] if path in shown else leaf.copy()

        return map_leaves(self._tree, to_send)

    def state_sha256(self) -> str:
        return observation_digest(self._leaves, [leaf.path for leaf in self._described.images], self.reward)

    def close(self) -> None:
        self._env.close()

    def _take(self, observation: Any) -> None:
        leaves = leaves_of(observation)
        for leaf in (*self._described.images, *self._described.state):
            if (shape := np.shape(leaves[leaf.path]) if leaf.path in leaves else None) != leaf.shape:
                found = "is missing" if shape is None else f"has the shape {shape}"
                raise SimwireError(f"{spelled(leaf.path)} {found}, and at first had the shape {leaf.shape}")
        self._tree, self._leaves = observation, leaves


def observation_digest(leaves: Mapping[KeyPath, Any], pictures: Sequence[KeyPath], reward: float) -> str:
    """Pictures count only if there is nothing else, since a GL driver may draw the same state in other pixels."""
    digest = hashlib.sha256(np.float64(reward).tobytes())
    for path in sorted([path for path in leaves if path not in pictures] or leaves, key=repr):
        leaf = leaves[path]
        digest.update(
            str(leaf).encode(errors="replace") if isinstance(leaf, str | None) else np.asarray(leaf).tobytes()
        )
    return digest.hexdigest()
