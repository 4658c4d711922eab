"""A vla-eval model server: typed messages, each reply bearing the number of its request."""

import itertools
import json
import time
from typing import Any

import msgspec
import numpy as np

from simwire_bus.errors import UsageError
from simwire_bus.wire.messages import Array, Description
from simwire_client.bridges._adapter import Request, ServerAdapter
from simwire_client.bridges._address import Address
from simwire_client.bridges._arrays import text_keys
from simwire_client.bridges._connections import WebSocketConnection
from simwire_client.bridges._inputs import Inputs, zeros
from simwire_client.bridges._settings import Index, Name, SettingsWithZeros, read_settings

_PROTOCOL_VERSION = 1
_IMAGE_FORMAT = "rgb_hwc_uint8"
_ANY_IMAGE = ("image", "images")
"""The names under which a server declares that it takes the first image, whatever its key."""
_GRIPPER_FORMATS = {"binary_close_positive": [-1, 1], "binary_close_negative": [1, -1], "binary_close_01": [0, 1]}
"""The values for open and for closed. Other formats do not say which end of their range is which."""


class Component(msgspec.Struct):
    """One part of an action or an observation, as a server declares it. `dims` is 0 if it states no length."""

    format: str = "raw"
    dims: int = 0
    range: tuple[float, float] | None = None


class Declaration(msgspec.Struct):
    """What a server's hello says that its model takes and gives."""

    observation_spec: dict[str, Component] = {}
    action_spec: dict[str, Component] = {}
    observation_params: dict[str, Any] = {}


class VlaEvalSettings(SettingsWithZeros, kw_only=True):
    stateless: bool = False
    image_key: Name | None = None
    state: tuple[Name, ...] | None = None
    state_key: Name = "state"
    on_request: bool = False
    """Whether further images and the state are sent only to a server whose `observation_params` ask for them."""
    axis_angle: Index | None = None
    """The first of the three values of the state that are a rotation."""


