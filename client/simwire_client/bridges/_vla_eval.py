"""A vla-eval model server: typed messages, each reply bearing the number of its request."""

import itertools
import time
from typing import Any

from simwire_bus.errors import UsageError
from simwire_bus.wire.messages import Array, Description
from simwire_client.bridges._address import Address
from simwire_client.bridges._arrays import text_keys
from simwire_client.bridges._dialect import Dialect, Request
from simwire_client.bridges._inputs import Inputs
from simwire_client.bridges._links import WebSocketLink
from simwire_client.bridges._settings import BridgeSettings, Name, read_settings

_PROTOCOL_VERSION = 1


class VlaEvalSettings(BridgeSettings, kw_only=True):
    stateless: bool = False
    image_key: Name | None = None
    state: tuple[Name, ...] | None = None


class VlaEval(Dialect[VlaEvalSettings]):
    advice = "The setting image_key names the image, and state is sent only on a track that has it."

    def __init__(self, address: Address, given: dict[str, Any], node: Description) -> None:
        settings = read_settings(VlaEvalSettings, given, address)
        super().__init__(WebSocketLink(address, settings), settings, settings.state, node)
        settings.image_key = settings.image_key or self.preprocess.camera
        if settings.image_key in settings.more_images:
            raise UsageError(f"two images have the key {settings.image_key!r}: see image_key and more_images")
        self._numbers = itertools.count(1)

    def greet(self) -> dict[str, Any]:
        hello = self._ask("hello", {"harness_version": "simwire", "protocol_version": _PROTOCOL_VERSION}, "hello")
        if (version := self._field(hello, "protocol_version")) != _PROTOCOL_VERSION:
            raise self.link.fault(f"speaks version {version} of vla-eval's protocol, and simwire {_PROTOCOL_VERSION}")
        return dict(hello)

    def begin(self, instruction: str, episode_index: int) -> None:
        """A policy is never told its task's name, so the instruction stands for it."""
        self._tell("episode_start", {"task": {"name": instruction, "episode_idx": episode_index}})

    def request(self, inputs: Inputs) -> Request:
        state = {"state": inputs.state} if inputs.state.size else {}
        images = {str(self.settings.image_key): inputs.image, **inputs.more_images}
        return {"images": images, "task_description": inputs.instruction, **state}

    def infer(self, request: Request) -> Array:
        return self._rows(self._field(self._ask("observation", request, "action"), "actions"))

    def end(self, feedback: dict[str, Any]) -> None:
        self._tell("episode_end", {"metrics": feedback})

    def _tell(self, kind: str, payload: dict[str, Any]) -> int:
        number = next(self._numbers)
        self.link.send({"type": kind, "payload": payload, "seq": number, "timestamp": time.time()}, text_keys)
        return number

    def _ask(self, kind: str, payload: dict[str, Any], answer: str) -> Any:
        """Skip replies to earlier requests, but not their errors: a failed episode_start is reported only here."""
        number = self._tell(kind, payload)
        while True:
            reply = self.link.receive()
            if self._field(reply, "type") == "error":
                raise self.link.refusal(self._field(reply, "payload", "error"))
            if reply["type"] == answer and self._field(reply, "seq") == number:
                return self._field(reply, "payload")
