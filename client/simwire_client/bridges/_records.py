"""What a bridge writes down: the provider text that the evidence keeps, and the requests that `save_inputs` keeps."""

import hashlib
import json
import math
import re
import secrets
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
from PIL import Image

from simwire_bus.errors import SimwireError, UsageError
from simwire_bus.stored.files import check_writable, user_path
from simwire_bus.wire.limits import MAX_TEXT_LENGTH
from simwire_bus.wire.messages import Array
from simwire_client.bridges._dialect import Dialect, Request
from simwire_client.bridges._inputs import RESIZER_VERSIONS
from simwire_client.bridges._settings import OPERATIONAL

FORMAT_VERSION = 1


def provider_text(server: Dialect[Any], metadata: dict[str, Any]) -> str:
    """JSON that fits the node's limit. Metadata that would not fit is cut, and its whole is hashed."""
    settings = msgspec.to_builtins(server.settings)
    if "state" in settings:
        settings["state"] = list(server.preprocess.state)
    if not settings["more_images"]:  # so that a run with one image states the model as earlier releases did
        del settings["more_images"]
    record = {
        "format_version": FORMAT_VERSION,
        "server": str(server.link.address),
        "frame": server.preprocess.frame,
        "settings": {name: value for name, value in settings.items() if name not in OPERATIONAL},
        "resizers": RESIZER_VERSIONS,
    }
    plain = _plain(metadata, np.ndarray.tolist)
    text = json.dumps({**record, "metadata": plain})
    if len(text) <= MAX_TEXT_LENGTH:
        return text
    record["metadata_sha256"] = hashlib.sha256(metadata_text(metadata).encode()).hexdigest()
    room, kept = MAX_TEXT_LENGTH - len(json.dumps({**record, "metadata": {}})), {}
    for key in sorted(plain, key=lambda key: len(json.dumps(plain[key]))):
        room -= len(json.dumps({key: plain[key]}))
        if room >= 0:
            kept[key] = plain[key]
    return json.dumps({**record, "metadata": kept})


def metadata_text(metadata: dict[str, Any]) -> str:
    return json.dumps(_plain(metadata, np.ndarray.tolist), sort_keys=True)


def outline(request: Request) -> str:
    """A request on one line, with each array's dtype and shape in place of its values."""
    return json.dumps(_plain(request, lambda array: f"{array.dtype}{list(array.shape)}"))


class InputSaver:
    """Keeps the first `calls` requests of each episode, or all for None. Several workers may share the folder."""

    def __init__(self, root: str, calls: int | None) -> None:
        self._root = user_path(root)
        self._calls = math.inf if calls is None else calls
        self._folder = self._root
        self._saved = 0
        try:
            self._root.mkdir(parents=True, exist_ok=True)
            check_writable(self._root)
        except OSError as error:
            raise UsageError(f"save_inputs must be a folder that can be written: {error}") from None

    def begin(self, instruction: str, episode_index: int) -> None:
        words = "-".join(re.findall("[a-z0-9]+", instruction.lower()))[:60]
        self._folder = self._root / f"{words}-{episode_index}-{secrets.token_hex(4)}"
        self._saved = 0

    def save(self, request: Request, step: int, provider: str) -> None:
        if self._saved >= self._calls:
            return
        self._saved += 1
        images: dict[str, Array] = {}

        def describe(array: Array) -> dict[str, Any]:
            header = {"dtype": array.dtype.name, "shape": list(array.shape)}
            if array.dtype != np.uint8:
                return {**header, "values": array.tolist()}
            frames = array.reshape(-1, *array.shape[-3:])
            named = {f"step-{step:04}-{number}.png": frame for number, frame in enumerate(frames, len(images))}
            images.update(named)
            return {**header, "files": list(named)}

        fields = _plain(request, describe)
        record = {"format_version": FORMAT_VERSION, "step": step, "request": fields, "provider": json.loads(provider)}
        try:
            self._folder.mkdir(exist_ok=True)
            for name, image in images.items():
                Image.fromarray(image).save(self._folder / name, compress_level=1)
            (self._folder / f"step-{step:04}.json").write_text(json.dumps(record, indent=2) + "\n")
        except OSError as error:
            raise SimwireError(f"cannot save the model's inputs in {self._folder}: {error}") from None


def _plain(value: Any, describe: Callable[[Array], Any]) -> Any:
    """`value` in JSON's types, with arrays as `describe` gives them."""
    if isinstance(value, np.ndarray):
        return _plain(describe(value), describe)
    if isinstance(value, dict):
        return {str(key): _plain(item, describe) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item, describe) for item in value]
    is_json = value is None or isinstance(value, (str, int)) or (isinstance(value, float) and math.isfinite(value))
    return value if is_json else repr(value)
