"""The provider text: a bridge's server, settings and warnings as JSON, which each episode's record keeps."""

import hashlib
import json
import math
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from simwire_bus.wire.limits import MAX_TEXT_LENGTH
from simwire_bus.wire.messages import Array
from simwire_client.bridges._adapter import Request, ServerAdapter
from simwire_client.bridges._inputs import RESIZER_VERSIONS
from simwire_client.bridges._settings import UNRECORDED_SETTINGS

FORMAT_VERSION = 1


def provider_text(server: ServerAdapter[Any], metadata: dict[str, Any]) -> str:
    """The provider text, within the node's limit. Metadata that would not fit is cut, and its whole is hashed."""
    settings = msgspec.to_builtins(server.settings)
    if "state" in settings:
        settings["state"] = list(server.preprocess.state)
    if not settings["more_images"]:  # so that a run with one image states the model as earlier releases did
        del settings["more_images"]
    record = {
        "format_version": FORMAT_VERSION,
        "server": str(server.connection.address),
        "frame": server.preprocess.frame,
        "settings": {name: value for name, value in settings.items() if name not in UNRECORDED_SETTINGS},
        "resizers": RESIZER_VERSIONS,
        "warnings": server.warnings,
        **({} if server.wanted_seed is None else {"wanted_seed": server.wanted_seed}),
    }
    plain = as_json_types(metadata, np.ndarray.tolist)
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
    return json.dumps(as_json_types(metadata, np.ndarray.tolist), sort_keys=True)


def request_outline(request: Request) -> str:
    """A request on one line, with each array's dtype and shape in place of its values."""
    return json.dumps(as_json_types(request, lambda array: f"{array.dtype}{list(array.shape)}"))


def as_json_types(value: Any, describe: Callable[[Array], Any]) -> Any:
    """`value` in JSON's types, with arrays as `describe` gives them."""
    if isinstance(value, np.ndarray):
        return as_json_types(describe(value), describe)
    if isinstance(value, dict):
        return {str(key): as_json_types(item, describe) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json_types(item, describe) for item in value]
    is_json = value is None or isinstance(value, (str, int)) or (isinstance(value, float) and math.isfinite(value))
    return value if is_json else repr(value)
