"""The parameter file: a JSON object whose values pass through the same checks as the flags of the same names."""

import difflib
import json
import re
from pathlib import Path
from typing import Any

import click

MAX_PARAMETER_BYTES = 1024 * 1024


def load_parameters(context: click.Context, _option: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    options = {option.name: option for option in context.command.params if option.name and option.expose_value}
    defaults: dict[str, str | None] = {}
    for key, value in _read(path).items():
        name = re.sub(r"[\s_-]+", "_", key.strip().lstrip("-")).lower()
        if name not in options:
            nearest = difflib.get_close_matches(name[:80], options, n=1)
            advice = f"Did you mean {nearest[0]}?" if nearest else f"The keys are {', '.join(options)}."
            raise click.BadParameter(f"{path} has the unknown key {key[:80]!r}. {advice}")
        if name in defaults:
            raise click.BadParameter(f"{path} sets {name} twice.")
        try:
            defaults[name] = _as_typed(name, value)
            options[name].type(defaults[name], options[name], context)
        except click.BadParameter as error:
            raise click.BadParameter(f"{name} in {path}: {error.message[:300]}") from None
    context.default_map = {name: value for name, value in defaults.items() if value is not None}


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_PARAMETER_BYTES + 1)
    if len(data) > MAX_PARAMETER_BYTES:
        raise click.BadParameter(f"{path} is larger than the limit of {MAX_PARAMETER_BYTES} bytes.")
    try:
        parameters = json.loads(data, object_pairs_hook=_unique_keys)
    except UnicodeDecodeError:
        raise click.BadParameter(f"{path} is not Unicode text: save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(parameters, dict):
        raise click.BadParameter(f'{path} must hold one JSON object, such as {{"tasks": ["reach-v3"]}}.')
    return parameters


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise ValueError(f"the key {key[:80]!r} is there twice")
        fields[key] = value
    return fields


def _as_typed(name: str, value: Any) -> str | None:
    """The value as it would be typed after its flag, so that neither `true` nor 2.5 can pass for an integer."""
    if value is None or isinstance(value, str):
        return value
    if name == "tasks" and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ",".join(value)
    if isinstance(value, (list, dict)) and name != "policy_args":
        raise click.BadParameter("it must be one value" + (", or a list of names." if name == "tasks" else "."))
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
