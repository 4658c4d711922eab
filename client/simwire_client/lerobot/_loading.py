"""Finding a LeRobot checkpoint, and loading its config, its processors and its model as `lerobot-eval` does."""

import dataclasses
import difflib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from lerobot.configs import FeatureType, PreTrainedConfig
from lerobot.policies import make_policy, make_pre_post_processors
from safetensors import safe_open

from simwire_bus.errors import SimwireError, UsageError, explain
from simwire_client.lerobot.inputs import Wanted

_WEIGHTS = "model.safetensors"
_COMPARED_TENSORS = 16


def pinned_revision(checkpoint: str, revision: str | None) -> str | None:
    """The commit that a Hub name stands for now, so that all its files are of one. None for a folder."""
    if Path(checkpoint).is_dir():
        return None
    try:
        return Path(hf_hub_download(checkpoint, "config.json", revision=revision)).parent.name
    except Exception as error:  # the Hub's client raises the errors of whatever library it uses for HTTP
        raise UsageError(
            f"{checkpoint} is no folder, and no checkpoint of that name could be had from the Hub ({explain(error)})"
        ) from error


def load_config(checkpoint: str, revision: str | None, overrides: Mapping[str, Any]) -> Any:
    """`overrides` are what `lerobot-eval` takes as --policy.NAME=VALUE."""
    try:
        config = PreTrainedConfig.from_pretrained(checkpoint, revision=revision)
    except Exception as error:
        raise UsageError(f"LeRobot cannot read the config of {checkpoint}: {explain(error)}") from error
    known = [field.name for field in dataclasses.fields(config)]
    for name in overrides.keys() - known:
        nearest = difflib.get_close_matches(name, [*known, "rename_map", "revision"], n=1)
        advice = f"Did you mean {nearest[0]}?" if nearest else f"Its settings are {', '.join(known)}."
        raise UsageError(f"the config of this {config.type} checkpoint has no {name!r}. {advice}")
    flags = [f"--{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in overrides.items()]
    try:
        return PreTrainedConfig.from_pretrained(checkpoint, revision=revision, cli_overrides=flags) if flags else config
    except (Exception, SystemExit) as error:  # its parser may exit
        raise UsageError(f"LeRobot refuses the settings {json.dumps(overrides)}: {error.__cause__ or error}") from error


def load_processors(config: Any, rename_map: Mapping[str, str | None] | None) -> tuple[Any, Any]:
    """Those before and after the model. With no `rename_map`, the one that was saved with them holds."""
    overrides: dict[str, Any] = {"device_processor": {"device": str(config.device)}}
    if rename_map is not None:
        renames = {key: name for key, name in rename_map.items() if name is not None}
        overrides["rename_observations_processor"] = {"rename_map": renames}
    path, revision = config.pretrained_path, config.pretrained_revision
    before, after = make_pre_post_processors(config, path, revision, preprocessor_overrides=overrides)
    return before, after


def saved_renames(before: Any) -> dict[str, str]:
    return next((dict(step.rename_map) for step in before.steps if hasattr(step, "rename_map")), {})


def wanted_inputs(config: Any, before: Any) -> Wanted:
    """A tuned checkpoint may still declare the state of its base model, so its statistics say how long that is."""
    features = config.input_features or {}
    stats: dict[str, Any] = next((step.stats for step in before.steps if getattr(step, "stats", None)), {})
    cameras = [name for name, feature in features.items() if feature.type is FeatureType.VISUAL]
    lengths = {}
    for name in features.keys() - cameras:
        known = [values for kind, values in stats.get(name, {}).items() if kind != "count"]
        lengths[name] = math.prod(known[0].shape if known else features[name].shape)
    return Wanted([name for name in cameras if ".empty_camera_" not in name], lengths)


def load_model(config: Any) -> Any:
    declared = {**(config.input_features or {}), **(config.output_features or {})}
    channels_last = {
        name: dataclasses.replace(feature, shape=(*feature.shape[1:], feature.shape[0]))
        for name, feature in declared.items()
        if feature.type is FeatureType.VISUAL
    }
    model = make_policy(config, env_cfg=SimpleNamespace(features=declared | channels_last, features_map={}))
    _check_weights(model, config)
    return model.eval()


def _check_weights(model: Any, config: Any) -> None:
    """Some of LeRobot's policies only print that their weights did not load, and would be scored untrained."""
    folder = Path(config.pretrained_path)
    path = folder / _WEIGHTS
    if not folder.is_dir():
        path = Path(str(try_to_load_from_cache(str(folder), _WEIGHTS, revision=config.pretrained_revision)))
    if not path.is_file():
        return
    loaded = dict(model.named_parameters())
    with safe_open(path, "pt") as file:
        names = [name for name in file.keys() if name in loaded and loaded[name].ndim > 1]  # noqa: SIM118 - no dict
        names = names[:: len(names) // _COMPARED_TENSORS + 1]
        same = sum(torch.equal(file.get_tensor(name).to(loaded[name]), loaded[name]) for name in names)
    if 2 * same < len(names):
        raise SimwireError(f"LeRobot did not load the weights in {path} into the model, as it may have said above")