class VlaEval(ServerAdapter[VlaEvalSettings]):
    settings_advice = "The setting image_key names the image, and state is sent only on a track that has it."

    def __init__(self, address: Address, given: dict[str, Any], node: Description) -> None:
        settings = read_settings(VlaEvalSettings, given, address, node)
        super().__init__(WebSocketConnection(address, settings), settings, settings.state, node)
        settings.image_key = settings.image_key or self.preprocess.camera
        self._blank_images = {key: shape for key, shape in settings.zeros.items() if not isinstance(shape, int)}
        self._blank_vectors = {key: shape for key, shape in settings.zeros.items() if isinstance(shape, int)}
        self._image_keys = [settings.image_key, *settings.more_images, *self._blank_images]
        keys = [*self._image_keys, *self._blank_vectors, *([settings.state_key] if self.preprocess.state else [])]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise UsageError(f"two inputs have the key {repeated[0]!r}: see image_key, more_images, state and zeros")
        if settings.axis_angle is not None and 0 < self.preprocess.state_size < settings.axis_angle + 3:
            raise UsageError(f"axis_angle is {settings.axis_angle}, and the state has no three values from there on")
        self._numbers = itertools.count(1)
        self._asked: dict[str, Any] = {}

    def handshake(self) -> dict[str, Any]:
        hello = self._ask("hello", {"harness_version": "simwire", "protocol_version": _PROTOCOL_VERSION}, "hello")
        if (version := self._field(hello, "protocol_version")) != _PROTOCOL_VERSION:
            raise self.connection.error(
                f"speaks version {version} of vla-eval's protocol, and simwire {_PROTOCOL_VERSION}"
            )
        try:
            declared = msgspec.convert(hello, Declaration)
        except msgspec.ValidationError as error:
            raise self.connection.error(
                f"declared its inputs and actions in a form that cannot be read ({error})"
            ) from None
        self._asked = declared.observation_params
        seed = self._asked.get("env_seed", self._asked.get("seed"))
        self.wanted_seed = seed if self.settings.on_request and type(seed) is int else None
        self._check_images(declared)
        self._check_state(declared)
        self._check_actions(declared)
        return dict(hello)

    def begin(self, instruction: str, episode_index: int) -> None:
        """Send `episode_start`. A policy is never told its task's name, so the instruction stands for it."""
        self._send("episode_start", {"task": {"name": instruction, "episode_idx": episode_index}})

    def request(self, inputs: Inputs) -> Request:
        sends_state = inputs.state.size and self._sends("send_state")
        state = {self.settings.state_key: self._with_rotation_as_asked(inputs.state)} if sends_state else {}
        images = {str(self.settings.image_key): inputs.image}
        images |= inputs.more_images if self._sends("send_wrist_image") else {}
        images |= {key: zeros(shape) for key, shape in self._blank_images.items()}
        blanks = {key: zeros(length) for key, length in self._blank_vectors.items()}
        return {**blanks, "images": images, "task_description": inputs.instruction, **state}

    def infer(self, request: Request) -> Array:
        reply = self._ask("observation", request, "action")
        singular = isinstance(reply, dict) and "action" in reply and "actions" not in reply
        return self._rows(self._field(reply, "action" if singular else "actions"))

    def end(self, feedback: dict[str, Any]) -> None:
        self._send("episode_end", {"metrics": feedback})

    def _sends(self, parameter: str) -> bool:
        return not self.settings.on_request or bool(self._asked.get(parameter))

    def _with_rotation_as_asked(self, state: Array) -> Array:
        """The state with its rotation at float32's precision, and the short way round unless the server declines."""
        if (start := self.settings.axis_angle) is None:
            return state
        state, rotation = state.copy(), state[start : start + 3].astype(np.float64)
        if (angle := np.linalg.norm(rotation)) > np.pi and not self._asked.get("quat_no_antipodal"):
            rotation *= 1 - 2 * np.pi / angle
        state[start : start + 3] = rotation.astype(np.float32)
        return state

    def _check_images(self, declared: Declaration) -> None:
        """Refuse a server that wants an image which is not sent. Its model would use a black one, and say nothing."""
        wanted = [key for key, part in declared.observation_spec.items() if part.format == _IMAGE_FORMAT]
        if self.settings.on_request:  # such servers take the images in their order, whatever names they declare
            sent = len(self._image_keys) - len(self.settings.more_images) * (not self._sends("send_wrist_image"))
            if sent < len(wanted):
                self.warn(f"declares the images {wanted}, and is sent {sent}.")
            wanted = []
        if wanted and wanted[0] not in (*_ANY_IMAGE, *self._image_keys):
            raise UsageError(
                f"the model server at {self.connection.address} wants its first image under another key: "
                f'put "image_key": {json.dumps(wanted[0])} in --policy-args'
            )
        missing = [key for key in wanted[1:] if key not in self._image_keys]
        if not missing and len(self._image_keys) == 1 and declared.observation_params.get("send_wrist_image"):
            missing = ["wrist"]
        if missing:
            cameras = json.dumps(dict.fromkeys(missing, "CAMERA"))
            black = json.dumps({key: [*self.preprocess.image_size, 3] for key in missing})
            raise UsageError(
                f"the model server at {self.connection.address} wants the images {missing}, which are not sent. Choose "
                f'cameras with --cameras and name them, as in "more_images": {cameras}, or, if its model was trained '
                f'without them, send black ones, as in "zeros": {black}.'
            )

    def _check_state(self, declared: Declaration) -> None:
        """Refuse a server that wants a state which is not sent, unless the setting `"state": []` confirms that."""
        state = declared.observation_spec.get("state")
        wanted = state or (Component() if declared.observation_params.get("send_state") else None)
        wanted = wanted if self._sends("send_state") else None
        size, who = (
            self._blank_vectors.get(self.settings.state_key, self.preprocess.state_size),
            f"the model at {self.connection.address}",
        )
        if wanted and not size and self.settings.state != ():
            self.preprocess.require_state(who, 'put "state": [] in --policy-args if it was trained without any')
        if wanted and size and wanted.dims not in (0, size):
            raise UsageError(
                f"{who} wants a state of {wanted.dims} values ({wanted.format}), and is sent {size}. Choose the "
                'fields with the setting state, or put "state": [] in --policy-args if it was trained without any.'
            )
        known = ("state", "language", *self._blank_vectors)
        others = [k for k, part in declared.observation_spec.items() if k not in known and part.format != _IMAGE_FORMAT]
        asked = [name for name, on in declared.observation_params.items() if name.startswith("send_") and on]
        if others := others + [name for name in asked if name not in ("send_state", "send_wrist_image")]:
            self.warn(f"asks for {', '.join(others):.300}, which simwire cannot send.")

    def _check_actions(self, declared: Declaration) -> None:
        """Refuse a server whose actions mean something else than the track's."""
        action, who = self.node["action"], f"the model server at {self.connection.address}"
        absolute = any(part.format.startswith("absolute") for part in declared.action_spec.values())
        track_is_relative = set(action["absolute"]) <= {gripper["column"] for gripper in action["grippers"]}
        if track_is_relative and (absolute or declared.observation_params.get("absolute_action")):
            raise UsageError(
                f"{who} sends absolute positions, and the {self.node['track']} track takes changes of position: "
                "start the server with relative actions"
            )
        theirs = declared.action_spec.get("gripper")
        if theirs is None or self.settings.gripper:
            return
        ends = _GRIPPER_FORMATS.get(theirs.format)
        for gripper in action["grippers"]:
            ours = [gripper["open"], gripper["closed"]]
            if ends != ours if ends else theirs.range and sorted(theirs.range) != sorted(ours):
                low, high = theirs.range or ours
                example = ends or f"{[low, high]} or {[high, low]}"
                raise UsageError(
                    f"{who} declares its gripper as {theirs.format}, and the track's opens at {ours[0]:g} and closes "
                    f"at {ours[1]:g}. To convert it, give the values for open and for closed, as in "
                    f'"gripper": {example}.'
                )

    def _send(self, kind: str, payload: dict[str, Any]) -> int:
        number = next(self._numbers)
        self.connection.send({"type": kind, "payload": payload, "seq": number, "timestamp": time.time()}, text_keys)
        return number

    def _ask(self, kind: str, payload: dict[str, Any], answer: str) -> Any:
        """Send a request and return its reply. Earlier ones are skipped, but not their errors, as of episode_start."""
        number = self._send(kind, payload)
        while True:
            reply = self.connection.receive()
            if self._field(reply, "type") == "error":
                raise self.connection.reported_error(self._field(reply, "payload", "error"))
            if reply["type"] == answer and self._field(reply, "seq") == number:
                return self._field(reply, "payload")
