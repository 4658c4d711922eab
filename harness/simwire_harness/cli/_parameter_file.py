"""Reading the parameter file: a JSON object of options."""

import json
from pathlib import Path

from simwire_bus.errors import UsageError

MAX_PARAMETER_BYTES = 1024 * 1024


def read_parameters(path: Path) -> dict[str, object]:
    with path.open("rb") as file:
        data = file.read(MAX_PARAMETER_BYTES + 1)
    if len(data) > MAX_PARAMETER_BYTES:
        raise UsageError(f"{path} is larger than the limit of {MAX_PARAMETER_BYTES} bytes.")
    try:
        parameters = json.loads(data, object_pairs_hook=_unique_keys)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not Unicode text: save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(parameters, dict):
        raise UsageError(f'{path} must hold one JSON object, such as {{"tasks": ["reach-v3"]}}.')
    return parameters


def _unique_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key {key[:80]!r} is there twice")
        fields[key] = value
    return fields
