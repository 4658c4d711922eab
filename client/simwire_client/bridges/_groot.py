"""Isaac GR00T's policy server, N1.5 to N1.7. Its modality configuration says what a request must hold.

StarVLA has a server that takes N1.6's requests, and gives a summary of its own in place of that configuration.
"""

import json
import os
from collections.abc import Sequence
from copy import copy
from itertools import accumulate, pairwise
from typing import Any, Literal

import msgspec
import numpy as np

from simwire_bus.errors import UsageError
from simwire_bus.wire.messages import Array, Description
from simwire_client.bridges._adapter import Request, ServerAdapter
from simwire_client.bridges._address import GROOT_TOKEN_VARIABLE, Address
from simwire_client.bridges._arrays import msgpack_numpy_map, npy_file
from simwire_client.bridges._connections import ZmqConnection
from simwire_client.bridges._inputs import Inputs, zeros
from simwire_client.bridges._settings import Index, Name, SettingsWithZeros, preset, read_settings
from simwire_client.bridges._starvla import STARVLA_IMAGE_SIZE

Version = Literal["auto", "n1.5", "n1.6", "n1.7"]
_STARVLA_LANGUAGE_KEY = "annotation.human.task_description"


class GrootSettings(SettingsWithZeros, kw_only=True):
    """The settings of a `groot://` bridge."""

    stateless: bool = False
    version: Version = "auto"
    flat_keys: bool = False
    state: tuple[Name, ...] | None = None
    state_slices: dict[Name, tuple[Index, Index]] = msgspec.field(default_factory=dict)


class Modality(msgspec.Struct):
    """The keys of video, state, action or language. `delta_indices` are steps, counted from the present one."""

    delta_indices: list[int]
    modality_keys: list[str]


class StarVlaSummary(msgspec.Struct):
    """What StarVLA's server gives in place of a modality configuration.

    Keys have their modality in front, and a key with no length has one value. No video or language key is named.
    """

    action_keys: list[str]
    state_keys: list[str]
    state_key_dims: dict[str, int]


