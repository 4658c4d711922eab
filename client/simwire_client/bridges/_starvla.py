"""StarVLA's policy server, with the image and the sampling options of StarVLA's own evaluators."""

from collections.abc import Sequence
from typing import Any

from simwire_bus.errors import UsageError
from simwire_bus.wire.messages import Array, Description
from simwire_client.bridges._adapter import Request, ServerAdapter
from simwire_client.bridges._address import Address
from simwire_client.bridges._arrays import binary_keys
from simwire_client.bridges._connections import WebSocketConnection
from simwire_client.bridges._inputs import Inputs
from simwire_client.bridges._settings import BridgeSettings, Count, Name, Size, read_settings

STARVLA_IMAGE_SIZE = 224


class StarVlaSettings(BridgeSettings, kw_only=True):
    size: Size | None = STARVLA_IMAGE_SIZE
    in_flight: Count | None = 1
    unnorm_key: Name | None = None
    do_sample: bool = False
    use_ddim: bool = True
    num_ddim_steps: Count = 10


class StarVla(ServerAdapter[StarVlaSettings]):
    settings_advice = "The checkpoint must take one image, or those of more_images after it, and no state."

    def __init__(self, address: Address, given: dict[str, Any], node: Description) -> None:
        settings = read_settings(StarVlaSettings, given, address, node)
        super().__init__(WebSocketConnection(address, settings), settings, (), node)

    def handshake(self) -> dict[str, Any]:
        metadata = self.connection.receive()
        chunk_size = metadata.get("action_chunk_size") if isinstance(metadata, dict) else None
        if type(chunk_size) is not int or chunk_size < 1:
            raise self.connection.error(
                "gave no action_chunk_size in its metadata. Either it is not StarVLA's server, "
                "or it is an older one that leaves actions normalised: update StarVLA."
            )
        self.settings.actions_per_call = self.settings.actions_per_call or chunk_size
        self._check_unnorm_key(metadata.get("available_unnorm_keys") or [], metadata.get("default_unnorm_key"))
        self._compare_size(metadata.get("training_obs_image_size"))
        return dict(metadata)

    def request(self, inputs: Inputs) -> Request:
        options = ("unnorm_key", "do_sample", "use_ddim", "num_ddim_steps")
        examples = [{"image": [inputs.image, *inputs.more_images.values()], "lang": inputs.instruction}]
        return {"examples": examples, **{name: getattr(self.settings, name) for name in options}}

    def infer(self, request: Request) -> Array:
        return self.infer_batch([request])[0]

    def infer_batch(self, requests: Sequence[Request]) -> list[Array]:
        examples = [example for request in requests for example in request["examples"]]
        self.connection.send({**requests[0], "examples": examples}, binary_keys)
        reply = self.connection.receive()
        if isinstance(reply, dict) and reply.get("ok") is False:
            raise self.connection.reported_error(self._field(reply, "error", "message"))
        return self._chunks(self._field(reply, "data", "actions"), len(requests))

    def _compare_size(self, trained: object) -> None:
        """Warn of another image size than the model was trained on. It is no error: some models resize it."""
        sent = list(self.preprocess.image_size)
        if isinstance(trained, list) and len(trained) == len(sent) and trained != sent:
            self.warn(
                f"was trained on images of height and width {trained}, and is sent {sent}. "
                f'To match it, put "size": {trained} in --policy-args.'
            )

    def _check_unnorm_key(self, available: list[str], default: str | None) -> None:
        key = self.settings.unnorm_key or default
        if available and key not in available and (key or len(available) > 1):
            raise UsageError(
                f"set unnorm_key to one of {available}, the datasets whose action statistics "
                f"{self.connection.address} has" + (f", not {key!r}" if key else "")
            )
