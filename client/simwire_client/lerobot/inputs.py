"""From a track's observations to the inputs that a LeRobot checkpoint reads, under LeRobot's names."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from simwire_bus.errors import UsageError
from simwire_bus.wire.messages import Array, Description

_STATE = "observation.state"
_OWN_STATE, _ENV_STATE = "agent_pos", "environment_state"


class Wanted(NamedTuple):
    """What a checkpoint reads: its cameras, and the length of each other input."""

    cameras: Sequence[str]
    lengths: Mapping[str, int]


class CheckpointInputs:
    """Names a track's cameras and state for a checkpoint. Building one refuses a checkpoint that does not fit.

    `rename_map` is LeRobot's, from these names to the checkpoint's. An input that it maps to None is withheld.
    """

    def __init__(self, node: Description, wanted: Wanted, rename_map: Mapping[str, str | None]) -> None:
        self._track, self._contract, self._renames = node["track"], node["observation"], rename_map
        shown = self._contract["cameras"] if self._contract["images"] == "always" else {}
        usual = node["bridge_presets"]["settings"].get("lerobot", {}).get("cameras", {})
        self._cameras: dict[str, str] = {}
        """The track's camera under each key."""
        for camera in shown:
            keys = [usual.get(camera), "observation.image" if len(shown) == 1 else None, f"observation.images.{camera}"]
            known = [key for key in keys if key and (key in rename_map or key in wanted.cameras)]
            if rename_map.get(key := (known or list(filter(None, keys)))[0], key) is not None:
                self._cameras[key] = camera
        fields = self._state_fields(wanted)
        self._states = {key: names for key, names in fields.items() if self._renamed(key) is not None}
        given = [self._renamed(key) for key in self._cameras]
        self.absent_cameras = [name for name in wanted.cameras if name not in given]
        """Those that the checkpoint declares and is not given. Whether it can do without them, only its model knows."""
        self._check_cameras(wanted)
        self._check_states(wanted)

    @property
    def keys(self) -> list[str]:
        """Of a batch, before LeRobot renames them."""
        return [*self._cameras, *self._states]

    @property
    def sources(self) -> dict[str | None, str]:
        """What each of the checkpoint's names is given."""
        sources = {**self._cameras, **{key: "+".join(names) for key, names in self._states.items()}}
        return {self._renamed(key): source for key, source in sources.items()}

    def batch(self, observations: Sequence[Mapping[str, Any]]) -> dict[str, Array]:
        """Images as (B, H, W, 3) uint8, and the rest as (B, N) float32."""
        batch = {key: np.stack([seen["images"][name] for seen in observations]) for key, name in self._cameras.items()}
        for key, names in self._states.items():
            rows = [np.concatenate([np.ravel(seen["state"][name]) for name in names]) for seen in observations]
            batch[key] = np.array(rows, np.float32)
        return batch

    def blank_observation(self) -> dict[str, Any]:
        """An observation of the track's shapes that shows nothing."""
        sizes = {name: (camera["height"], camera["width"], 3) for name, camera in self._contract["cameras"].items()}
        return {
            "images": {name: np.zeros(size, np.uint8) for name, size in sizes.items()},
            "state": {name: np.zeros(shape) for name, shape in self._contract["state"].items() if -1 not in shape},
        }

    def _renamed(self, key: str) -> str | None:
        return self._renames.get(key, key)

    def _state_fields(self, wanted: Wanted) -> dict[str, list[str]]:
        """The fields under each key. The state is all of them, as the export joins them, if it has their length."""
        fixed = [name for name, shape in self._contract["state"].items() if -1 not in shape]
        own = [_OWN_STATE] if _OWN_STATE in fixed else [name for name in fixed if name != _ENV_STATE]
        if wanted.lengths.get(_STATE) == sum(math.prod(self._contract["state"][name]) for name in fixed):
            own = fixed
        return {f"observation.{name}": [name] for name in fixed if name != _OWN_STATE} | ({_STATE: own} if own else {})

    def _check_cameras(self, wanted: Wanted) -> None:
        """A model that masks a missing camera says nothing, so one that is only misnamed must be noticed here."""
        if not self.absent_cameras:
            return
        if unread := [key for key in self._cameras if self._renamed(key) not in wanted.cameras]:
            renames = {key: name for key, name in self._renames.items() if key in self.keys or name is None}
            renames |= dict(zip(unread, self.absent_cameras, strict=False))
            raise UsageError(
                f"the checkpoint reads the cameras {list(wanted.cameras)}, and the {self._track} track gives "
                f"{list(self._cameras)}. Say which is which in --policy-args, as in "
                f'"rename_map": {json.dumps(renames)}, or map a camera to null to withhold it.'
            )
        if not self._cameras:
            raise UsageError(
                f"the checkpoint reads the cameras {list(wanted.cameras)}, and this run shows no image at each step. "
                "Use a track with cameras, or give --env-args that make the env show pixels."
            )

    def _check_states(self, wanted: Wanted) -> None:
        shapes = self._contract["state"]
        lengths = {key: sum(math.prod(shapes[name]) for name in names) for key, names in self._states.items()}
        given = {self._renamed(key): length for key, length in lengths.items()}
        for name, length in wanted.lengths.items():
            if given.get(name) != length:
                raise UsageError(
                    f"the checkpoint reads {length} values as {name}, and the {self._track} track gives "
                    f"{json.dumps(lengths) if lengths else 'no state'}. Use the track or the env that it was trained "
                    'for, such as --track lerobot on Meta-World, or rename an input with "rename_map" in --policy-args.'
                )