class Groot(ServerAdapter[GrootSettings]):
    """The adapter for `groot://`. Settings name an input as `video.KEY` or `state.KEY`, in every form of request."""

    settings_advice = "The setting flat_keys must be true if the server has the simulation wrapper, and else false."

    def __init__(self, address: Address, given: dict[str, Any], node: Description) -> None:
        settings = read_settings(GrootSettings, given, address, node)
        super().__init__(ZmqConnection(address, settings), settings, settings.state, node)
        self._token = os.environ.get(GROOT_TOKEN_VARIABLE, "").strip()
        self._modalities: dict[str, Modality] = {}
        self._history: dict[int, dict[int, Inputs]] = {}
        """What each env has seen, by step."""
        self._first_step: dict[int, int] = {}
        """The first step that each env was shown. It is not 0 in an episode that is continued."""
        self._given = set(given)

    def handshake(self) -> dict[str, Any]:
        reply = self._call("get_modality_config")
        if isinstance(reply, dict) and "action_keys" in reply:
            metadata = reply
            self._read_summary(reply)
        else:
            self._read_modalities(reply)
            metadata = {name: self._field(packed, "as_json") for name, packed in reply.items()}
        if self.settings.version == "n1.5" and "stateless" not in self._given:
            self.settings.stateless = True  # it has no reset, and so can have no memory
        self._check_keys()
        self._check_state()
        self._check_history()
        return metadata

    def probe(self) -> None:
        self._call("get_modality_config")

    def clear_history(self, env: int) -> None:
        self._history.pop(env, None)

    def begin(self, instruction: str, episode_index: int) -> None:
        if self.settings.version != "n1.5":
            self._call("reset", {"options": None})

    def request(self, inputs: Inputs) -> Request:
        reach = min(self._offsets("video") + self._offsets("state"))
        earlier = self._history.get(inputs.env, {})
        if not earlier:
            self._first_step[inputs.env] = inputs.step
        oldest = max((step for step in earlier if step <= inputs.step + reach), default=0)
        history = {step: seen for step, seen in earlier.items() if step >= oldest}
        self._history[inputs.env] = history | {inputs.step: inputs}
        arrays = {key: self._batch(key, inputs) for key in self._keys("video") + self._keys("state")}
        prompts = self._modalities.get("language", Modality([], [])).modality_keys
        if self.settings.flat_keys:
            return {**arrays, **{key: [inputs.instruction] for key in prompts}}
        nested: Request = {"video": {}, "state": {}, "language": {key: [[inputs.instruction]] for key in prompts}}
        for key, array in arrays.items():
            modality, name = key.split(".", 1)
            nested[modality][name] = array
        return nested

    def infer(self, request: Request) -> Array:
        return self.infer_batch([request])[0]

    def infer_batch(self, requests: Sequence[Request]) -> list[Array]:
        request = _concatenated(requests)
        if self.settings.version == "n1.5":
            reply = self._call("get_action", request)
        else:
            reply = self._call("get_action", {"observation": request, "options": None})
            reply = reply[0] if isinstance(reply, list) and reply else reply
        keys = [key if self.settings.flat_keys else key.removeprefix("action.") for key in self._keys("action")]
        parts = [self._chunks(self._field(reply, key), len(requests)) for key in keys]
        if len(set(lengths := [len(part[0]) for part in parts])) > 1:
            raise self.connection.error(f"sent {keys} with unequal numbers of steps: {lengths}")
        self._check_gripper([key for key, part in zip(keys, parts, strict=True) for _ in range(part[0].shape[1])])
        return [np.hstack(columns) for columns in zip(*parts, strict=True)]

    def _call(self, endpoint: str, data: dict[str, Any] | None = None) -> Any:
        message = {"endpoint": endpoint, "data": data, "api_token": self._token}
        encoding = msgpack_numpy_map if self.settings.version == "n1.7" else npy_file
        self.connection.send({key: value for key, value in message.items() if value}, encoding)
        reply = self.connection.receive()
        if isinstance(reply, dict) and "error" in reply:
            error = str(reply["error"])
            if error.startswith("Unauthorized"):
                raise UsageError(f"{self.connection.address} refused the API token: set it in {GROOT_TOKEN_VARIABLE}")
            raise self.connection.reported_error(error)
        return reply

    def _read_modalities(self, reply: Any) -> None:
        """Read a modality configuration. Each release wraps it differently, which tells the form of its requests."""
        in_text = isinstance(self._field(reply, "action", "as_json"), str)
        if self.settings.version == "auto":
            self.settings.version = "n1.5" if in_text else "n1.7" if "__ModalityConfig__" in reply["action"] else "n1.6"
        self._take_preset(self.settings.version)
        self.settings.flat_keys |= self.settings.version == "n1.5"
        read: Any = msgspec.json.decode if in_text else msgspec.convert
        try:
            self._modalities = {name: read(self._field(reply, name, "as_json"), type=Modality) for name in reply}
        except msgspec.DecodeError as error:
            raise self.connection.error(f"sent a modality configuration that cannot be read ({error})") from None

    def _read_summary(self, reply: dict[str, Any]) -> None:
        """Read StarVLA's summary. It lists state keys even if it uses none, so only a request shows what it needs."""
        try:
            summary = msgspec.convert(reply, StarVlaSummary)
        except msgspec.ValidationError as error:
            raise self.connection.error(f"sent a modality configuration that cannot be read ({error})") from None
        self._take_preset("starvla")
        settings, sends_state = self.settings, bool(self.preprocess.state)
        settings.version = "n1.6" if settings.version == "auto" else settings.version
        state = [key for key in summary.state_keys if sends_state or key in settings.zeros]
        video = ["image", *settings.more_images]
        keys = {"video": video, "state": state, "action": summary.action_keys, "language": [_STARVLA_LANGUAGE_KEY]}
        self._modalities = {name: Modality([0], [key.removeprefix(f"{name}.") for key in keys[name]]) for name in keys}
        lengths = {key: summary.state_key_dims.get(key, 1) for key in self._keys_left_to_track("state")}
        if sum(lengths.values()) == self.preprocess.state_size and not settings.state_slices:
            settings.state_slices = dict(zip(lengths, pairwise(accumulate(lengths.values(), initial=0)), strict=True))
        self.settings_advice = "" if sends_state else f"If it needs state, {self.preprocess.why_no_state}. "
        self.settings_advice += "For a checkpoint that was trained without state, start the server with --no_state."
        if not self._given & {"crop", "size"}:
            usual = {"crop": None, "size": STARVLA_IMAGE_SIZE} | preset(self.node, "starvla")
            self.warn(
                "is StarVLA's, and is sent the whole frame. For the image that starvla:// sends, put "
                f'"crop": {json.dumps(usual["crop"])}, "size": {json.dumps(usual["size"])} in --policy-args, or '
                '"crop": null alone to confirm the whole frame.'
            )

    def _take_preset(self, kind: str) -> None:
        """Apply the family's defaults for this kind of server, which only its reply reveals."""
        for name, value in preset(self.node, f"groot-{kind}").items():
            if name not in self._given:
                setattr(self.settings, name, copy(value))

    def _keys(self, modality: str) -> list[str]:
        """A modality's keys, with the modality in front. Only N1.5 lists them so itself."""
        names = self._modalities[modality].modality_keys if modality in self._modalities else []
        return [name if self.settings.version == "n1.5" else f"{modality}.{name}" for name in names]

    def _offsets(self, modality: str) -> list[int]:
        return (self._modalities[modality].delta_indices if self._keys(modality) else []) or [0]

    def _keys_left_to_track(self, modality: str) -> list[str]:
        return [key for key in self._keys(modality) if key not in {**self.settings.zeros, **self.settings.more_images}]

    def _check_keys(self) -> None:
        if not self._keys("action"):
            raise self.connection.error("names no action key in its modality configuration")
        state, video = self._keys("state"), self._keys("video")
        unblanked = [key for key in video if key not in self.settings.zeros]
        allowed = {"zeros": video + state, "more_images": unblanked, "state_slices": self._keys_left_to_track("state")}
        for setting, known in allowed.items():
            if unknown := [key for key in getattr(self.settings, setting) if key not in known]:
                raise UsageError(
                    f"{setting} names {unknown}, and for {self.connection.address} it can name only {known}"
                )
        if len(self._keys_left_to_track("video")) != 1:
            others = json.dumps({key: [*self.preprocess.image_size, 3] for key in video[1:]})
            cameras = json.dumps(dict.fromkeys(video[1:], "CAMERA"))
            raise UsageError(
                f"{self.connection.address} wants the images {video}, and exactly one must be left for the first "
                f'camera. Give the others cameras, as in "more_images": {cameras}, or make them black, as in '
                f'"zeros": {others}.'
            )

    def _check_state(self) -> None:
        keys, size, settings = self._keys_left_to_track("state"), self.preprocess.state_size, self.settings
        if keys:
            instead = f'send zeros of the lengths that it takes, as in "zeros": {json.dumps(dict.fromkeys(keys, 4))}'
            self.preprocess.require_state(f"the model at {self.connection.address}", instead)
        if len(keys) == 1:
            settings.state_slices.setdefault(keys[0], (0, size))
        for key in keys:
            start, stop = settings.state_slices.get(key, (0, 0))
            if not start < stop <= size:
                raise UsageError(
                    f"{self.connection.address} wants the state as {keys}. Give {key} its part of the track's "
                    f'{size} values as [start, stop], as in "state_slices": {{"{key}": [0, {size}]}}.'
                )

    def _check_gripper(self, keys: list[str]) -> None:
        """Refuse a reply whose gripper lies where the track has another command. `keys` has each column's key."""
        action = self.node["action"]
        ours = sorted(action["columns"].index(gripper["column"]) for gripper in action["grippers"])
        theirs = [column for column, key in enumerate(keys) if "grip" in key.lower()]
        if ours and theirs and ours != theirs and len(keys) == action["size"] and not self.settings.action_columns:
            raise UsageError(
                f"the model server at {self.connection.address} sends the columns {keys}, and the track takes "
                f"{action['columns']}: set action_columns to the column that holds each of those, counted from 0"
            )

    def _check_history(self) -> None:
        """Refuse a model that looks back to steps at which the bridge is not called, and which it so never sees."""
        limits = (len(self._offsets("action")), self.settings.actions_per_call, self.node["limits"]["replan_interval"])
        stride = min(limit for limit in limits if limit)
        offsets = sorted({*self._offsets("video"), *self._offsets("state")})
        if offsets[-1] > 0:
            raise UsageError(
                f"the model at {self.connection.address} wants the observations of future steps: {offsets}"
            )
        if any(offset % stride for offset in offsets):
            raise UsageError(
                f"the model at {self.connection.address} wants the observations of steps {offsets} from now, and is "
                f"called every {stride} steps: set actions_per_call to a number that divides them all, such as 1"
            )

    def _batch(self, key: str, now: Inputs) -> Array:
        """One input with the axes (batch, time) in front. The first observation stands for times before it."""
        offsets = self._offsets(key.partition(".")[0])
        steps = [max(now.step + offset, self._first_step[now.env]) for offset in offsets]
        if now.delayed:  # the controls that pass meanwhile are never shown, so the latest that was stands for them
            steps = [max(seen for seen in self._history[now.env] if seen <= step) for step in steps]
        return np.stack([self._value(key, now.env, step) for step in steps])[np.newaxis]

    def _value(self, key: str, env: int, step: int) -> Array:
        if key in self.settings.zeros:
            return zeros(self.settings.zeros[key])
        if step not in self._history[env]:
            raise self.connection.error(f"wants the observation of step {step}, which its own chunks stepped over")
        seen = self._history[env][step]
        if key.startswith("state."):
            return seen.state[slice(*self.settings.state_slices[key])]
        return seen.more_images.get(key, seen.image)


def _concatenated(values: Sequence[Any]) -> Any:
    """Requests as one. Every array and list in a request has the batch as its first axis."""
    if isinstance(values[0], dict):
        return {key: _concatenated([value[key] for value in values]) for key in values[0]}
    return [item for value in values for item in value] if isinstance(values[0], list) else np.concatenate(values)
