"""The parameter file: a JSON object whose values pass through the same checks as the flags of the same names."""

import difflib
import json
import re
from pathlib import Path
from typing import Any

import click

MAX_PARAMETER_BYTES = 1024 * 1024
_LISTS: dict[str, type[str] | type[int]] = {"tasks": str, "instances": int, "perturb": str, "cameras": str}


def load_parameters(context: click.Context, _option: click.Parameter, path: Path | None) -> None:
    if path is not None:
        context.default_map = as_flags(context, _read(path), str(path))


def as_flags(context: click.Context, parameters: dict[str, Any], source: str) -> dict[str, str]:
    """The values as they would be typed after their flags, each checked."""
    options = {option.name: option for option in context.command.params if option.name and option.expose_value}
    names = {name.rstrip("_"): name for name in options}
    defaults: dict[str, str | None] = {}
    for key, value in parameters.items():
        word = re.sub(r"[\s_-]+", "_", key.strip().lstrip("-")).lower().rstrip("_")
        if word not in names:
            nearest = difflib.get_close_matches(word[:80], names, n=1)
            advice = f"Did you mean {nearest[0]}?" if nearest else f"The keys are {', '.join(names)}."
            raise click.BadParameter(f"{source} has the unknown key {key[:80]!r}. {advice}")
        if (name := names[word]) in defaults:
            raise click.BadParameter(f"{source} sets {word} twice.")
        try:
            defaults[name] = _as_typed(name, value)
            options[name].type(defaults[name], options[name], context)
        except click.BadParameter as error:
            raise click.BadParameter(f"{name} in {source}: {error.message[:300]}") from None
    return {name: value for name, value in defaults.items() if value is not None}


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
    item_type = _LISTS.get(name)
    if item_type and isinstance(value, list) and all(isinstance(item, item_type) for item in value):
        return ",".join(map(str, value))
    if isinstance(value, (list, dict)) and name != "policy_args":
        raise click.BadParameter(
            "it must be one value"
            + {str: ", or a list of names.", int: ", or a list of numbers.", None: "."}[item_type]
        )
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
