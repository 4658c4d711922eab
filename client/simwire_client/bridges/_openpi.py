"""openpi's policy server. A request is a bare map, whose keys depend on the checkpoint."""

from typing import Any

from simwire_bus.errors import UsageError
from simwire_bus.wire.messages import Array, Description
from simwire_client.bridges._adapter import Request, ServerAdapter
from simwire_client.bridges._address import Address
from simwire_client.bridges._arrays import binary_keys
from simwire_client.bridges._connections import WebSocketConnection
from simwire_client.bridges._inputs import Inputs, zeros
from simwire_client.bridges._settings import Count, Name, Resize, SettingsWithZeros, Size, read_settings


class OpenPiSettings(SettingsWithZeros, kw_only=True):
    size: Size | None = 224
    resize: Resize = "pillow-bilinear-pad"
    actions_per_call: Count | None = 5
    in_flight: Count | None = 1
    image_key: Name = "observation/image"
    prompt_key: Name = "prompt"
    state_key: Name | None = None
    state: tuple[Name, ...] | None = None


class OpenPi(ServerAdapter[OpenPiSettings]):
    settings_advice = (
        "The settings image_key, more_images, state_key, prompt_key and zeros must give the checkpoint's keys."
    )

    def __init__(self, address: Address, given: dict[str, Any], node: Description) -> None:
        settings = read_settings(OpenPiSettings, given, address, node)
        super().__init__(WebSocketConnection(address, settings), settings, settings.state, node)
        if settings.state_key:
            instead = f'put "zeros": {{"{settings.state_key}": 4}} in its place, with the length that the model takes'
            self.preprocess.require_state("state_key", instead)
        elif self.preprocess.state:
            settings.state_key = "observation/state"
        keys = [settings.image_key, settings.prompt_key, settings.state_key, *settings.more_images, *settings.zeros]
        if repeated := [key for key in keys if keys.count(key) > 1]:
            raise UsageError(
                f"two inputs have the key {repeated[0]!r}: see image_key, more_images, prompt_key, state_key and zeros"
            )

    def handshake(self) -> dict[str, Any]:
        metadata = self.connection.receive()
        if not isinstance(metadata, dict):
            raise self.connection.error(f"sent a {type(metadata).__name__} where openpi's map of metadata was expected")
        return metadata

    def request(self, inputs: Inputs) -> Request:
        settings = self.settings
        state = {settings.state_key: inputs.state} if settings.state_key else {}
        blanks = {key: zeros(shape) for key, shape in settings.zeros.items()}
        images = {settings.image_key: inputs.image, **inputs.more_images}
        return {**images, settings.prompt_key: inputs.instruction, **state, **blanks}

    def infer(self, request: Request) -> Array:
        self.connection.send(request, binary_keys)
        return self._rows(self._field(self.connection.receive(), "actions"))
